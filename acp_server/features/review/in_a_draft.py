"""Keeps or undoes changes in a draft: keeping is applying, and undoing is discarding."""

from collections.abc import Sequence
from dataclasses import replace

from acp_server.agent.agent import Agent
from acp_server.conversations.checkpoints import (
    ChangesSettled,
    DraftSettling,
    Settled,
)
from acp_server.features.drafts.commands import judge
from acp_server.features.review.attribution import Hunk, taken_back
from acp_server.features.review.changed_files import ChangedFile, Pick
from acp_server.features.review.settling import changes_since
from acp_server.features.rewind.files import Outcome
from acp_server.policy.places import Places
from acp_server.workspace.draft import applying
from acp_server.workspace.draft.draft import Draft
from acp_server.workspace.draft.rebasing import Drafted, with_text
from acp_server.workspace.errors import FileError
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


def _without(file: ChangedFile, hunks: Sequence[Hunk], like: Version | None) -> Version:
    return with_text(like, taken_back(file.new or "", hunks))
