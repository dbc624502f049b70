"""The one way from text to the terminal. No control code and no link gets through, only our own styles."""

import io
import re

from rich.color import ColorSystem
from rich.console import Console, RenderableType
from rich.segment import Segment
from rich.text import Text
from rich.theme import Theme

from acp_server.terminal.look import Look

# Control codes, the marks that reorder text, and halves of characters.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOURS = {"standard": ColorSystem.STANDARD, "256": ColorSystem.EIGHT_BIT, "truecolor": ColorSystem.TRUECOLOR}
_UNWRAPPED = 100_000  # columns: a screen reader takes a wrapped sentence for several


def harmless(text: str) -> str:
    """With whatever could steer the terminal spelled out."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def styled(text: str, style: str = "") -> Text:
    """`style` is one of the painter's, such as `faint`. The text is never read as markup."""
    return Text(harmless(text), style, overflow="fold", tab_size=4)


class Painter:
    def __init__(self, look: Look) -> None:
        self.look = look
        self.columns = 80
        self._consoles: dict[str, Console] = {}

    def lines(self, shown: RenderableType, first: Text | None = None, indent: int = 0) -> list[str]:
        """Wrapped to the terminal's width. `first` stands before the first line, and the others are indented to it."""
        console = self._console()
        lead = list(first.render(console)) if first else [Segment(" " * indent)]
        if first:
            lead, indent = list(Segment.apply_style(lead, console.get_style(first.style))), first.cell_len
        width = _UNWRAPPED if self.look.is_plain else max(self.columns - 1 - indent, 8)
        rows = console.render_lines(shown, console.options.update(width=width), pad=False)
        return [self._line([*(lead if at == 0 else [Segment(" " * indent)]), *row]) for at, row in enumerate(rows)]

    def _line(self, segments: list[Segment]) -> str:
        while segments and not segments[-1].text.strip(" "):
            segments.pop()
        painted, colours = [], _COLOURS.get(self._console().color_system or "", ColorSystem.STANDARD)
        for at, (text, style, _) in enumerate(segments, 1):
            text = harmless(text.rstrip(" ") if at == len(segments) else text)  # again: Markdown decodes `&#x202e;`
            if style and not self.look.is_plain:
                style = style.update_link(None) if style.link else style
                text = (style if self.look.has_colour else style.without_color).render(text, color_system=colours)
            painted.append(text)
        return "".join(painted)

    def _console(self) -> Console:
        if self.look.theme not in self._consoles:
            palette = self.look.palette
            names = ("accent", "faint", "good", "bad", "warning", "added", "removed")
            styles = {name: getattr(palette, name) for name in names} | {
                "own": f"bold {palette.accent}",
                "question": f"bold {palette.warning}",
                "markdown.link": "none",
                "markdown.code_block": "none",
                "markdown.table.header": "bold",
                **{f"markdown.h{level}": f"bold {palette.accent}" if level < 3 else "bold" for level in range(1, 7)},
                **{f"markdown.{name}": palette.accent for name in ("code", "link_url", "item.bullet", "item.number")},
                **{f"markdown.{name}": palette.faint for name in ("block_quote", "hr", "table.border")},
            }
            self._consoles[self.look.theme] = Console(
                file=io.StringIO(), force_terminal=True, theme=Theme(styles), markup=False, emoji=False, highlight=False
            )
        return self._consoles[self.look.theme]
