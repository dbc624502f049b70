"""A notebook as the model reads and quotes it: each cell under a heading, with its outputs cut short. Pure."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from acp_server.base.terminal_text import readable
from acp_server.features.files.notebooks.document import KINDS, Cell, Notebook, joined
from acp_server.workspace.errors import FileError

MAX_OUTPUT_LINES = 20  # of a cell
_OUTPUT_WIDTH = 200
_TITLE = r"(?:cell(?: (?P<number>\d{1,9}))? \((?P<kind>\w+)\)|output of cell (?P<owner>\d{1,9}))"


class CellText:
    def __init__(self, notebook: Notebook) -> None:
        self.notebook = notebook
        self._sources = [cell.source.replace("\r\n", "\n") for cell in notebook.cells]
        self._outputs = [_outputs(cell.outputs) for cell in notebook.cells]
        # A cell may itself hold what looks like a heading.
        taken = re.findall(r"(?m)^(-+) (?:cell|output of cell) ", "\n".join([*self._sources, *self._outputs]))
        self._rule = "-" * max(3, max(map(len, taken), default=0) + 1)
        self.heading = re.compile(rf"^{self._rule} {_TITLE} {self._rule}[ \t]*$", re.MULTILINE)
        self.text = "".join(self._sections())

    @classmethod
    def of(cls, text: str) -> "CellText | None":
        """None if the text is no notebook, as during a merge conflict."""
        try:
            return cls(Notebook(text))
        except ValueError:
            return None

    @property
    def note(self) -> str:
        return (
            "A notebook, shown by cell. Edit it by quoting this text. To add a cell, add a heading such as "
            f"{self._rule} cell (code) {self._rule}. Outputs are from the last run, and can only be removed."
        )

    def _sections(self) -> Iterator[str]:
        for place, cell in enumerate(self.notebook.cells):
            yield f"{self._rule} cell {place + 1} ({cell.kind}) {self._rule}\n{self._sources[place]}\n"
            if cell.outputs:
                yield f"{self._rule} output of cell {place + 1} {self._rule}\n{self._outputs[place]}\n"

    def saved(self, edited: str) -> str:
        """The notebook's JSON once it has the cells of this text. Raises `FileError`."""
        headings = list(self.heading.finditer(edited))
        if edited[: headings[0].start() if headings else None].strip():
            raise FileError(f"Nothing was changed: text would stand before the first cell's heading. {self.note}")
        cells: list[Cell] = []
        with_outputs = set()
        for heading, following in itertools.zip_longest(headings, headings[1:]):
            body = edited[heading.end() + 1 : following.start() if following else None].removesuffix("\n")
            self._refuse_broken_heading(body)
            if heading["owner"]:
                with_outputs.add(owner := int(heading["owner"]) - 1)
                self._refuse_added_output(owner, body)
            elif heading["kind"] not in KINDS:
                raise FileError(f"Nothing was changed: a cell is code, markdown or raw, not {heading['kind']}.")
            else:
                cells.append(Cell(heading["kind"], body, origin=int(heading["number"] or 0) - 1))
        return self.notebook.with_cells([self._completed(cell, with_outputs) for cell in self._traced(cells)])

    def _refuse_broken_heading(self, body: str) -> None:
        pattern = rf".*(?<!-){self._rule} (?:cell|output of cell) .*"
        for line in re.findall(pattern, body) if f"{self._rule} " in body else ():
            if not any(line in text for text in (*self._sources, *self._outputs)):
                raise FileError(f"Nothing was changed: {line[:80]!r} is no heading on a line of its own. {self.note}")

    def _refuse_added_output(self, owner: int, body: str) -> None:
        """Such lines would be dropped. A renaming of every match may touch an output, which then stays as it was."""
        shown = self._outputs[owner] if 0 <= owner < len(self._outputs) else ""
        if body.strip() and (not shown or body.rstrip().count("\n") > shown.count("\n")):
            raise FileError(f"Nothing was changed: that puts lines into the output of cell {owner + 1}. {self.note}")

    def _traced(self, cells: Sequence[Cell]) -> list[Cell]:
        """Each with the saved cell that it continues. A model may number a new cell, and renumber those after it."""
        free, origins = dict(enumerate(self._sources)), dict[int, int]()
        for by_number, by_source in ((True, True), (False, True), (True, False)):
            for place, cell in enumerate(cells):
                if place in origins or cell.origin is None or cell.origin < 0:
                    continue
                candidates = ([cell.origin] if cell.origin in free else []) if by_number else free
                origin = next((at for at in candidates if not by_source or free[at] == cell.source), None)
                if origin is not None:
                    origins[place] = origin
                    del free[origin]
        return [replace(cell, origin=origins.get(place)) for place, cell in enumerate(cells)]

    def _completed(self, cell: Cell, with_outputs: set[int]) -> Cell:
        if cell.origin is None:
            return cell
        was = self.notebook.cells[cell.origin]
        source = was.source if cell.source == self._sources[cell.origin] else cell.source
        return replace(cell, source=source, outputs=was.outputs if cell.origin in with_outputs else ())


def _outputs(outputs: Sequence[object]) -> str:
    text = "\n".join(_output(output).rstrip("\n") for output in outputs)
    lines, half = readable(text.encode(errors="replace")).rstrip().split("\n"), MAX_OUTPUT_LINES // 2
    if len(lines) > MAX_OUTPUT_LINES:
        lines[half:-half] = [f"[{len(lines) - MAX_OUTPUT_LINES:,} lines left out]"]
    return "\n".join(line[:_OUTPUT_WIDTH] + "…" * (len(line) > _OUTPUT_WIDTH) for line in lines)


def _output(output: object) -> str:
    match output:
        case {"text": text}:
            return joined(text)
        case {"ename": name, "evalue": value, "traceback": list(traceback)}:
            return "\n".join(map(str, traceback)) or f"{name}: {value}"
        case {"data": dict(data)}:
            others = ", ".join(kind for kind in data if kind != "text/plain")
            return "\n".join(filter(None, [joined(data.get("text/plain", "")), others and f"[{others} left out]"]))
    return "[An output of an unknown kind]"
