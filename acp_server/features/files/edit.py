"""`write_file` and `replace`: plan an edit, show its diff, and apply it through the view."""

import contextlib
from abc import abstractmethod
from collections.abc import AsyncIterator, Sequence

from pydantic import Field

from acp_server.agent.tool import CallContext, Invocation, Params, Reach, Result, ToolError, define
from acp_server.base.display import Block, Diff, Kind, Location, Markdown
from acp_server.base.markdown import code
from acp_server.base.redaction import REDACTED
from acp_server.config.secret_files import Secrecy, may_hold_secrets
from acp_server.features.files.placeholders import find_placeholder
from acp_server.workspace.errors import FileError, MissingFileError
from acp_server.workspace.masked import MaskedQuote, masked
from acp_server.workspace.merge import line_changes
from acp_server.workspace.search.files import is_gemini_ignored
from acp_server.workspace.view import Edit, Quote, View

MAX_ALTERATION_CHARACTERS = 8000
# Here an elided listing can be what the author means.
_PROSE_SUFFIXES = (".md", ".mdx", ".rst", ".adoc", ".txt")
_ALTERED = "The user altered your proposal before accepting it. Their version was written; keep it."


class WriteParams(Params):
    file_path: str = Field(min_length=1)
    content: str = Field(description="The file's whole text.")


class ReplaceParams(Params):
    file_path: str = Field(min_length=1)
    old_string: str = Field(description="The exact text to find. Empty to create a file.")
    new_string: str
    instruction: str = Field("", description="What the change is for, in a sentence.")
    allow_multiple: bool = Field(False, description="Change every match.")


class _FileEdit(Invocation):
    _verb: str

    def __init__(self, file_path: str, view: View) -> None:
        self._view, self._path = view, view.workspace.resolve(file_path)
        self._name = view.workspace.display(self._path)
        self._edit: Edit | None = None
        self._line: int | None = None
        self._alteration = ""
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

    async def prepare(self, context: CallContext) -> Sequence[Block]:
        workspace = self._view.workspace
        file = await workspace.reader.text_snapshot(self._path) if may_hold_secrets(self._path.name) else None
        self._secrecy = workspace.secret_files.secrecy(self._path, (file and file.text) or "")
        async with self._quoting_no_hidden_text():
            edit = await self._plan()
        if self._secrecy and edit.after.count(REDACTED) > (edit.before or "").count(REDACTED):
            raise ToolError(f"{self._name} was not changed: {REDACTED} stands for a secret that you were not shown.")
        self._refuse_placeholder(edit)
        self._edit, self._line = edit, _first_changed_line(edit.before or "", edit.after)
        return [Diff(self._path, edit.on_screen, edit.after)]

    def alter(self, text: str) -> None:
        assert self._edit is not None, "prepare comes first"
        proposed, self._edit = self._edit.after, self._edit.altered(text)
        if self._edit.after != proposed:
            self._alteration = _ALTERED if self._secrecy else _describe_alteration(proposed, self._edit.after)

    async def run(self, context: CallContext) -> Result:
        assert self._edit is not None, "prepare comes first"
        async with self._quoting_no_hidden_text():
            applied = await self._edit.apply()
        if applied.before is None:
            summary = f"Created {self._name}."
        elif applied.before == applied.after:
            summary = f"{self._name} already has this text."
        else:
            summary = f"Changed {self._name}, from line {_first_changed_line(applied.before, applied.shown)}."
        text = "\n".join(filter(None, [summary, applied.note, self._alteration]))
        blocks: list[Block] = [Diff(self._path, applied.before, applied.shown)]
        if applied.kept:
            text += f" The other is kept in {applied.kept}"
            blocks.append(
                Markdown(f"The disk held another version of this file. It is kept in {code(str(applied.kept))}.")
            )
        return Result(text, blocks, seen=[applied.seen])

    async def _refuse_unseen_secrets(self) -> None:
        """Refuse whatever the model sent, so the answer reveals nothing of a value."""
        if not self._secrecy or not (text := (await self._view.workspace.reader.snapshot(self._path)).text):
            return
        lines = set(text.split("\n"))
        shown = masked(text).split("\n") if self._secrecy is Secrecy.VALUES else [""]
        if lines.difference(shown, self._view.known_lines(self._path)):
            way = "Use replace." if self._secrecy is Secrecy.VALUES else "Read it first, which needs approval."
            raise ToolError(f"{self._name} was not changed: it holds secrets that you have not seen. {way}")

    def _refuse_placeholder(self, edit: Edit) -> None:
        if not edit.before or self._path.suffix.lower() in _PROSE_SUFFIXES:
            return
        if placeholder := find_placeholder(edit.before, edit.after):
            raise ToolError(
                f"Nothing was changed: the line {placeholder!r} would take the place of real lines of {self._name}. "
                "Write those lines out, or use replace on only the part that changes."
            )

    @contextlib.asynccontextmanager
    async def _quoting_no_hidden_text(self) -> AsyncIterator[None]:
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
        self._content = params.content

    async def _plan(self) -> Edit:
        await self._refuse_unseen_secrets()
        return await self._view.plan_write(self._path, self._content)


class Replace(_FileEdit):
    _verb = "Edit"

    def __init__(self, params: ReplaceParams, view: View) -> None:
        super().__init__(params.file_path, view)
        self._params = params

    async def _plan(self) -> Edit:
        old, new = self._params.old_string, self._params.new_string
        if old and old == new:
            raise ToolError("old_string and new_string are the same, so there is nothing to change.")
        try:
            if self._secrecy is Secrecy.VALUES:
                quote = MaskedQuote(old, new, self._params.allow_multiple, self._view.known_lines(self._path))
                edit = await self._view.plan_replace(self._path, quote)
                self._overwrites_secrets = quote.overwrites(edit.before or "")
                return edit
            await self._refuse_unseen_secrets()
            return await self._view.plan_replace(self._path, Quote(old, new, self._params.allow_multiple))
        except MissingFileError:
            if old:
                raise
        return await self._view.plan_write(self._path, new)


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


def _first_changed_line(before: str, after: str) -> int:
    """Its number, from 1."""
    from rapidfuzz.distance import Prefix

    shared = Prefix.similarity(before, after)
    return before.count("\n", 0, shared) + 1


REPLACE = define("replace", Kind.EDIT, ReplaceParams, Replace)
WRITE_FILE = define("write_file", Kind.EDIT, WriteParams, Write)
