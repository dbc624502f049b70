"""Takes the agent's changes back out of one file, under the same lock and by the same write as an edit."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import anyio.to_thread

from acp_server.config.paths import real_path
from acp_server.values import value_type
from acp_server.workspace import disk
from acp_server.workspace.errors import BinaryFileError, FileError, OvertakenError
from acp_server.workspace.ignoring import without_links
from acp_server.workspace.locks import lock_for
from acp_server.workspace.sources import Snapshot
from acp_server.workspace.versions import Saved, Transition, Version, same, without
from acp_server.workspace.workspace import Workspace

MAX_ATTEMPTS = 5  # at a file that will not hold still


@value_type
class Reversal:
    """None is no file."""

    path: Path
    now: Version | None
    target: Version | None
    text_read: str | None  # what the view gave, to tell whether the file has moved on

    @property
    def needed(self) -> bool:
        return not same(self.now, self.target)


async def plan_reversal(workspace: Workspace, path: Path, changes: Sequence[Transition]) -> Reversal:
    """Changes nothing. Raises `FileError` with the reason why the file must stay as it is."""
    if without_links(workspace.root, path) != path:
        raise FileError("Its name now leads through a link to another file.")
    snapshot = None
    try:
        snapshot = await workspace.snapshot(path)
        now = None if snapshot.text is None or _outlived_deletion(snapshot, changes) else Version(snapshot.text)
    except BinaryFileError:
        saved = await disk.read_saved(path, workspace.display(path))
        now = Version(None, saved) if saved else None
    target = await anyio.to_thread.run_sync(partial(without, now, changes), abandon_on_cancel=True)
    reversal = Reversal(path, now, target, snapshot.text if snapshot else None)
    if snapshot and reversal.needed:
        _check(workspace, snapshot, reversal.target)
    return reversal


async def revert(workspace: Workspace, path: Path, changes: Sequence[Transition]) -> Reversal:
    """Plans afresh, so that typing since a preview is kept. Raises `FileError`."""
    for _ in range(MAX_ATTEMPTS):
        reversal = await plan_reversal(workspace, path, changes)
        with suppress(OvertakenError):
            if not reversal.needed or await _carry_out(workspace, reversal):
                return reversal
    raise FileError("It kept changing meanwhile. Try again.")


async def _carry_out(workspace: Workspace, reversal: Reversal) -> bool:
    """False, with nothing written, if the file has changed since the plan."""
    path, now, target = reversal.path, reversal.now, reversal.target
    name = workspace.display(path)
    if now and now.text is None:
        async with lock_for(real_path(path)):
            if await disk.read_saved(path, name) != now.saved:
                return False
            await workspace.swap(path, now.saved, _as_saved(target))
        return True
    async with workspace.writing(path) as snapshot:
        if snapshot.text != reversal.text_read:
            return False
        _check(workspace, snapshot, target)
        if target and target.text is not None and (now or not target.saved):
            await workspace.write(snapshot, target.text)
        else:
            await workspace.swap(path, await disk.read_saved(path, name), _as_saved(target))
    return True


def _outlived_deletion(snapshot: Snapshot, changes: Sequence[Transition]) -> bool:
    """An editor keeps the buffer of a deleted file. After a restart, only the checkpoint tells that from typing."""
    last = changes[-1]
    return snapshot.saved is None and last.after is None and same(last.before, Version(snapshot.text))


def _check(workspace: Workspace, snapshot: Snapshot, target: Version | None) -> None:
    if snapshot.unsaved and (target is None or target.text is None):
        raise FileError("The editor holds unsaved text for it, which only you can discard. Save it and try again.")
    workspace.check_writable(snapshot)


def _as_saved(version: Version | None) -> Saved | None:
    if version is None:
        return None
    return version.saved or Saved((version.text or "").encode(errors="surrogateescape"), 0o644)
