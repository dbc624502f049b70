"""The programs that a command line visibly starts, each with its folder and its arguments as the shell would give them.

These calls block, since patterns are matched against the disk.
"""

import glob
import os
import re
import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import bracex

from acp_server.base.values import value_type
from acp_server.policy.shell import analyse
from acp_server.policy.shell.analysis import Word
from acp_server.policy.shell.wrappers import Script, program, started_by

MAX_MATCHES = 1000  # of one pattern
_MAX_DEPTH = 4  # of wrappers and scripts
_HOME = re.compile(r"^(~|\$HOME|\$\{HOME\})(?=/|$)")
_HERE = re.compile(r"^(\$PWD|\$\{PWD\}|\$\(pwd\))(?=/|$)")


@value_type
class ProgramCall:
    program: str
    arguments: Sequence[Word]
    cwd: Path

    @property
    def words(self) -> list[str]:
        return [word.value for word in self.arguments]

    def has(self, letters: str, *names: str) -> bool:
        """Whether one of these short options, or of these long ones, is given."""
        options = self.words[: self._end_of_options]
        return any(
            word.partition("=")[0] in names or (re.fullmatch(r"-\w+", word) and not set(letters).isdisjoint(word[1:]))
            for word in options
        )

    def operands(self, *valued: str) -> list[Word]:
        """The words that are no options. `valued` are the options that take the next word."""
        end, words = self._end_of_options, ["", *self.words]
        before = enumerate(self.arguments[:end])
        plain = [word for index, word in before if not word.value.startswith("-") and words[index] not in valued]
        return [*plain, *self.arguments[end + 1 :]]

    def values(self, *options: str) -> list[str]:
        """Those given as `-e VALUE` or as `--exclude=VALUE`."""
        words = self.words
        following = [value for word, value in zip(words, words[1:], strict=False) if word in options]  # noqa: RUF007
        return following + [word.partition("=")[2] for word in words if "=" in word and word.split("=")[0] in options]

    def paths(self, words: Sequence[Word]) -> list[Path]:
        """What exists of what the words name. The last part of each may be a link, and no other is."""
        names = (name for word in words for name in _expanded(word, self.cwd))
        return [_without_links(name) for name in names if os.path.lexists(name)]

    @property
    def _end_of_options(self) -> int:
        return self.words.index("--") if "--" in self.words else len(self.arguments)


def invocations(line: str, cwd: Path, depth: int = 0) -> Iterator[ProgramCall]:
    """The line's programs.

    A `cd` is taken to last to the end of the line, unless it is known to fail or stands in parentheses.
    """
    outer = cwd
    for command in analyse(line, powershell=sys.platform == "win32").commands:
        if not command.words:
            continue
        words = [Word(command.words[0]), *(command.arguments or map(Word, command.words[1:]))]
        if command.words[0] in ("cd", "pushd"):
            call = ProgramCall("cd", words[1:], cwd)
            outer, cwd = cwd, Path(os.path.realpath(next(iter(call.paths(call.operands() or [Word("~")])), cwd)))
            cwd = outer if command.words[1:] == ("-",) else cwd
        else:
            yield from _unwrapped(words, cwd, depth)
            if "(" in line and outer != cwd:  # the `cd` may have been a subshell's
                yield from _unwrapped(words, outer, depth)


def _unwrapped(words: Sequence[Word], cwd: Path, depth: int) -> Iterator[ProgramCall]:
    if not words or depth > _MAX_DEPTH:
        return
    yield ProgramCall(program(words[0].value), words[1:], cwd)
    for inner in started_by(words):
        if isinstance(inner, Script):
            yield from invocations(inner.text.value, cwd, depth + 1)
        else:
            yield from _unwrapped(inner.words, cwd, depth + 1)


def _expanded(word: Word, cwd: Path) -> Iterator[str]:
    """Any other variable stays as it is written, and so names nothing."""
    text = _HERE.sub(".", _HOME.sub(lambda _: os.path.expanduser("~"), word.value))
    if not text or "\0" in text:
        return
    if not word.splits:
        yield os.path.join(cwd, text)
        return
    try:
        patterns = bracex.expand(text, limit=MAX_MATCHES)
    except bracex.ExpansionLimitException:
        patterns = []
    for pattern in patterns:
        yield from (os.path.join(cwd, name) for name in islice(glob.iglob(pattern, root_dir=cwd), MAX_MATCHES))


def _without_links(name: str) -> Path:
    folder, last = os.path.split(name)
    return Path(os.path.realpath(name)) if last in ("", ".", "..") else Path(os.path.realpath(folder), last)
