"""Tells what the user saved during a command from what the command wrote.

The disk does not say who wrote a file. But a file whose buffer held typing, and which now agrees with it, was saved.
"""

import time
from collections.abc import Iterable
from pathlib import Path

import anyio

from acp_server.workspace.ignoring import without_links
from acp_server.workspace.staleness import State
from acp_server.workspace.workspace import Workspace

POLL_SECONDS = 0.25
_REST_PER_EFFORT = 20  # an editor that is slow to answer is asked less often

#: An editor does not reload a buffer that holds typing, so after a command's write the two differ in one of these ways.
_WRITTEN_UNDER_TYPING = (State.MERGED, State.CONFLICT, State.ORPHANED, State.MISSING)


class Saves:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._watching = anyio.CancelScope()
        self.typed_in: set[Path] = set()

    async def watch(self) -> None:
        """Until `stop`."""
        rest = POLL_SECONDS
        with self._watching:
            while True:
                await anyio.sleep(rest)
                started = time.monotonic()
                self.typed_in.update(await self._workspace.being_typed_in())
                rest = max(POLL_SECONDS, (time.monotonic() - started) * _REST_PER_EFFORT)

    def stop(self) -> None:
        self._watching.cancel()

    async def among(self, changed: Iterable[Path]) -> set[Path]:
        """Those of these files that the user saved."""
        changed = set(changed)
        names = {path: without_links(self._workspace.root, path) for path in self.typed_in}
        found = await self._workspace.snapshots(path for path, name in names.items() if name in changed)
        return {names[path] for path, snapshot in found.items() if snapshot.state not in _WRITTEN_UNDER_TYPING}
