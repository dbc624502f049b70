"""Edits that quote a notebook's cells, and the check that a notebook stays one. Pure."""

from acp_server.base.values import value_type
from acp_server.features.files.notebooks.cell_text import CellText
from acp_server.features.files.notebooks.document import EMPTY, Notebook
from acp_server.workspace.errors import FileError
from acp_server.workspace.matching import NoMatchError
from acp_server.workspace.numbering import unnumbered
from acp_server.workspace.placing import Quote


@value_type
class CellQuote(Quote):
    """Placed in the cells' text, or failing that in the JSON, which is what a search shows."""

    plain: Quote = Quote("", "")

    def applied_to(self, text: str) -> str:
        if (cells := CellText.of(text)) is None:
            return self.plain.applied_to(text) if text else as_json(self.plain.applied_to(text))
        try:
            edited = self.plain.applied_to(cells.text)
        except NoMatchError as error:
            try:
                return checked(self.plain.applied_to(text))
            except NoMatchError:
                raise error from None
        if (after := cells.saved(edited)) == text:
            raise FileError(f"Nothing was changed: that alters no cell. {cells.note}")
        return after

    def has_drifted(self, seen: str, present: str) -> bool:
        if seen == present:
            return False
        then, now = CellText.of(seen), CellText.of(present)
        if then is None or now is None:
            return self.plain.has_drifted(seen, present)
        try:
            self.plain.applied_to(now.text)
        except FileError:
            return self.plain.has_drifted(seen, present)
        return self._names_another_cell(then, now) or self.plain.has_drifted(then.text, now.text)

    def _names_another_cell(self, then: CellText, now: CellText) -> bool:
        """A heading's number passes to another cell when one is added, removed or moved above it."""
        old, new = ([cell.source for cell in each.notebook.cells] for each in (then, now))
        for heading in now.heading.finditer(unnumbered(self.old)):
            at = int(heading["number"] or heading["owner"] or 0) - 1
            if old[at : at + 1] != new[at : at + 1] and (len(old) != len(new) or set(old[at : at + 1]) <= set(new)):
                return True
        return False


def as_json(content: str) -> str:
    """A new notebook, which may be given as cells under their headings. Raises `FileError`."""
    empty = CellText(Notebook(EMPTY))
    return empty.saved(content.replace("\r\n", "\n")) if empty.heading.search(content) else checked(content)


def checked(text: str) -> str:
    try:
        Notebook(text.removeprefix("\ufeff"))
    except ValueError as error:
        raise FileError(
            f"Nothing was changed: the result would be no valid notebook ({error}). Quote cells as read_file shows "
            "them. A new notebook can be written as cells, each under a heading such as --- cell (code) ---."
        ) from None
    return text
