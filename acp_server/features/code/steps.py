"""What the edits of one step come to together, without what the user typed between them."""

import contextlib
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from acp_server.agent.tool import Invocation, Proposal, ToolError
from acp_server.base.threads import run_by_size
from acp_server.workspace.errors import FileError
from acp_server.workspace.merge import merge
from acp_server.workspace.workspace import Workspace

MAX_CALLS_FORESEEN = 50

#: One change for each file.
Changes = tuple[Proposal, ...]


async def combined(earlier: Changes, proposals: Iterable[Proposal]) -> Changes:
    changes = {change.path: change for change in earlier}
    for proposal in proposals:
        first = changes.get(proposal.path)
        before = await _without(first, proposal.before) if first else proposal.before
        changes[proposal.path] = Proposal(proposal.path, before, proposal.after, (first or proposal).moved_from)
    return tuple(changes.values())


async def foreseen(changes: Changes, later: Sequence[Invocation], workspace: Workspace) -> Changes:
    """The changes, with what the later calls would add if each were allowed."""
    later, known = later[:MAX_CALLS_FORESEEN], {change.path for change in changes}
    files = await workspace.reader.snapshots(path for path in await _needed_by(later) if path not in known)

    async def text_of(path: Path) -> str | None:
        if change := next((change for change in changes if change.path == path), None):
            return change.after
        return (files.get(path) or await workspace.reader.snapshot(path)).text

    for invocation in later:
        with contextlib.suppress(ToolError, FileError):  # so will the call
            changes = await combined(changes, await invocation.foresee(text_of))
    return changes


async def _needed_by(invocations: Sequence[Invocation]) -> list[Path]:
    """The files whose text these would ask for, so that the editor can be asked for all at once."""
    paths = []

    async def note(path: Path) -> None:
        paths.append(path)

    for invocation in invocations:
        with contextlib.suppress(ToolError, FileError):
            await invocation.foresee(note)
    return paths


async def _without(change: Proposal, present: str | None) -> str | None:
    """The present text as it would be had the change not been made."""
    if present == change.after or present is None or change.before is None or change.after is None:
        return change.before
    undone = await run_by_size(len(present), partial(merge, change.after, present, change.before))
    return undone if isinstance(undone, str) else present
