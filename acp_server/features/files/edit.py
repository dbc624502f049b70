"""`write_file` and `replace`: plan an edit, show its diff, and apply it through the view."""

import contextlib
from abc import abstractmethod
from collections.abc import AsyncIterator, Sequence

from pydantic import Field

from acp_server.agent.tool import (
    CallContext,
    Invocation,
    Params,
    Proposal,
    Reach,
    Result,
    TextOf,
    ToolError,
    define,
    edit_result,
)
from acp_server.base.display import Block, Diff, Kind, Location
from acp_server.base.media import is_notebook_name
from acp_server.base.redaction import REDACTED
from acp_server.base.threads import in_thread, run_by_size
from acp_server.config.secret_files import Secrecy, may_hold_secrets
from acp_server.features.files.placeholders import find_placeholder
from acp_server.workspace.encoding import normalise
from acp_server.workspace.errors import FileError, MissingFileError
from acp_server.workspace.masked import MaskedQuote, masked
from acp_server.workspace.merge import first_changed_line, line_changes
from acp_server.workspace.numbering import copied_line, first_number, has_numbers
from acp_server.workspace.search.files import is_gemini_ignored
from acp_server.workspace.view import Edit, Quote, View

MAX_ALTERATION_CHARACTERS = 8000
# Here an elided listing can be what the author means.
_PROSE_SUFFIXES = (".md", ".mdx", ".rst", ".adoc", ".txt")
# Here rows that count up can be.
_TABLE_SUFFIXES = (".tsv", ".tab", ".csv", ".dat", ".txt", "")
_NUMBERS_WRITTEN = "Lines were written with a number and a tab in front. If those came from a read, take them out."
_ALTERED = "The user altered your proposal before accepting it. Their version was written; keep it."


class WriteParams(Params):
    file_path: str = Field(min_length=1)
    content: str = Field(description="The file's whole text.")


class ReplaceParams(Params):
    file_path: str = Field(min_length=1)
    old_string: str = Field(description="The exact text to find. Empty to create a file.")
    new_string: str
    instruction: str = Field(default="", description="What the change is for, in a sentence.")
    allow_multiple: bool = Field(default=False, description="Change every match.")


class _FileEdit(Invocation):
    _verb: str

    def __init__(self, file_path: str, view: View) -> None:
        self._view, self._path = view, view.workspace.resolve(file_path)
        self._name = view.workspace.display(self._path)
        self._edit: Edit | None = None
        self._line: int | None = None
        self.alteration = ""
        self.caveats: list[str] = []  # for the model, once the edit is made
        self._secrecy: Secrecy | None = None
        self._overwrites_secrets = False

    @abstractmethod
    async def _plan(self) -> Edit: ...

    @property
    def title(self) -> str:
        creates = self._edit is not None and self._edit.before is None
        return f"{'Create' if creates else self._verb} {self._name}"

    @property
    def locations(self) -> Sequence[Location]:
        return [Location(self._path, self._line)]

    async def reach(self) -> Reach:
        reason = f"This replaces a value in {self._name} that the model has not seen."
        return Reach(secrets=reason if self._overwrites_secrets else "")

    @property
    def edit(self) -> Edit:
        assert self._edit is not None, "prepare comes first"
        return self._edit

    async def prepare(self, context: CallContext) -> Sequence[Block]:
        edit = await self.plan()
        return [Diff(self._path, edit.on_screen, edit.after)]

    async def plan(self) -> Edit:
        workspace = self._view.workspace
        file = await workspace.reader.text_snapshot(self._path) if may_hold_secrets(self._path.name) else None
        self._secrecy = workspace.secret_files.secrecy(self._path, (file and file.text) or "")
        async with self.quoting_no_hidden_text():
            edit = await self._plan()
        if self._secrecy and edit.after.count(REDACTED) > (edit.before or "").count(REDACTED):
            raise ToolError(f"{self._name} was not changed: {REDACTED} stands for a secret that you were not shown.")
        self._refuse_placeholder(edit)
        self._check_line_numbers(edit)
        self._edit, self._line = edit, first_changed_line(edit.before or "", edit.after)
        return edit

    @property
    def proposals(self) -> Sequence[Proposal]:
        return [Proposal(self._path, self._edit.before, self._edit.after)] if self._edit else ()

    def alter(self, text: str) -> None:
        proposed, self._edit = self.edit.after, self.edit.altered(text)
        if self._edit.after != proposed:
            self.alteration = _ALTERED if self._secrecy else _describe_alteration(proposed, self._edit.after)

    async def run(self, context: CallContext) -> Result:
        async with self.quoting_no_hidden_text():
            applied = await self.edit.apply()
        return edit_result(self._path, self._name, applied).with_notes([self.alteration, *self.caveats])

    async def _refuse_unseen_secrets(self) -> None:
        """Refuse whatever the model sent, so the answer reveals nothing of a value."""
        if not self._secrecy or not (text := (await self._view.workspace.reader.snapshot(self._path)).text):
            return
        lines = set(text.split("\n"))
        shown = masked(text).split("\n") if self._secrecy is Secrecy.VALUES else [""]
        if lines.difference(shown, self._view.known_lines(self._path)):
            way = (
                "Edit only a part of it." if self._secrecy is Secrecy.VALUES else "Read it first, which needs approval."
            )
            raise ToolError(f"{self._name} was not changed: it holds secrets that you have not seen. {way}")

    async def _plan_whole(self, content: str) -> Edit:
        if is_notebook_name(self._path):
            from acp_server.features.files.notebooks.cell_text import CellText

            present = (await self._view.workspace.reader.snapshot(self._path)).text
            cells = await in_thread(CellText.of, present or "")
            if cells and not self._view.known_lines(self._path):
                raise ToolError(
                    f"{self._name} was not changed: writing a notebook whole would lose its outputs and metadata. "
                    "Read it, and edit its cells."
                )
            content = await in_thread(self._whole, content)
        return await self._view.plan_write(self._path, content)

    def _whole(self, content: str) -> str:
        """The text that a file gets when this is written to it."""
        if is_notebook_name(self._path):
            from acp_server.features.files.notebooks.editing import as_json

            content = as_json(content)
        return normalise(content)

    def _refuse_placeholder(self, edit: Edit) -> None:
        if not edit.before or self._path.suffix.lower() in _PROSE_SUFFIXES:
            return
        if placeholder := find_placeholder(edit.before, edit.after):
            raise ToolError(
                f"Nothing was changed: the line {placeholder!r} would take the place of real lines of {self._name}. "
                "Write those lines out, or edit only the part that changes."
            )

    def _check_line_numbers(self, edit: Edit) -> None:
        """Refuse what is plainly a read's numbers, and remark on what may be."""
        sent, before = edit.source if isinstance(edit.source, str) else edit.source.new, edit.before or ""
        if not (has_numbers(sent) and has_numbers(edit.after)):
            return
        is_first = not has_numbers(before)
        lines = normalise(sent).split("\n")
        is_run = is_first and sum(map(has_numbers, lines)) > 1 and first_number(lines) is not None
        is_copy = not self._secrecy and copied_line(before, edit.after)  # the answer must not confirm a guess
        if is_copy or (is_run and self._path.suffix.lower() not in _TABLE_SUFFIXES):
            raise ToolError(
                f"{self._name} was not changed: your lines begin with the number and tab that a read puts before each. "
                "Send them without those. If the file is to hold such numbers, add them with a command."
            )
        self.caveats = [_NUMBERS_WRITTEN] if is_first else []

    @contextlib.asynccontextmanager
    async def quoting_no_hidden_text(self) -> AsyncIterator[None]:
        """A failed edit must not quote a file that `read_file` would refuse or mask."""
        try:
            yield
        except FileError as error:
            if error.excerpt and (self._secrecy or await is_gemini_ignored(self._view.workspace, self._path)):
                error.excerpt, error.seen = "", ()
            raise


