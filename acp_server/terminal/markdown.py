"""Markdown for the terminal, in which nothing is hidden: HTML is text, and a link shows its target."""

from typing import ClassVar

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown, MarkdownElement, TableElement
from rich.padding import Padding
from rich.syntax import Syntax, SyntaxTheme
from rich.table import Table
from rich.text import Text

from acp_server.terminal.look import Look, Palette
from acp_server.terminal.painter import harmless, styled

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable(["image", "reference"])
_GAP = 3  # between columns, at most
_LONGEST_WORD = 16  # that a cell keeps whole


class _Heading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        self.text.justify = "left"
        yield self.text


class _Code(CodeBlock):
    syntax: str | SyntaxTheme

    @classmethod
    def create(cls, markdown: Markdown, token: Token) -> CodeBlock:
        block = super().create(markdown, token)
        assert isinstance(block, _Code)
        assert isinstance(markdown, _Markdown)
        block.syntax = markdown.palette.syntax
        return block

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Padding(highlighted(str(self.text).rstrip(), self.lexer_name, self.syntax), (0, 0, 0, 2))


class _Table(TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            assert isinstance(table, Table)
            columns = [
                [it for it in (column.header, *column.cells) if isinstance(it, Text)] for column in table.columns
            ]
            if widths := _widths(columns, options.max_width - _GAP * (len(columns) - 1)):
                table.show_edge = False
                for column, width in zip(table.columns, widths, strict=True):
                    column.max_width, column.overflow = width, "fold"  # or a cell would lose its end
                yield table
                continue
            for row in range(1, len(columns[0])):  # too many columns, so each cell gets a line
                yield from [Text()] * (row > 1)
                for cells in columns:
                    yield Text.assemble((f"{cells[0]}: " if cells[0] else "", "bold"), cells[row])


def _widths(columns: list[list[Text]], room: int) -> list[int] | None:
    """The widest columns give way first. None if they do not fit even with a word to a line."""
    most = [max(1, *(cell.cell_len for cell in cells)) for cells in columns]
    words = [max((cell_len(word) for cell in cells for word in cell.plain.split()), default=1) for cells in columns]
    for limit in range(room, 0, -1):
        widths = [max(min(wide, limit), min(word, _LONGEST_WORD)) for wide, word in zip(most, words, strict=True)]
        if sum(widths) <= room:
            return widths
    return None if len(columns[0]) > 1 else most


class _Markdown(Markdown):
    palette: Palette
    elements: ClassVar[dict[str, type[MarkdownElement]]] = Markdown.elements | {
        "heading_open": _Heading,
        "fence": _Code,
        "code_block": _Code,
        "table_open": _Table,
    }


def highlighted(code: str, language: str, theme: str | SyntaxTheme) -> Syntax:
    return Syntax(harmless(code), language, theme=theme, word_wrap=True, background_color="default")


def markdown(text: str, look: Look) -> RenderableType:
    if look.is_plain:
        return styled(text.strip("\n"))
    shown = _Markdown("", hyperlinks=False)
    shown.palette = look.palette
    shown.parsed = _PARSER.parse(harmless(text))
    for token in (child for block in shown.parsed for child in block.children or ()):
        if token.type == "softbreak":  # a model that starts a new line means one
            token.type = "hardbreak"
    return shown


def split_finished(text: str) -> tuple[str, str]:
    """Of an answer that is still coming: the blocks that nothing further can change, and the rest."""
    lines = text.split("\n")
    tokens = _PARSER.parse("\n".join(lines[:-1]).replace("\r", " "))
    starts = [token.map[0] for token in tokens if token.level == 0 and token.map]
    last = starts[-1] if len(starts) > 1 else 0
    if starts and tokens[-1].type in ("paragraph_close", "heading_close") and not lines[-2].strip():
        last = len(lines) - 1
    return "\n".join(lines[:last]), "\n".join(lines[last:])


def ending(text: str, most: int) -> str:
    """The last lines of an unfinished block. A long one would otherwise be laid out again for each word."""
    lines = text.lstrip("\n").split("\n")
    if len(lines) <= most + 2:
        return text
    head = 1 if lines[0].startswith(("```", "~~~")) else 2 if lines[0].startswith("|") else 0
    return "\n".join([*lines[:head], *lines[-most:]])
