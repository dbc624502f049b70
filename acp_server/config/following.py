"""Calling back when files or folders change, including ones that do not exist yet."""

import asyncio
import functools
import itertools
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import anyio.to_thread

from acp_server.config.watching import WATCHER

MAX_ENTRIES = 2000  # below one watched folder

log = logging.getLogger(__name__)

_Stamps = dict[Path, tuple[int, ...] | None]


@dataclass
class _Watch:
    paths: Callable[[], Iterable[Path]]
    callback: Callable[[], None]
    stamps: _Stamps


class PathFollower:
    """Follows some paths. Their stamps decide what has changed, and the watcher only says when to look."""

    def __init__(self) -> None:
        self._watches: list[_Watch] = []
        self._wake = asyncio.Event()

    def add(self, paths: Callable[[], Iterable[Path]], callback: Callable[[], None]) -> None:
        self._watches.append(_Watch(paths, callback, _stamps(paths())))
        self._wake.set()

    def check(self) -> None:
        for watch in self._watches:
            stamps = _stamps(watch.paths())
            if stamps != watch.stamps:
                watch.stamps = stamps
                watch.callback()
                self._wake.set()  # the paths to watch may be others now

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        targets: set[Path] = set()
        try:
            while True:
                await self._wake.wait()
                self._wake.clear()
                try:
                    await self._check_if_stale()
                except Exception:  # the session goes on with what it had
                    log.exception("Reloading failed")
                known = {path for watch in self._watches for path in watch.stamps}
                if (wanted := await anyio.to_thread.run_sync(_targets, known, abandon_on_cancel=True)) != targets:
                    targets = wanted
                    WATCHER.release(self)
                    WATCHER.subscribe(self, lambda: loop.call_soon_threadsafe(self._wake.set))
                    for target in targets:
                        WATCHER.watch(self, target)
        finally:
            WATCHER.release(self)

    async def _check_if_stale(self) -> None:
        """Most wakings are about other files, and a thread finds that out."""
        known = [(list(watch.paths()), watch.stamps) for watch in self._watches]

        def is_stale() -> bool:
            return any(_stamps(paths) != stamps for paths, stamps in known)

        if await anyio.to_thread.run_sync(is_stale, abandon_on_cancel=True):
            self.check()


def _targets(paths: Iterable[Path]) -> set[Path]:
    """What to watch in order to hear of a change to any of the paths."""
    is_folder = functools.cache(os.path.isdir)
    targets = set()
    for real in set(map(os.path.realpath, paths)):
        if is_folder(real):
            targets.add(os.path.join(real, "*"))
        # Of a path that is missing, the first missing step is what can be seen to appear.
        step = real
        while (parent := os.path.dirname(step)) != step and not is_folder(parent):
            step = parent
        targets.add(step)
    # One folder that cannot be read would make the whole watch fail.
    return {Path(target) for target in targets if os.access(os.path.dirname(target), os.R_OK)}


def _stamps(paths: Iterable[Path]) -> _Stamps:
    return {entry: _stamp(entry) for path in paths for entry in itertools.islice(_tree(path), MAX_ENTRIES)}


def _tree(path: Path) -> Iterator[Path]:
    yield path
    # A virtual environment is often a folder named .env.
    if path.name != ".env" and os.path.isdir(path):
        for folder, folders, files in os.walk(path, followlinks=True):
            yield from (Path(folder, name) for name in (*files, *folders))


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino
