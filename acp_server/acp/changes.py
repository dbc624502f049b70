"""The extension by which a client lists a conversation's changed files, and keeps or undoes a file or a hunk."""

from collections.abc import Callable, Sequence
from typing import Literal

from pydantic import Field

from acp_server.acp.params import InSession, parse
from acp_server.agent.session import Session
from acp_server.base.threads import in_thread
from acp_server.config.validation import CamelModel
from acp_server.conversations.checkpoints import (
    ChangeEnded,
    ChangesSettled,
    CommandEnded,
    DraftChanged,
    FileLost,
    FileReverted,
)
from acp_server.conversations.entries import Entry
from acp_server.features.review.changed_files import ChangedFile, Status
from acp_server.features.review.changes import Changes
from acp_server.features.review.plugin import Review
from acp_server.rpc.framing import Json
from acp_server.workspace import encoding

TEXT_CHARACTERS = 4_000_000  # of all the texts in one answer


class ListParams(InSession):
    ids: list[str] | None = Field(default=None, description="Only these files.")
    texts: bool = Field(default=True, description="False leaves out the texts and the hunks.")


class ListedHunk(CamelModel):
    """Lines count from 1, in the text split at each line feed. With no lines, a start is the line that follows."""

    id: str
    old_start: int
    old_lines: int
    new_start: int
    new_lines: int
    conflict: bool = Field(description="The user has rewritten some of it, so it cannot be undone.")


class ListedFile(CamelModel):
    id: str
    path: str
    status: Status
    old_path: str | None
    drafted: bool
    added: int
    removed: int
    note: str
    old_text: str | None = Field(description="The text without the agent's changes, and with all of the user's.")
    new_text: str | None
    hunks: list[ListedHunk]
    omitted: bool = Field(description="It has texts and hunks, which this answer leaves out.")


class Listing(CamelModel):
    files: list[ListedFile]


class AnswerParams(InSession):
    ids: list[str] = Field(min_length=1, description="Of files and hunks.")


class Answered(CamelModel):
    outcome: Literal["done", "stale", "conflict", "busy"]
    message: str = ""


class ChangesView:
    """Made at a client's first request, so that no other client is sent the notification."""

    def __init__(self, session: Session, notify: Callable[[], None]) -> None:
        session.start()
        self._session, self._notify = session, notify
        self._review = next(plugin for plugin in session.agent.plugins if isinstance(plugin, Review))
        self._is_told = False  # that its list is out of date
        self._in_draft = session.agent.controls.in_draft
        session.agent.conversation.listeners.append(self._hear)

    async def list(self, raw: Json) -> Json:
        request = parse(ListParams, raw)
        self._is_told = False
        files = (await self._changes()).files
        return (await in_thread(_listing, files, request)).model_dump(by_alias=True)

    async def answer(self, raw: Json, *, keeps: bool) -> Json:
        ids = parse(AnswerParams, raw).ids
        # Keeping a real change writes only to the log, so it need not wait for a turn.
        if self._session.busy and (not keeps or self._session.agent.controls.in_draft):
            answered = Answered(outcome="busy", message="The agent is working. Stop it, or wait.")
        elif self._session.busy:
            answered = await self._answer(ids, keeps=True)
        else:
            async with self._session.between_prompts():
                answered = await self._answer(ids, keeps=keeps)
        return answered.model_dump(by_alias=True)

    async def _answer(self, ids: Sequence[str], *, keeps: bool) -> Answered:
        changes = await self._changes()
        if (picks := changes.find(ids)) is None:
            return Answered(outcome="stale", message="A change is no longer as it was listed.")
        outcome = await (changes.keep(picks) if keeps else changes.undo(picks))
        name = self._session.agent.view.workspace.display
        faults = [f"{name(path)}: {why}" for path, why in (outcome.conflicts | outcome.unfinished).items()]
        return Answered(outcome="conflict" if faults else "done", message="\n".join(faults))

    async def _changes(self) -> Changes:
        return await self._review.changes(self._session.agent)

    def _hear(self, entry: Entry) -> None:
        was_in_draft, self._in_draft = self._in_draft, self._session.agent.controls.in_draft
        if not self._is_told and (was_in_draft != self._in_draft or _changes_the_list(entry)):
            self._is_told = True
            self._notify()


def _changes_the_list(entry: Entry) -> bool:
    match entry:
        case DraftChanged(cause=cause):
            return cause != "typing"
        case CommandEnded():
            return bool(entry.changes or entry.moves or entry.missed)
    return isinstance(entry, ChangeEnded | ChangesSettled | FileLost | FileReverted)


def _listing(files: Sequence[ChangedFile], request: ListParams) -> Listing:
    """The first file has its texts whatever their size, so that any can be asked for."""
    listed: list[ListedFile] = []
    room = TEXT_CHARACTERS
    for file in (file for file in files if request.ids is None or file.id in request.ids):
        size = len(file.old or "") + len(file.new or "")
        has_texts = request.texts and (size <= room or not listed)
        room -= size if has_texts else 0
        listed.append(_listed(file, has_texts=has_texts))
    return Listing(files=listed)


def _listed(file: ChangedFile, *, has_texts: bool) -> ListedFile:
    old, new = (encoding.as_shown(text) if has_texts and text is not None else None for text in (file.old, file.new))
    hunks = [
        ListedHunk(
            id=id_,
            old_start=hunk.old_start + 1,
            old_lines=len(hunk.removed),
            new_start=hunk.start + 1,
            new_lines=len(hunk.added),
            conflict=hunk.is_contested,
        )
        for id_, hunk in zip(file.hunk_ids, file.hunks, strict=True)
    ]
    return ListedFile(
        id=file.id,
        path=str(file.path),
        status=file.status,
        old_path=str(file.origin) if file.origin else None,
        drafted=bool(file.drafted),
        added=file.added,
        removed=file.removed,
        note=file.note,
        old_text=old,
        new_text=new,
        hunks=hunks if has_texts else [],
        omitted=not has_texts and file.new is not None,
    )
