"""A file of variables with its values masked, and edits that are placed in that form of it. Pure.

Whether such an edit has a place depends only on what the model may know, so it cannot be used to guess a value.
"""

import re
from collections import Counter
from collections.abc import Iterator

from acp_server.base.redaction import REDACTED
from acp_server.base.values import value_type
from acp_server.workspace.errors import FileError
from acp_server.workspace.matching import NoMatchError
from acp_server.workspace.merge import line_changes
from acp_server.workspace.placing import Quote

_ASSIGNMENT = re.compile(r"""(?P<lead>\s*(?:export\s+)?(?P<name>[A-Za-z_][\w.-]*)\s*(?:=|:\s)\s*)(?P<value>.*)""")
_CLOSED = {quote: re.compile(rf"(?:[^{quote}\\]|\\.)*+{quote}") for quote in "\"'`"}
#: Base64 ends in `=`, and so can pass for a name.
_ENCODED = re.compile(r"\s*(?:(?=.*[a-z])(?=.*[A-Z])[A-Za-z0-9]+=|\w+==)\s*")
#: In a comment: a variable that was switched off, what follows a label, and a word that is no prose.
_IN_A_COMMENT = re.compile(r"(?<=\w[=:])(?!//)(\s*)\S.*|(?<=\w\s=)(\s*)\S.*|(?<![^\s#])(?=[^\s=]*\d)[^\s#=]{8,}(?!\S)")
_PLAIN = re.compile(r"""["']?(true|false|on|off|yes|no|dev(elopment)?|prod(uction)?|test|staging|local(host)?)["']?""")


def masked(text: str) -> str:
    """The text with its values masked, line for line. A line that is not understood is masked whole."""
    return "\n".join(_masked_lines(text.split("\n")))


def _masked_lines(lines: list[str]) -> Iterator[str]:
    open_quote = ""
    for line in lines:
        found = _ASSIGNMENT.fullmatch(line)
        if open_quote:
            yield REDACTED if line.strip() else line
            open_quote = "" if _CLOSED[open_quote].match(line) else open_quote
        elif line.lstrip().startswith("#"):
            yield _IN_A_COMMENT.sub(lambda hit: (hit[1] or hit[2] or "") + REDACTED, line)
        elif found and not _ENCODED.fullmatch(line):
            value = found["value"]
            yield line if value.strip() in ("", '""', "''") else found["lead"] + REDACTED
            open_quote = value[0] if value[:1] in _CLOSED and not _CLOSED[value[0]].match(value, 1) else ""
        else:
            yield REDACTED if line.strip() else line


@value_type
class MaskedQuote(Quote):
    known: frozenset[str] = frozenset()  # the file's lines that the model has seen or written

    @property
    def plain(self) -> Quote:
        """The same edit, for a text with nothing masked."""
        return Quote(self.old, self.new, self.allow_multiple)

    def applied_to(self, text: str) -> str:
        lines, (before, after) = text.split("\n"), self._placed(text)
        result, position = [], 0
        for old_start, old_end, start, end in line_changes(before, after):
            result += [*lines[position:old_start], *after[start:end]]
            position = old_end
            if any(REDACTED in line for line in after[start:end]):
                raise FileError(
                    f"Nothing was changed: {REDACTED} stands for a value that you were not shown. Leave each such "
                    "line as it is and where it is, or give it a whole new value."
                )
            if old_end < len(lines) and before[old_end] == REDACTED != lines[old_end] and old_end > 0:
                raise FileError("Nothing was changed: that would cut into a value of several lines.")
        kept = Counter(after)
        if any(kept[line] and line not in lines for line in Counter(before) - kept):
            raise FileError("Nothing was changed: with the values masked, it is not clear which line is meant.")
        return "\n".join([*result, *lines[position:]])

    def has_drifted(self, seen: str, present: str) -> bool:
        """As `Quote.has_drifted`, and also if a value that it replaces has changed behind its mask."""
        if self.plain.has_drifted(masked(seen), masked(present)):
            return True
        try:
            then, now = ([text.split("\n")[index] for index in self._replaced(text)] for text in (seen, present))
        except FileError:
            return False
        return then != now

    def overwrites(self, text: str) -> bool:
        """Whether it takes the place of a value that the model does not know, even with the same value."""
        known = self._as_known(text)
        return any(REDACTED in known[index] for index in self._replaced(text))

    def _replaced(self, text: str) -> list[int]:
        return [index for start, end, _, _ in line_changes(*self._placed(text)) for index in range(start, end)]

    def _placed(self, text: str) -> tuple[list[str], list[str]]:
        """The lines as the model quotes them, before the edit and after."""
        shown = masked(text)
        if not self.old and text:  # the one way to add a line that needs no quote
            return shown.split("\n"), [*shown.removesuffix("\n").split("\n"), *self.new.strip("\r\n").splitlines(), ""]
        try:
            return shown.split("\n"), self.plain.applied_to(shown).split("\n")
        except NoMatchError:
            known = self._as_known(text)
            return known, self.plain.applied_to("\n".join(known)).split("\n")

    def _as_known(self, text: str) -> list[str]:
        pairs = zip(text.split("\n"), masked(text).split("\n"), strict=True)
        return [line if line in self.known or _is_plain(line, shown) else shown for line, shown in pairs]


def _is_plain(line: str, shown: str) -> bool:
    """A value such as `development` is no loss if it is guessed."""
    found = _ASSIGNMENT.fullmatch(line)
    return bool(found and shown != REDACTED and _PLAIN.fullmatch(found["value"].strip().lower()))
