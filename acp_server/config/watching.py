"""One thread for the whole process that notices when a watched file changes on disk.

It only counts: whoever finds that the count has moved compares stamps, so a spurious event is harmless.
"""

import atexit
import logging
import os
import threading
from collections.abc import Callable
from pathlib import Path

MAX_WATCHED_FOLDERS = 512
STEP_MS = 50
QUIET_MS = 250

logger = logging.getLogger(__name__)


class Watcher:
    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._files: dict[object, set[str]] = {}  # by owner
        self._listeners: dict[object, Callable[[], object]] = {}
        self._folders: set[str] = set()
        self._restart = threading.Event()
        self._thread: threading.Thread | None = None
        self._events = 0
        self._blind = False
        atexit.register(self._stop)

    def events(self) -> int | None:
        """A count that moves after a watched file changes, or None if changes may go unnoticed."""
        return None if self._blind or len(self._folders) > MAX_WATCHED_FOLDERS else self._events

    def subscribe(self, owner: object, listener: Callable[[], object]) -> None:
        """Call the listener, in the watcher's thread, whenever the count moves, until the owner is released."""
        with self._guard:
            self._listeners[owner] = listener

    def watch(self, owner: object, real_path: Path) -> None:
        """The name `*` stands for every entry of a folder."""
        # The folder is watched, since a save by rename would end a watch on the file.
        folder = str(real_path.parent)
        with self._guard:
            self._files.setdefault(owner, set()).add(str(real_path))
            if folder not in self._folders:
                self._folders.add(folder)
                self._restart.set()
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="file-watcher", daemon=True)
                self._thread.start()

    def release(self, owner: object) -> None:
        with self._guard:
            self._listeners.pop(owner, None)
            if self._files.pop(owner, None):
                self._folders = {os.path.dirname(file) for files in self._files.values() for file in files}
                self._restart.set()

    def _run(self) -> None:
        while folders := self._next_folders():
            try:
                self._follow([folder for folder in folders if os.path.isdir(folder)])
            except (OSError, RuntimeError, ValueError) as error:  # such as the system's limit on watches
                logger.info("Cannot watch files, so they are checked before every step: %s", error)
                self._blind = True
                self._restart.wait()

    def _next_folders(self) -> list[str]:
        with self._guard:
            self._restart.clear()
            if not self._folders:
                self._thread = None
            return list(self._folders)[:MAX_WATCHED_FOLDERS]

    def _follow(self, folders: list[str]) -> None:
        import watchfiles

        if not folders:
            raise FileNotFoundError("none of their folders exists")
        batches = watchfiles.watch(
            *folders,
            watch_filter=lambda _, path: self._is_watched(path),
            recursive=False,
            step=STEP_MS,
            debounce=QUIET_MS,
            rust_timeout=QUIET_MS,
            yield_on_timeout=True,
            stop_event=self._restart,
        )
        for number, changes in enumerate(batches):
            if changes or number == 0:  # the first stands for whatever happened before the watch began
                self._events += 1
                self._blind = False
                with self._guard:
                    for listener in self._listeners.values():
                        listener()

    def _is_watched(self, path: str) -> bool:
        any_entry = os.path.join(os.path.dirname(path), "*")
        with self._guard:
            return any(path in files or any_entry in files for files in self._files.values())

    def _stop(self) -> None:
        """End the thread: one that is inside native code when the interpreter ends can abort the process."""
        thread = self._thread
        for owner in list(self._files):
            self.release(owner)
        if thread:
            thread.join(timeout=1)


WATCHER = Watcher()
