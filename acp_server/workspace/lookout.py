"""Reads again the seen files that may have changed, with few requests to the editor and none on most steps."""

import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from itertools import compress
from pathlib import Path

from acp_server.config.paths import real_path
from acp_server.config.watching import WATCHER
from acp_server.workspace import disk
from acp_server.workspace.authorship import Author
from acp_server.workspace.many_files import read_each
from acp_server.workspace.ports import Companion, EditorError
from acp_server.workspace.workspace import Workspace

FILES_AT_A_PROMPT = 32  # typing leaves no trace on disk, and ACP cannot list the buffers that hold it
FILES_AT_A_STEP = 3  # Zed, while it follows the agent, jumps to each
_REST_PER_EFFORT = 20  # an editor that is slow to answer is asked less often


class Lookout:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._disk_moment: tuple[int | None, int] | None = None
        self._next_look = time.monotonic() + workspace.pause_seconds / 2
        self._unreadable: dict[Path, disk.Stamp | None] = {}

    async def look(self, seen: Sequence[Path], edited: Collection[Path], *, at_prompt: bool) -> set[Path]:
        """The files that were found as they are now. `seen` ends with the latest. `Authorship` has what they hold."""
        workspace, started = self._workspace, time.monotonic()
        asks = workspace.has_buffers and (at_prompt or started >= self._next_look)
        typed, unchanged = await self._maybe_typed_in(seen, edited, at_prompt) if asks else ([], [])
        wanted = {workspace.under_root(path): path for path in [*self._changed_on_disk(seen, at_prompt), *typed]}
        found = await workspace.reader.snapshots(wanted)
        self._unreadable |= {path: disk.stamp(path) for name, path in wanted.items() if name not in found}
        if asks and (pause := workspace.pause_seconds):
            now = time.monotonic()
            self._next_look = now + max(pause / 2, 0 if at_prompt else (now - started) * _REST_PER_EFFORT)
        return {*unchanged, *(wanted[name] for name in found)}

    def _changed_on_disk(self, seen: Sequence[Path], at_prompt: bool) -> list[Path]:
        workspace, events = self._workspace, WATCHER.events()
        changes = workspace.disk_changes + workspace.authorship.programs_run
        earlier, self._disk_moment = (
            self._disk_moment,
            (events, changes),
        )
        if not at_prompt and events is not None and earlier == self._disk_moment:
            return []
        if at_prompt:
            self._unreadable.clear()
        last, versions = workspace.authorship.stamp, workspace.authorship.versions
        gone = [path for path in seen if at_prompt and not versions(path) and not disk.stamp(path)]  # before a load
        changed = [
            path for path in seen if disk.stamp(path) not in (last(path), self._unreadable.get(path, last(path)))
        ]
        return [*gone, *changed, *(filter(workspace.authorship.is_in_doubt, seen) if at_prompt else ())]

    async def _maybe_typed_in(
        self, seen: Sequence[Path], edited: Collection[Path], at_prompt: bool
    ) -> tuple[list[Path], list[Path]]:
        """Those to read, and those that a companion says are as we last found them."""
        editor, companion = self._workspace.editor, self._workspace.companion
        if not (companion and companion.can_read):
            return self._likeliest(seen, edited, FILES_AT_A_PROMPT if at_prompt else FILES_AT_A_STEP), []
        dirty, is_unsaved = set(map(real_path, await companion.dirty())), self._workspace.authorship.is_unsaved
        listed = [path for path in seen if path in dirty or is_unsaved(path)]
        unchanged = list(compress(listed, await read_each(partial(self._is_unchanged, companion), listed)))
        typed = [path for path in listed if path not in unchanged]
        if at_prompt and editor and editor.can_read and not companion.is_the_client:
            # A bridge hears only of the languages that it is set up for, and another editor's of none of these buffers.
            typed += self._likeliest(
                seen, edited, FILES_AT_A_STEP if companion.copies_the_client else FILES_AT_A_PROMPT
            )
        return typed, unchanged

    async def _is_unchanged(self, companion: Companion, path: Path) -> bool:
        versions = self._workspace.authorship.versions(path)
        with suppress(EditorError):
            buffer = await companion.read(self._workspace.under_root(path))
            return bool(buffer and buffer.dirty and versions and buffer.text == versions[-1].text)
        return False

    def _likeliest(self, seen: Sequence[Path], edited: Collection[Path], count: int) -> list[Path]:
        """Where the user typed last, then what the model edited, then what it saw last. In the order of `seen`."""
        authorship = self._workspace.authorship

        def likelihood(path: Path) -> tuple[bool, bool]:
            by_user = any(version.author is Author.USER for version in authorship.versions(path)[-2:])
            return path == seen[-1] or by_user, authorship.is_unsaved(path) or path in edited

        chosen = set(sorted(seen, key=likelihood)[-count:])
        return [path for path in seen if path in chosen]