class Write(_FileEdit):
    _verb = "Write"

    def __init__(self, params: WriteParams, view: View) -> None:
        super().__init__(params.file_path, view)
        self.params = params

    async def _plan(self) -> Edit:
        await self._refuse_unseen_secrets()
        return await self._plan_whole(self.params.content)

    async def foresee(self, text_of: TextOf) -> Sequence[Proposal]:
        return [Proposal(self._path, await text_of(self._path), self._whole(self.params.content))]


class Replace(_FileEdit):
    _verb = "Edit"

    def __init__(self, params: ReplaceParams, view: View) -> None:
        super().__init__(params.file_path, view)
        self.params = params

    async def _plan(self) -> Edit:
        old, new = self.params.old_string, self.params.new_string
        if old and old == new:
            raise ToolError("old_string and new_string are the same, so there is nothing to change.")
        try:
            return await self._plan_quoted()
        except MissingFileError:
            if old:
                raise
        return await self._plan_whole(new)

    async def _plan_quoted(self) -> Edit:
        if self._secrecy is Secrecy.VALUES:
            quote = self._masked_quote(self._view.known_lines(self._path))
            edit = await self._view.plan_replace(self._path, quote)
            self._overwrites_secrets = quote.overwrites(edit.before or "")
            return edit
        await self._refuse_unseen_secrets()
        return await self._view.plan_replace(self._path, self._quote_for_file())

    def _quote_for_file(self) -> Quote:
        quote = self._quote()
        if not is_notebook_name(self._path):
            return quote
        from acp_server.features.files.notebooks.editing import CellQuote

        return CellQuote(quote.old, quote.new, quote.allow_multiple, quote)

    def _quote(self) -> Quote:
        return Quote(self.params.old_string, self.params.new_string, self.params.allow_multiple)

    def _masked_quote(self, known: frozenset[str]) -> MaskedQuote:
        return MaskedQuote(self.params.old_string, self.params.new_string, self.params.allow_multiple, known)

    async def foresee(self, text_of: TextOf) -> Sequence[Proposal]:
        text, params = await text_of(self._path), self.params
        if text is None:
            return () if params.old_string else [Proposal(self._path, None, self._whole(params.new_string))]
        return [
            Proposal(self._path, text, await run_by_size(len(text), lambda: self._quote_for_file().applied_to(text)))
        ]


def _describe_alteration(proposed: str, approved: str) -> str:
    """Quotes only what the user wrote: the rest of the file may be kept from the model."""
    lines, report = approved.split("\n"), []
    for old_start, old_end, start, end in line_changes(proposed.split("\n"), lines):
        report += [
            f"At line {start + 1}, in place of {old_end - old_start} line(s):",
            *(lines[start:end] or ["(nothing)"]),
        ]
    quoted = "\n".join(report)
    rest = "\n[Read the file for the rest.]" if len(quoted) > MAX_ALTERATION_CHARACTERS else ""
    return f"{_ALTERED}\n{quoted[:MAX_ALTERATION_CHARACTERS]}{rest}"


REPLACE = define("replace", Kind.EDIT, ReplaceParams, Replace)
WRITE_FILE = define("write_file", Kind.EDIT, WriteParams, Write)
