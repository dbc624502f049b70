"""Keeps or undoes changes in a draft: keeping is applying, and undoing is discarding."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from acp_server.agent.agent import Agent
from acp_server.base.threads import in_thread
from acp_server.conversations.checkpoints import ChangesSettled, DraftChanged, DraftSettling, Settled, fold_draft
from acp_server.conversations.entries import Entry
from acp_server.features.drafts.commands import judge
from acp_server.features.review.attribution import Hunk, taken_back
from acp_server.features.review.changed_files import ChangedFile, Pick
from acp_server.features.review.settling import changes_since
from acp_server.features.rewind.files import Outcome
from acp_server.policy.places import Places
from acp_server.workspace.draft import applying
from acp_server.workspace.draft.draft import Draft
from acp_server.workspace.draft.rebasing import Drafted, is_exactly, rebased, with_text
from acp_server.workspace.errors import FileError
from acp_server.workspace.ports import DraftCause, DraftRecord
from acp_server.workspace.reverting import Reversal
from acp_server.workspace.versions import Version


async def apply(agent: Agent, draft: Draft, places: Places, picks: Sequence[Pick]) -> Outcome:
    """What is written counts as kept."""
    live, outcome = agent.view.workspace.live, applying.Outcome()
    whole = {path: end for pick in picks if not pick.hunks for path, end in pick.file.drafted.items()}
    parts, rest = {}, {}
    for file, hunks in ((pick.file, pick.hunks) for pick in picks if pick.hunks):
        held = file.drafted[path := file.origin or file.path]  # a file that is to move gets them under its old name
        part = _without(file, [hunk for hunk in file.hunks if hunk not in hunks], held.base)
        parts[path], rest[path] = Drafted(held.base, part, held.conflict), replace(held, base=part)
    for files in (whole, parts):
        await judge(agent, places, files, outcome)
    start, names = len(agent.conversation.entries), live.display_all(pick.file.path for pick in picks)
    agent.conversation.append(DraftSettling(f"Keep {names}"))
    try:
        await applying.apply_files(live, draft, whole, outcome)
        for path, change in parts.items():
            try:
                if change.conflict:
                    raise FileError(change.conflict)
                await applying.write_file(live, path, change, outcome)
                await draft.put({path: rest[path]}, "apply")
                outcome.applied.append(path)
            except FileError as error:
                outcome.left[path] = str(error)
    finally:
        agent.conversation.append(ChangesSettled([Settled(*change) for change in changes_since(agent, start)]))
        applied = live.display_all(outcome.applied) or "no file"
        agent.remind(f"The user applied {'part of ' if parts else ''}your draft of {applied}.")
    return Outcome(conflicts=outcome.left)


async def discard(draft: Draft, pick: Pick, outcome: Outcome) -> None:
    file, held = pick.file, pick.file.drafted[pick.file.path]
    if pick.hunks:
        await draft.put({file.path: replace(held, now=_without(file, pick.hunks, held.now))}, "discard")
    else:
        draft.drop(file.drafted)
    outcome.reversals += (Reversal(path, end.now, end.base, None) for path, end in file.drafted.items())


async def without_turn(
    entries: Sequence[Entry], draft: Draft, files: Sequence[ChangedFile], start: int, stop: int
) -> tuple[dict[Path, Drafted], dict[Path, str]]:
    """The files that the agent drafted in between these places, as they would be without that, and the conflicts."""
    earlier = fold_draft(entries[:start], {})
    later = {record.path: record for record in _records(entries[start:stop], "edit", "command")}
    answered = {record.path for record in _records(entries[start:], "rewind")}
    targets, conflicts = {}, {}
    for path, file in ((path, end) for each in files for path, end in each.drafted.items() if path in later):
        before, after = [await _over(draft, record, file.base) for record in (earlier.get(path), later[path])]
        target = await in_thread(rebased, Drafted(after.now, before.now), file.now)
        if before.conflict or target.conflict:
            if path not in answered:
                conflicts[path] = "Its lines have been changed since. Name it to drop all of its draft."
        elif not is_exactly(target.now, file.now):
            targets[path] = replace(file, now=target.now, moved_to=before.moved_to)
    return targets, conflicts


def _records(entries: Sequence[Entry], *causes: DraftCause) -> list[DraftRecord]:
    return [file for each in entries if isinstance(each, DraftChanged) and each.cause in causes for file in each.files]


async def _over(draft: Draft, record: DraftRecord | None, theirs: Version | None) -> Drafted:
    """The file as that record has it, with what the user has typed since."""
    if record is None or record.base == record.now:
        return Drafted(theirs, theirs)
    held = Drafted(await draft.log.load(record.base), await draft.log.load(record.now), moved_to=record.moved_to)
    return await in_thread(rebased, held, theirs)


def _without(file: ChangedFile, hunks: Sequence[Hunk], like: Version | None) -> Version:
    return with_text(like, taken_back(file.new or "", hunks))
