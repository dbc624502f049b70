"""A tool call's blocks as lines: diffs, commands, their output and our remarks."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from acp_server.base.display import Block, Diff, Markdown, Terminal, Verbatim
from acp_server.base.markdown import code
from acp_server.base.terminal_text import visible
from acp_server.terminal.markdown import highlighted, markdown
from acp_server.terminal.painter import Painter, styled
from acp_server.workspace.draft.patches import hunks

INDENT = 2
_NEW_FILE_LINES = 15
_LINE_CHARACTERS = 500
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_CHANGES = {"+": ("added", "Added"), "-": ("removed", "Removed"), " ": ("", "Line")}


class Blocks:
    def __init__(self, painter: Painter, name_of: Callable[[Path], str]) -> None:
        self._painter, self._name_of = painter, name_of
        self.was_clipped = False

    def lines(self, blocks: Sequence[Block], title: str, *, output: int | None, diff: int | None) -> list[str]:
        """`output` keeps that many of the last lines of a text, and `diff` of the first of a change."""
        painter, lines = self._painter, list[str]()
        self.was_clipped = False
        for before, block in zip([None, *blocks], blocks, strict=False):
            match block:
                case Markdown(text):
                    lines += painter.lines(markdown(text, painter.look), indent=INDENT)
                case Diff(path, old, new):
                    name = self._name_of(path)
                    is_named = before == Markdown(code(name)) or (len(blocks) == 1 and name in title)
                    if not is_named:
                        lines += painter.lines(styled(visible(name), "bold"), indent=INDENT)
                    lines += self._diff(hunks(old or "", new), diff if old or not diff else min(diff, _NEW_FILE_LINES))
                case Verbatim(text, "diff") if text.startswith("@@"):
                    lines += self._diff(text, diff)
                case Verbatim(text, language):
                    lines += self._text(text, language, output)
                case Terminal(output=text):
                    lines += self._text(text, "", output)
        return lines

    def _text(self, text: str, language: str, most: int | None) -> list[str]:
        painter, rows = self._painter, text.replace("\r\n", "\n").rstrip("\n").split("\n")
        kept = rows[-most:] if most else rows
        body = visible("\n".join(map(self._cut, kept) if most else kept))
        is_code = language and not painter.look.is_plain
        shown = highlighted(body, language, painter.look.palette.syntax) if is_code else styled(body, "faint")
        return self._left_out(len(rows) - len(kept), "earlier") + painter.lines(shown, indent=INDENT)

    def _diff(self, patch: str, most: int | None) -> list[str]:
        rows = patch.removesuffix("\n").split("\n") if patch else []
        painter, lines, old, new = self._painter, list[str](), 0, 0
        starts = [int(number) for row in rows if (hunk := _HUNK.match(row)) for number in hunk.groups()]
        digits = len(str(max(starts, default=0) + len(rows)))
        for row in rows[:most]:
            if hunk := _HUNK.match(row):
                old, new = map(int, hunk.groups())
                if lines and not painter.look.is_plain:
                    lines += painter.lines(styled("⋮".rjust(digits), "faint"), indent=INDENT)
            elif (sign := row[:1]) in _CHANGES:
                (style, word), number = _CHANGES[sign], old if sign == "-" else new
                old, new = old + (sign != "+"), new + (sign != "-")
                lead = f"{word} {number}: " if painter.look.is_plain else f"{number:>{INDENT + digits}} {sign} "
                gutter = styled(lead, {"+": "good", "-": "bad"}.get(sign, "faint"))
                text = (self._cut(row) if most else row)[1:].removesuffix("\r")
                lines += painter.lines(styled(visible(text) or " ", style), gutter)
            else:
                lines += painter.lines(styled(row, "faint"), indent=INDENT)
        return lines + self._left_out(len(rows) - len(rows[:most]), "more")

    def _cut(self, row: str) -> str:
        if len(row) <= _LINE_CHARACTERS:
            return row
        self.was_clipped = True
        return f"{row[:_LINE_CHARACTERS]} ({len(row) - _LINE_CHARACTERS:,} more characters; Ctrl+O shows all)"

    def _left_out(self, count: int, which: str) -> list[str]:
        if not count:
            return []
        self.was_clipped = True
        remark = f"({count:,} {which} line{'s' * (count > 1)}; Ctrl+O shows all)"
        return self._painter.lines(styled(remark, "faint"), indent=INDENT)
