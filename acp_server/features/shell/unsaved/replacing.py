"""The files that a command line visibly replaces, moves or removes, none of which works on a mounted copy. Blocks."""

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from itertools import takewhile
from pathlib import Path

from acp_server.base.values import value_type
from acp_server.config.paths import real_path
from acp_server.policy.shell.analysis import Word
from acp_server.policy.shell.invocations import ProgramCall, invocations

#: Each acts on all of its operands. A new mode or owner would go to the copy alone.
_ON_OPERANDS = re.compile(
    r"g?rm|unlink|shred|rimraf|trash(-put)?|rename|chmod|chown|chgrp|sd|dos2unix|unix2dos|gzip|bzip2|xz"
)
_ON_DESTINATION = ("mv", "gmv", "install", "ln", "rsync")
#: The short options that may stand before `i` in one word, as in `perl -pi`.
_IN_PLACE = {
    "sed": "nrEsuz",
    "gsed": "nrEsuz",
    "perl": "0-9alnpsw",
    "ruby": "0-9alnpsw",
    "yq": "",
    "gawk": "",
    "awk": "",
}
_SCRIPT_OPTIONS = ("-e", "-f", "--expression", "--file")
_FEEDERS = ("xargs", "parallel", "fd")
_FIND_CHOICES = {"!", "-not", "-o", "-or", "-prune"}


@value_type
class Target:
    """A file, or a folder with what it holds."""

    path: Path
    names: Sequence[str] = ("*",)  # patterns, one of which a file or a folder above it must match

    def covers(self, real: Path) -> bool:
        if not real.is_relative_to(self.path):
            return False
        parts = [self.path.name, *real.relative_to(self.path).parts]
        return any(fnmatch(part.lower(), name.lower()) for part in parts for name in self.names)


def replaced_by(line: str, cwd: Path) -> list[Target]:
    """Where the line works out its files as it runs, that may be any file."""
    calls, anything = list(invocations(line, cwd)), [Target(Path(cwd.anchor))]
    is_fed = any(call.program in _FEEDERS for call in calls)
    found = [target for call in calls if call.program == "find" for target in _found_by(call)]
    targets = list[Target]()
    for call in calls:
        if call.program == "patch":
            return anything
        if call.program == "find" and "-delete" in call.words:
            targets += _found_by(call)
        elif (operands := _files_of(call)) is not None:
            if any(map(_is_unknown, operands)):
                return anything
            if is_fed or any("{}" in word.value for word in operands):
                targets += found or anything
            targets += map(Target, _paths(call, operands))
    return targets


def _files_of(call: ProgramCall) -> list[Word] | None:
    """The words that may name its files. None if it is no such program."""
    if (letters := _IN_PLACE.get(call.program)) is not None:
        option = rf"-[{letters}i]*?i|--in-?place" if letters else r"-i$|--inplace"
        if not any(re.match(option, word) for word in call.words):
            return None
        operands = call.operands(*_SCRIPT_OPTIONS)
        return operands if call.values(*_SCRIPT_OPTIONS) else operands[1:]
    return call.operands() if call.program in _ON_DESTINATION or _ON_OPERANDS.fullmatch(call.program) else None


def _is_unknown(word: Word) -> bool:
    return word.computed and bool(re.search(r"[$`]", word.value))


def _paths(call: ProgramCall, operands: Sequence[Word]) -> Iterator[Path]:
    if call.program in _IN_PLACE:  # given a link, it would put the copy's text in the link's place
        yield from map(real_path, call.paths(operands))
        return
    if call.program not in _ON_DESTINATION or call.has("t", "--target-directory"):
        yield from call.paths(operands)
        return
    sources = call.paths(operands[:-1])
    if call.program.endswith("mv"):
        yield from sources
    for destination in call.paths(operands[-1:]):
        if os.path.isdir(destination) and call.program != "rsync":
            yield from (destination / source.name for source in sources)
        else:
            yield destination


def _found_by(find: ProgramCall) -> list[Target]:
    starts = list(takewhile(lambda word: word.value[:1] not in "-(!", find.arguments))
    names = find.values("-name", "-iname") if _FIND_CHOICES.isdisjoint(find.words) else []
    folders = [Path(find.cwd.anchor)] if any(map(_is_unknown, starts)) else find.paths(starts or [Word(".")])
    return [Target(folder, names or ["*"]) for folder in folders]
