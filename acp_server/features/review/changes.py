"""A conversation's changes, drafted or real: the list, and the user's answers to it."""

from collections.abc import Collection, Sequence
from pathlib import Path

from acp_server.agent.agent import Agent
from acp_server.base.markdown import some_of
from acp_server.features.review import drafted_turns, in_a_draft, settling
from acp_server.features.review.changed_files import (
    ChangedFile,
    Pick,
    drafted_files,
    folders_of,
    live_files,
    without_plain_folders,
)
from acp_server.features.review.histories import turn_starts
from acp_server.features.rewind.files import Outcome
from acp_server.features.rewind.shadow import Shadow
from acp_server.features.rewind.unfinished import MAX_FILES_TOLD
from acp_server.policy.places import Places


def _is_private_plan(path: Path, places: Places) -> bool:
    """The user reads it when it is presented, and it is no change to their project."""
    return not path.is_relative_to(places.root) and places.is_plan(path)


class Changes:
    """The files as they were at one moment. A write is merged into them afresh, so typing since then stays."""

    def __init__(self, agent: Agent, shadow: Shadow, places: Places, files: Sequence[ChangedFile]) -> None:
        self._agent, self._shadow, self._places, self._all = agent, shadow, places, files
        self._draft = agent.view.workspace.draft
        self.files = [file for file in without_plain_folders(files) if not _is_private_plan(file.path, places)]

    @classmethod
    async def of(cls, agent: Agent, shadow: Shadow, places: Places) -> "Changes":
        files = [*await drafted_files(agent.view.workspace.draft), *await live_files(agent, shadow, places)]
        return cls(agent, shadow, places, files)

    def find(self, ids: Collection[str]) -> list[Pick] | None:
        """None if one of them names nothing. The one hunk of a file that came or went stands for the file."""
        picks, unknown = [], set(ids)
        for file in self.files:
            hunks = [hunk for id_, hunk in zip(file.hunk_ids, file.hunks, strict=True) if id_ in unknown]
            is_all = file.status == "deleted" or (file.status == "created" and not file.old and hunks == file.hunks)
            if hunks or file.id in unknown:
                picks.append(Pick(file, () if is_all or file.id in unknown else hunks))
                unknown -= {file.id, *file.hunk_ids}
        return None if unknown else picks

    async def keep(self, picks: Sequence[Pick]) -> Outcome:
        picks = self._with_folders(picks)
        if real := [pick for pick in picks if pick.file.history]:
            settling.keep(self._agent, real)
        if self._draft and (drafted := [pick for pick in picks if pick.file.drafted]):
            return await in_a_draft.apply(self._agent, self._draft, self._places, drafted)
        return Outcome()

    async def undo(self, picks: Sequence[Pick]) -> Outcome:
        picks = self._with_folders(picks)
        with settling.as_a_rewind(self._agent, [pick.file.path for pick in picks]):
            outcome = await settling.undo(self._agent, self._shadow, [pick for pick in picks if pick.file.history])
            for pick in picks:
                if pick.file.drafted and self._draft:
                    await in_a_draft.discard(self._draft, pick, outcome)
        self._tell(outcome, f"undid {'some of ' if any(pick.hunks for pick in picks) else ''}your changes to")
        return outcome

    async def undo_last_turn(self) -> tuple[str, Outcome] | None:
        """That is the last one of which a change is left. Gives the words that began it too."""
        agent, draft = self._agent, self._draft
        entries = list(agent.conversation.entries)
        changed_at = {place for file in self._all if file.history for _, place in file.history.records}
        stop = len(entries)
        for start, words in reversed(turn_starts(entries)):
            has_changes = changed_at.intersection(range(start, stop))
            live = await live_files(agent, self._shadow, self._places, start) if has_changes else []
            drafted, in_draft = (
                await drafted_turns.without_turn(entries, draft, self._all, start, stop) if draft else ({}, Outcome())
            )
            stop = start
            if not (live or drafted or in_draft.conflicts):
                continue
            with settling.as_a_rewind(agent, [*(file.path for file in live), *drafted]):
                outcome = await settling.undo(agent, self._shadow, list(map(Pick, live)))
                if draft:
                    await draft.put(drafted, "rewind")
            outcome.reversals += in_draft.reversals
            outcome.conflicts |= in_draft.conflicts
            self._tell(outcome, "undid your last changes to")
            return words, outcome
        return None

    def _with_folders(self, picks: Sequence[Pick]) -> list[Pick]:
        """And the folders that came or went with no other file."""
        whole, shown = {id(pick.file) for pick in picks if not pick.hunks}, set(map(id, self.files))
        alone = folders_of(file for file in self.files if id(file) in whole)
        alone -= folders_of(file for file in self.files if id(file) not in whole)
        return [*picks, *(Pick(file) for file in self._all if id(file) not in shown and file.path in alone)]

    def _tell(self, outcome: Outcome, what: str) -> None:
        if names := [self._agent.view.workspace.display(path) for path in dict.fromkeys(outcome.paths)]:
            self._agent.remind(
                f"The user {what} these files: {some_of(names, MAX_FILES_TOLD)}. Do not make a change again that "
                "they undid, unless they ask. Read any file again before you rely on it."
            )
