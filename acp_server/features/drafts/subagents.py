"""A subagent's own draft. It begins as a copy of the conversation's, and joins that when the task ends in any way.

It is kept in the conversation's log, so after a kill it joins at the next prompt.
"""

import secrets
import shutil
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio.to_thread

from acp_server.agent.agent import Agent, OwnDraft
from acp_server.agent.approval import may_quote
from acp_server.base.markdown import code
from acp_server.config.paths import real_path
from acp_server.conversations.checkpoints import SubdraftChanged, fold_draft
from acp_server.conversations.conversation import Conversation
from acp_server.features.drafts.log import ConversationDraftLog, draft_in
from acp_server.workspace.draft.draft import Draft
from acp_server.workspace.draft.patches import hunks
from acp_server.workspace.draft.rebasing import Drafted, rebased
from acp_server.workspace.errors import FileError
from acp_server.workspace.ports import DraftCause, DraftRecord
from acp_server.workspace.reading import lock_for

JOIN_SECONDS = 5  # since a cancel waits for it. What is left joins at the next prompt
MAX_QUOTED_CHARACTERS = 8000  # of one file's change that could not join


class _SubdraftLog(ConversationDraftLog):
    def __init__(self, conversation: Conversation, folder: Path, name: str, start: int) -> None:
        super().__init__(conversation, folder)
        self.name, self.began_from = name, fold_draft(conversation.entries[:start], {})
        self._records, self._folded = self.began_from, start

    def append(self, records: Sequence[DraftRecord], cause: DraftCause) -> None:
        self._conversation.append(SubdraftChanged(self.name, records))

    def _files_in(self, entry: object) -> Sequence[DraftRecord]:
        return entry.files if isinstance(entry, SubdraftChanged) and entry.name == self.name else ()


class SubagentDrafts:
    def __init__(self, agent: Agent, draft: Draft, blobs: Path) -> None:
        self._agent, self._draft, self._blobs = agent, draft, blobs
        self._joining = anyio.Lock(fast_acquire=True)

    @asynccontextmanager
    async def open(self) -> AsyncIterator[OwnDraft]:
        conversation, name = self._agent.conversation, secrets.token_hex(4)
        conversation.append(SubdraftChanged(name, ()))
        log = _SubdraftLog(conversation, self._blobs, name, len(conversation.entries))
        own = OwnDraft(self._agent.view.workspace.with_draft(lambda: draft))
        draft = draft_in(own.workspace, log, self._folder(name))
        try:
            yield own
        finally:
            with anyio.move_on_after(JOIN_SECONDS, shield=True), suppress(OSError):
                for close in draft.closers:
                    await close()
            own.workspace.close()
            with anyio.move_on_after(JOIN_SECONDS, shield=True):
                own.notes += await self._join(draft, log)

    async def join_unfinished(self) -> None:
        conversation, starts = self._agent.conversation, dict[str, int]()
        for place, entry in enumerate(conversation.entries):
            if isinstance(entry, SubdraftChanged):
                starts.setdefault(entry.name, place)
                if entry.has_joined:
                    del starts[entry.name]
        for name, start in starts.items():
            log = _SubdraftLog(conversation, self._blobs, name, start)
            if notes := await self._join(draft_in(self._agent.view.workspace.live, log, self._folder(name)), log):
                self._agent.remind("\n".join(["A subagent was cut off, so its work may be unfinished.", *notes]))

    def _folder(self, name: str) -> Path:
        return self._draft.folder / f"subagent-{name}"

    async def _join(self, own: Draft, log: _SubdraftLog) -> list[str]:
        """Gives what the caller's model is to be told."""
        main, start, display = self._draft, log.began_from, self._agent.view.workspace.display_all
        changed = sorted(path for path in {*start, *log.records} if start.get(path) != log.records.get(path))
        files, lost = dict[Path, Drafted](), dict[Path, Drafted | None]()
        async with self._joining:
            for path in changed:
                try:
                    async with lock_for(real_path(path)):
                        file, is_joined = await self._joined(own, start, path)
                    (files if is_joined else lost)[path] = file
                except FileError:
                    lost[path] = None
            await main.put(files)
            self._agent.conversation.append(SubdraftChanged(log.name, (), has_joined=True))
        await anyio.to_thread.run_sync(shutil.rmtree, own.folder, True)
        notes = [f"Its changes are now in the conversation's draft: {display(files)}."] if files else []
        if lost:
            self._agent.notice(
                f"A subagent's changes to {display(lost, code)} conflict with the draft, and are left out."
            )
            notes.append(f"Its changes to {display(lost)} conflict with others, and are left out. Make them again.")
        for path, change in lost.items():
            if change and await may_quote(self._agent, path):
                old, new = ((side and side.text) or "" for side in (change.base, change.now))
                notes.append(f"{display([path])}:\n{hunks(old, new)[:MAX_QUOTED_CHARACTERS]}")
        return notes

    async def _joined(self, own: Draft, start: Mapping[Path, DraftRecord], path: Path) -> tuple[Drafted, bool]:
        """The file with both drafts' changes, and True. Or else the subagent's change alone."""
        theirs, file = await self._draft.file(path), await own.file(path)
        if self._draft.log.records.get(path) == (record := start.get(path)):
            return file, True
        began = Drafted(file.base, file.base)
        if record:
            began = rebased(Drafted(await own.log.load(record.base), await own.log.load(record.now)), file.base)
        merged = rebased(change := Drafted(began.now, file.now), theirs.now)
        if any(each.conflict for each in (file, began, merged)):
            return change, False
        return Drafted(theirs.base, merged.now), True
