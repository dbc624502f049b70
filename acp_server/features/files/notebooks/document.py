"""A notebook's JSON, changed cell by cell so that everything else stays byte for byte as it was saved. Pure."""

import hashlib
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from acp_server.base.values import value_type

KINDS = ("code", "markdown", "raw")
_BETWEEN = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()
_FIRST_WITH_IDS = 5  # of the format's minor versions
EMPTY = '{\n "cells": [],\n "metadata": {},\n "nbformat": 4,\n "nbformat_minor": 5\n}\n'


@value_type
class Cell:
    kind: str
    source: str
    outputs: Sequence[Any] = ()
    origin: int | None = None  # its place in the notebook as saved, from 0. None for a new cell


def joined(text: object) -> str:
    """The format allows a text to be one string, or a list of its lines."""
    return "".join(map(str, text)) if isinstance(text, list) else str(text)


class Notebook:
    def __init__(self, text: str) -> None:
        """Raises `ValueError`, with the cause, unless the text is a notebook of format 4."""
        try:
            data = json.loads(text)
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
        if not isinstance(data, dict) or data.get("nbformat") != 4 or not isinstance(data.get("cells"), list):
            raise ValueError('it needs "nbformat": 4 and a list of "cells"')
        self._text, self._data = text, data
        self.cells = [_cell(cell, place) for place, cell in enumerate(data["cells"])]

    def with_cells(self, cells: Sequence[Cell]) -> str:
        text = self._text
        start, end = _members(text, text.index("{"))["cells"]
        spans = list(_values(text, start))
        indent = found[1] if (found := re.match(r"\s*\{\n([ \t]*)", text)) else None
        usual_gap = ", " if indent is None else f",\n{indent * 2}"
        gap = text[spans[0][1] : spans[1][0]] if len(spans) > 1 else usual_gap
        ids = {str(cell.get("id")) for cell in self._data["cells"]}
        pieces = []
        for cell in cells:
            if cell.origin is None:
                pieces.append(self._dumped(self._new(cell, ids), indent, 2))
            else:
                pieces.append(self._changed(cell, cell.origin, text[slice(*spans[cell.origin])], indent))
        if not pieces:
            return f"{text[:start]}[]{text[end:]}"
        if spans:
            return text[: spans[0][0]] + gap.join(pieces) + text[spans[-1][1] :]
        opening, closing = ("", "") if indent is None else (f"\n{indent * 2}", f"\n{indent}")
        return f"{text[:start]}[{opening}{gap.join(pieces)}{closing}]{text[end:]}"

    def _changed(self, cell: Cell, origin: int, saved: str, indent: str | None) -> str:
        was, data = self.cells[origin], self._data["cells"][origin]
        source = cell.source if isinstance(data["source"], str) else _lines(cell.source)
        if cell.kind != was.kind:
            lost = ("attachments",) if cell.kind == "code" else ("outputs", "execution_count")
            data = {key: value for key, value in data.items() if key not in lost} | _fields(cell.kind)
            return self._dumped(dict(sorted((data | {"source": source}).items())), indent, 2)
        changes: dict[str, object] = {"source": source} if cell.source != was.source else {}
        if was.outputs and not cell.outputs:
            changes |= {"outputs": [], "execution_count": None}
        for key, value in changes.items():
            if span := _members(saved, 0).get(key):
                saved = saved[: span[0]] + self._dumped(value, indent if "\n" in saved else None, 3) + saved[span[1] :]
        return saved

    def _new(self, cell: Cell, ids: set[str]) -> dict[str, object]:
        data = _fields(cell.kind) | {"metadata": {}, "source": _lines(cell.source)}
        minor = self._data.get("nbformat_minor")
        if isinstance(minor, int) and minor >= _FIRST_WITH_IDS:
            # Not random, so that the edit that is written is the one that was shown.
            names = (hashlib.sha256(f"{n}{cell.source!a}".encode()).hexdigest()[:8] for n in itertools.count())
            data["id"] = name = next(name for name in names if name not in ids)
            ids.add(name)
        return dict(sorted(data.items()))

    def _dumped(self, value: object, indent: str | None, depth: int) -> str:
        escapes = self._text.isascii() and re.search(r"(?<!\\)\\u(?!00[0-7])", self._text) is not None
        separators = (",", ":") if '"cells":[' in self._text else None
        dumped = json.dumps(value, indent=indent, ensure_ascii=escapes, separators=separators)
        return dumped.replace("\n", "\n" + (indent or "") * depth)


def _cell(data: Any, place: int) -> Cell:
    match data:
        case {"cell_type": str(kind), "source": str() | list() as source} if kind in KINDS:
            outputs = data.get("outputs")
            return Cell(kind, joined(source), outputs if isinstance(outputs, list) else [], place)
    raise ValueError(f'cell {place + 1} needs a "source", and a "cell_type" of code, markdown or raw')


def _fields(kind: str) -> dict[str, object]:
    return {"cell_type": kind, "execution_count": None, "outputs": []} if kind == "code" else {"cell_type": kind}


def _lines(source: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", source)


def _values(text: str, opening: int) -> Iterator[tuple[int, int]]:
    """Where each item starts and ends in the array that opens here. An object's keys count as items."""
    end = opening + 1
    while (gap := _BETWEEN.match(text, end)) and text[gap.end()] not in "]}":
        _, end = _DECODER.raw_decode(text, gap.end())
        yield gap.end(), end


def _members(text: str, opening: int) -> dict[str, tuple[int, int]]:
    spans = _values(text, opening)
    return {json.loads(text[slice(*key)]): value for key, value in zip(spans, spans, strict=True)}
