"""CSV that survives a spreadsheet: text stays text, and columns read back in whichever locale saved them."""

import contextlib
import csv
import io
import math
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NamedTuple, TypeVar

Value = TypeVar("Value")

MAX_TITLE_ROWS = 20
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_NOT_PLAIN_TEXT = re.compile(rf"[\W\d]|(true|false)$|({_MONTHS})[a-z]*[\W\d]+$", re.IGNORECASE)
_DAY_ZERO = datetime(1899, 12, 30, tzinfo=UTC)  # of a spreadsheet's serial dates
_DATES = ("%Y/%m/%d", "%d.%m.%Y", "%d.%m.%y", "%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_DAY_FIRST = ("%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y")
_MONTH_FIRST = ("%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y")
_TIMES = ("", " %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p")


class TableError(Exception):
    """The message names the line, the cause and the way out."""


class Cell(NamedTuple):
    line: int
    text: str


def write_table(rows: Iterable[Sequence[str | float]]) -> bytes:
    output = io.StringIO()
    csv.writer(output, lineterminator="\n").writerows([_written(cell) for cell in row] for row in rows)
    return output.getvalue().encode(errors="replace")


def as_text(text: str) -> str:
    """With an apostrophe first, where a spreadsheet would see a formula, a number or a date."""
    return f"'{text}" if _NOT_PLAIN_TEXT.match(text) else text


def read_columns(text: str, names: Sequence[str]) -> tuple[list[list[Cell]], str]:
    """The named columns, and the delimiter. The header may stand under a title, and in any order or letter case."""
    if not text.strip():
        return [[] for _ in names], ","
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise TableError(f"line {reader.line_num}: {error}. Mend or remove that line.") from error
        for index, (_, row) in enumerate(rows[:MAX_TITLE_ROWS]):
            if set(names) <= set(header := [cell.lower() for cell in row]):
                return _columns(rows[index + 1 :], header, names), delimiter
    raise TableError(f"line 1: no header names the columns {', '.join(names)}. Put it back, and save as CSV.")


def read_texts(cells: Sequence[Cell]) -> list[str]:
    for cell in cells:
        if "\N{REPLACEMENT CHARACTER}" in cell.text:
            raise TableError(f"line {cell.line}: {cell.text!r} is not UTF-8. Save the file as CSV UTF-8.")
    return [" ".join(cell.text.removeprefix("'").split()) for cell in cells]


def read_numbers(cells: Sequence[Cell], delimiter: str) -> list[float]:
    readers = [partial(_number, point=".", groups=","), partial(_number, point=",", groups=".")]
    if delimiter == "," and not any("," in cell.text for cell in cells):
        readers.pop()  # as we write it
    return _read_alike(cells, readers, "a number like 1234.5")


def read_times(cells: Sequence[Cell]) -> list[datetime]:
    readers = [partial(_time, dates=order + _DATES) for order in (_DAY_FIRST, _MONTH_FIRST)]
    return _read_alike(cells, readers, "a time like 2026-01-31T09:00:00Z")


def _columns(rows: list[tuple[int, list[str]]], header: list[str], names: Sequence[str]) -> list[list[Cell]]:
    columns: list[list[Cell]] = [[] for _ in names]
    for line, row in rows:
        if not any(row) or [cell.lower() for cell in row] == header:
            continue
        if any(row[len(header) :]):
            raise TableError(f"line {line}: more cells than the header has. Quote any cell that holds the delimiter.")
        cells = dict(zip(header, row, strict=False))
        for name, column in zip(names, columns, strict=True):
            if not cells.get(name):
                raise TableError(f"line {line}: there is no {name}. Fill it in, or remove that line.")
            column.append(Cell(line, cells[name]))
    return columns


def _read_alike(cells: Sequence[Cell], readers: Sequence[Callable[[str], Value | None]], wanted: str) -> list[Value]:
    """One convention must fit the whole column. Two that fit it and disagree are refused, not chosen between."""
    texts = {cell.text for cell in cells}
    readings = [{text: value for text in texts if (value := read(text)) is not None} for read in readers]
    best = max(readings, key=len)
    for cell in cells:
        if cell.text not in best:
            raise TableError(f"line {cell.line}: cannot read {cell.text!r}. Write {wanted}.")
        if any(len(other) == len(texts) and other[cell.text] != best[cell.text] for other in readings):
            raise TableError(f"line {cell.line}: {cell.text!r} can be read in two ways. Write {wanted}.")
    return [best[cell.text] for cell in cells]


def _number(text: str, point: str, groups: str) -> float | None:
    text = re.sub(r"^\((.*)\)$|^(.*)-$", r"-\1\2", text.removeprefix("'").replace("\N{MINUS SIGN}", "-"))
    separator = rf"[{groups}'\N{{RIGHT SINGLE QUOTATION MARK}}\s]"
    whole = rf"(\d*|[1-9]\d{{0,2}}({separator}\d{{2,3}})*{separator}\d{{3}})"
    if not re.fullmatch(rf"[+-]?(?=[{point}]?\d){whole}([{point}]\d*)?([eE][+-]?\d+)?", text):
        return None
    value = float(re.sub(separator, "", text).replace(point, "."))
    return value if math.isfinite(value) else None


def _time(text: str, dates: Sequence[str]) -> datetime | None:
    text = " ".join(text.removeprefix("'").split())
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        return _DAY_ZERO + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
    with contextlib.suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text.upper().removesuffix(" UTC"))
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    for form in (date + time for date in ("%Y-%m-%d", *dates) for time in _TIMES):
        with contextlib.suppress(ValueError):
            return datetime.strptime(text.replace(",", ""), form).replace(tzinfo=UTC)
    return None


def _written(cell: str | float) -> str:
    return cell if isinstance(cell, str) else f"{cell or 0:.15g}"
