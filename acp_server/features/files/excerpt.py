"""Shows a file to the model, within limits, and records exactly the lines that were shown."""

import base64
from pathlib import Path

from acp_server.agent.tool import Result, ToolError
from acp_server.base.media import MAX_MEDIA_BYTES, is_media_name, is_notebook_name, media_type
from acp_server.base.threads import in_thread
from acp_server.base.values import value_type
from acp_server.config.secret_files import MASKED_NOTE, Secrecy
from acp_server.workspace.masked import masked
from acp_server.workspace.seen import ranges
from acp_server.workspace.view import View

MAX_LINES = 2000
MAX_LINE_LENGTH = 2000
MAX_CHARACTERS = 256_000


@value_type
class _Page:
    text: str
    lines: range  # 0-based
    cut: list[int]  # those shown only in part


async def read_excerpt(
    view: View,
    path: Path,
    start_line: int | None = None,
    end_line: int | None = None,
    *,
    max_characters: int = MAX_CHARACTERS,
    max_media_bytes: int = MAX_MEDIA_BYTES,
    with_secrets: bool = False,
) -> Result:
    """Lines count from 1, and `end_line` is included. Raises `FileError` or `ToolError`.

    Each line follows its number and a tab. Anything that we have to say stands above the text, in square brackets.
    """
    name = view.workspace.display(path)
    secrecy = None if with_secrets else _refuse_secret(view, path)
    if is_media_name(path) and not secrecy:
        data = await view.workspace.read_bytes(path, max_media_bytes)
        if mime := media_type(data):
            attachment = base64.b64encode(data).decode("ascii")
            return Result(
                f"[{name} is attached: {mime}, {len(data):,} bytes.]", media=[{"mimeType": mime, "data": attachment}]
            )

    document = await view.workspace.read(path)
    secrecy = None if with_secrets else _refuse_secret(view, path, document.text)
    cells = await in_thread(_by_cell, document.text) if is_notebook_name(path) and not secrecy else None
    real = (cells[0] if cells else document.text).split("\n")
    lines = masked(document.text).split("\n") if secrecy else real
    count = len(lines) - (not lines[-1])  # a final line end starts no line
    page = _page(lines, _wanted(name, count, start_line, end_line), max_characters)
    hidden = [index for index in page.lines if lines[index] != real[index]] if secrecy else []
    shown = [] if cells else _seen(page, hidden, count, len(lines))  # cells are no lines of the JSON
    seen = await view.workspace.shown_text(path, document.text, shown)

    notes = [*(cells[1:] if cells else ()), *_notes(name, page, count, end_line)]
    if hidden:
        notes.append(MASKED_NOTE)
    if document.unsaved:
        notes.append("This is the editor's text, with unsaved changes.")
    if document.note:
        notes.append(document.note)
    ending = "\n" if page.lines and page.lines.stop < len(lines) else ""
    return Result(
        "".join(f"[{note}]\n" for note in notes) + page.text + ending,
        seen=[] if document.is_output else [seen],
        is_numbered=True,
    )


def _by_cell(text: str) -> tuple[str, str] | None:
    """A notebook's cells, and the note that explains them."""
    from acp_server.features.files.notebooks.cell_text import CellText

    return (cells.text, cells.note) if (cells := CellText.of(text)) else None


def _refuse_secret(view: View, path: Path, text: str = "") -> Secrecy | None:
    """Unless it has a masked form."""
    if (secrecy := view.workspace.secret_files.secrecy(path, text)) is Secrecy.WHOLE:
        raise ToolError(f"{view.workspace.display(path)} may hold secrets. If the task needs it, read_file asks.")
    return secrecy


def _wanted(name: str, count: int, start_line: int | None, end_line: int | None) -> range:
    first = max(start_line or 1, 1)
    if end_line is not None and end_line < first:
        raise ToolError(f"The range {first}-{end_line} of {name} ends before it starts. Lines count from 1.")
    if first > max(count, 1):
        raise ToolError(f"{name} has no line {first}: it ends at line {count}.")
    return range(first - 1, min(end_line or count, count))


def _page(lines: list[str], wanted: range, room: int) -> _Page:
    # Asking for one line alone is the way to see all of a long one.
    width = room if len(wanted) == 1 else MAX_LINE_LENGTH
    shown: list[str] = []
    cut = []
    for index in wanted[:MAX_LINES]:
        line, number = lines[index], f"{index + 1}\t"
        room -= len(number) + min(len(line), width) + 1
        if room < 0 and shown:
            break
        if len(line) > width:
            cut.append(index)
            line = f"{line[:width]}… [line {index + 1} has {len(line) - width:,} more characters]"
        shown.append(number + line)
    return _Page("\n".join(shown), wanted[: len(shown)], cut)


def _seen(page: _Page, hidden: list[int], count: int, pieces: int) -> list[tuple[int, int]] | None:
    if len(page.lines) == count and not page.cut and not hidden:
        return None
    stop = pieces if page.lines.stop == count else page.lines.stop
    return ranges(sorted(set(range(page.lines.start, stop)).difference(page.cut, hidden)))


def _notes(name: str, page: _Page, count: int, end_line: int | None) -> list[str]:
    if not count:
        return [f"{name} is empty."]
    notes = []
    stop = page.lines.stop
    if len(page.lines) < count:
        rest = f" For more, call read_file with start_line={stop + 1}." if stop < min(end_line or count, count) else ""
        notes.append(f"{name}: lines {page.lines.start + 1}-{stop} of {count}.{rest}")
    if page.cut and len(page.lines) > 1:
        notes.append("Long lines are cut. To see one in full, give its number as both start_line and end_line.")
    elif page.cut:
        notes.append("The line is too long to show in full. Use a command to print the part that you need.")
    return notes
