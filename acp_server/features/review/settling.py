"""Keeps or undoes changes to the real files. An undo is a rewind of just those changes, and is logged as one."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from acp_server.agent.agent import Agent
from acp_server.base.overlapping import overlapped
from acp_server.conversations.checkpoints import (
    ChangesSettled,
    CommandEnded,
    FileMoved,
    Move,
    RewindEnded,
    RewindStarted,
    Settled,
)
from acp_server.features.review.attribution import taken_back
from acp_server.features.review.changed_files import ChangedFile, Pick
from acp_server.features.rewind.files import FileRewind, Outcome
from acp_server.features.rewind.layers import Change, layers
from acp_server.features.rewind.shadow import Shadow
from acp_server.features.rewind.timeline import Span
from acp_server.features.rewind.unfinished import report_unfinished_rewind
from acp_server.workspace.errors import FileError
from acp_server.workspace.moving import move
from acp_server.workspace.reverting import revert
from acp_server.workspace.versions import Transition, Version


def keep(agent: Agent, picks: Sequence[Pick]) -> None:
    parts: list[Settled] = []
    for pick in picks:
        assert pick.file.history
        parts += _lines_of(pick) if pick.hunks else (Settled(*record) for record in pick.file.history.records)
    agent.conversation.append(ChangesSettled(parts))


def changes_since(agent: Agent, start: int) -> list[Change]:
    entries = agent.conversation.entries
    return [change for changes in layers(entries, Span(start, len(entries))).top.values() for change in changes]


@contextmanager
def as_a_rewind(agent: Agent, paths: Sequence[Path]) -> Iterator[None]:
    """`/rewind undo` reverses what is done in this block."""
    agent.conversation.append(RewindStarted(paths))
    try:
        yield
    except BaseException:
        report_unfinished_rewind(agent)
        raise
    agent.conversation.append(RewindEnded())


async def undo(agent: Agent, shadow: Shadow, picks: Sequence[Pick]) -> Outcome:
    """Each pick goes back whole or not at all. A file's hunks that were kept are no part of it."""
    by_hunks, only, in_part = Outcome(), set[Change](), list[Pick]()
    changed_since = await _renamed_and_changed(agent, shadow, [pick.file for pick in picks if not pick.hunks])
    for pick in picks:
        file, history = pick.file, pick.file.history
        assert history
        if pick.hunks:
            in_part.append(pick)
        elif file.path in changed_since:
            await _move_back(agent, file, by_hunks)
        elif not history.settled:
            only.update(history.records)
        elif file.status == "deleted":
            only.update([*history.moves, history.changes[-1]])
        else:
            only.update(history.moves)
            in_part.append(Pick(file, file.hunks))
    await overlapped(lambda pick: _undo_hunks(agent, pick, by_hunks), in_part, agent.view.workspace.changes_at_once)
    if not only:
        return by_hunks
    outcome = await (await _rewind_of(agent, shadow, only)).carry_out()
    outcome.moves += by_hunks.moves
    outcome.reversals += by_hunks.reversals
    outcome.conflicts |= by_hunks.conflicts
    outcome.unfinished |= by_hunks.unfinished
    return outcome


async def _rewind_of(agent: Agent, shadow: Shadow, only: set[Change]) -> FileRewind:
    return await FileRewind.of(agent, Span(0, len(agent.conversation.entries), only=only), shadow)


async def _renamed_and_changed(agent: Agent, shadow: Shadow, files: Sequence[ChangedFile]) -> set[Path]:
    """To a rewind, a file that a command renamed is a new one, and so stays once the user has typed in it."""
    entries = agent.conversation.entries
    renamed = [
        file.history
        for file in files
        if file.history and file.status == "moved"
        if any(isinstance(entries[place], CommandEnded) for _, place in file.history.moves)
    ]
    if not renamed:
        return set()
    plan = await (await _rewind_of(agent, shadow, {record for each in renamed for record in each.records})).preview()
    return {each.path for each in renamed if each.settled or each.path in plan.conflicts}


async def _move_back(agent: Agent, file: ChangedFile, outcome: Outcome) -> None:
    assert file.history
    assert file.origin
    if os.path.lexists(file.origin):
        outcome.conflicts[file.path] = "Its old name has been taken since."
        return
    await _undo_hunks(agent, Pick(file, file.hunks), outcome)
    if file.path in outcome.conflicts:
        return
    start = len(agent.conversation.entries)
    try:
        moved = await move(agent.view.workspace.live, file.path, file.origin, is_going_back=True)
    except FileError as error:
        outcome.conflicts[file.path] = str(error)
        return
    outcome.moves.append(Move(file.path, file.origin))
    outcome.unfinished |= {
        path: f"Its unsaved text is still under this name. {why}" for path, why in moved.stranded.items()
    }
    by = [at for at, entry in enumerate(agent.conversation.entries[start:], start) if isinstance(entry, FileMoved)]
    agent.conversation.append(ChangesSettled([Settled(*record) for record in file.history.moves], by))


async def _undo_hunks(agent: Agent, pick: Pick, outcome: Outcome) -> None:
    file, hunks = pick.file, pick.hunks
    if not hunks or file.new is None:
        return
    if contested := next((hunk for hunk in hunks if hunk.is_contested), None):
        outcome.conflicts[file.path] = f"The agent's lines have been changed since, near line {contested.start + 1}."
        return
    start, change = len(agent.conversation.entries), Transition(Version(taken_back(file.new, hunks)), Version(file.new))
    try:
        outcome.reversals.append(await revert(agent.view.workspace.live, file.path, [change]))
    except FileError as error:
        outcome.conflicts[file.path] = str(error)
        return
    if by := [place for path, place in changes_since(agent, start) if path == file.path]:
        agent.conversation.append(ChangesSettled(_lines_of(pick), by))


def _lines_of(pick: Pick) -> list[Settled]:
    file, hunks = pick.file, pick.hunks
    assert file.history
    parts = []
    for name, place in file.history.changes:
        removed = [line for hunk in hunks for at, line in hunk.removed_marks if at == place]
        added = [line for hunk in hunks for at, line in hunk.added_marks if at == place]
        parts += [Settled(name, place, removed, added)] if removed or added else []
    return parts
