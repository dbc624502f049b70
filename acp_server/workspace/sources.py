"""Reads one file from the editor and the disk together, and writes it to exactly one of them.

The caller holds the file's lock.
"""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import anyio

from acp_server.values import value_type
from acp_server.workspace import disk, encoding
from acp_server.workspace.buffers import Held, fetch
from acp_server.workspace.disk import DiskFile
from acp_server.workspace.effort import sized
from acp_server.workspace.errors import FileError, OvertakenError
from acp_server.workspace.ports import Companion, EditorError, EditorFiles
from acp_server.workspace.staleness import History, State, Verdict, first_sight, reconcile

RELOAD_SECONDS = 0.3  # Zed takes about 0.1 to follow the disk
RELOAD_POLL_SECONDS = 0.02
MAX_HISTORIES = 1000
REMEMBERED_COMMANDS = 64

_SAVED = (State.CLEAN, State.STALE, State.MISSING)


@value_type
class Snapshot:
    path: Path  # the name under which the editor holds the text
    name: str  # for messages
    state: State
    text: str | None
    saved: DiskFile | None
    buffer: str | None = None  # exactly as the editor gave it; None if the text is the disk's alone
    refusal: str = ""  # why it must not be written
    by_companion: bool = False  # the buffer did not come from the ACP client
    version: int | None = None  # of the buffer, where a write is the companion's job

    @property
    def unsaved(self) -> bool:
        return self.state not in _SAVED


class Sources:
    def __init__(self, root: Path, editor: EditorFiles | None, reload_seconds: float) -> None:
        self.editor = editor
        self.companion: Companion | None = None
        self.unsaved: dict[Path, None] = {}  # as of each file's last read; an ordered set
        self._root = root
        self._reload_seconds = reload_seconds
        self._histories: dict[Path, History] = {}
        self._running_commands = 0
        self._command_times: deque[tuple[float, float]] = deque(maxlen=REMEMBERED_COMMANDS)

    @property
    def has_buffers(self) -> bool:
        return any(source and source.can_read for source in (self.editor, self.companion))

    async def load(self, path: Path, name: str, *, to_write: bool = False) -> Snapshot:
        deadline = time.monotonic() + self._reload_seconds
        while True:
            snapshot, verdict = await self._look(path, name)
            if verdict is None or time.monotonic() >= deadline:
                break
            stamp = snapshot.saved.stamp if snapshot.saved else None
            if disk.stamp(path) != stamp:
                continue  # the disk changed while the editor was answering
            # Reading can trust the disk at once. But a reload between our read and our write would have Zed apply the
            # disk's change a second time.
            worth_waiting = verdict.may_reload and (to_write or verdict.state is not State.STALE)
            if not (worth_waiting and stamp and time.time() - stamp.changed_at < self._reload_seconds):
                break
            await anyio.sleep(RELOAD_POLL_SECONDS)
        if verdict:
            self._remember(path, verdict.history)
        if snapshot.unsaved:
            self.unsaved[path] = None
        else:
            self.unsaved.pop(path, None)
        return snapshot

    def check_writable(self, snapshot: Snapshot) -> None:
        if snapshot.refusal:
            raise FileError(f"{snapshot.name} was not changed: {snapshot.refusal}")
        if snapshot.unsaved and snapshot.version is None and not self._writer(snapshot):
            raise FileError(
                f"{snapshot.name} was not changed: it has unsaved changes, and this editor does not let agents write "
                "to its buffers. Ask the user to save it, then try again."
            )

    def check_encodable(self, snapshot: Snapshot, text: str) -> None:
        """Only an editor knows which legacy encoding a file is in. Our UTF-8 would leave it in two."""
        saved = snapshot.saved.text if snapshot.saved and not self._goes_to_buffer(snapshot) else ""
        if encoding.is_legacy(saved) and encoding.adds_characters(text, saved):
            raise FileError(
                f"{snapshot.name} was not changed: it is not UTF-8, so new text in it can only be ASCII. Leave its "
                "other characters where they are, or ask the user for its encoding and convert it with iconv."
            )
        if encoding.surrogates(saved) and text.count(encoding.REPLACEMENT) > saved.count(encoding.REPLACEMENT):
            raise FileError(
                f"{snapshot.name} was not changed: {encoding.REPLACEMENT} stands for a byte that is not UTF-8, which "
                "this edit would lose. Leave the word that holds it as it is, or write the character that is meant."
            )

    async def store(self, snapshot: Snapshot, text: str, style: str = "") -> None:
        """Replace what `snapshot`, just loaded, holds. A new file gets the BOM and line ends of `style`."""
        self.check_writable(snapshot)
        path, saved, editor = snapshot.path, snapshot.saved, self._writer(snapshot)
        to_buffer = self._goes_to_buffer(snapshot)
        if snapshot.text is not None:
            style = (snapshot.buffer or "") if to_buffer else (saved.raw if saved else "")
        raw = await sized(len(text), lambda: encoding.restyle(encoding.without_new_surrogates(text, style), style))
        if not to_buffer:
            await disk.write_text(path, snapshot.name, raw, saved.codec if saved else "utf-8")
            self.changed_by_us(path)
            return
        try:
            await (editor.write(path, raw) if editor else self._edit_version(snapshot, encoding.normalise(raw)))
        except EditorError as error:
            raise FileError(
                f"The editor could not write {snapshot.name}: {error}. Read the file to see what it holds now."
            ) from error
        # The buffer now includes whatever the disk had.
        self._remember(
            path, History(encoding.as_the_editor_reads(saved.text, text) if saved else None).with_buffer(text)
        )
        self.unsaved[path] = None

    def changed_by_us(self, path: Path) -> None:
        if path in self._histories:
            self._histories[path] = replace(self._histories[path], ours=True)

    @contextmanager
    def command(self) -> Iterator[None]:
        """Whatever changes on disk inside this block counts as our doing."""
        stamps = {path: disk.stamp(path) for path in self._histories}
        started = time.time()
        self._running_commands += 1
        try:
            yield
        finally:
            self._running_commands -= 1
            self._command_times.append((started, time.time()))
            for path in self._histories:
                if path not in stamps or disk.stamp(path) != stamps[path]:
                    self.changed_by_us(path)

    async def _edit_version(self, snapshot: Snapshot, text: str) -> None:
        assert self.companion is not None
        assert snapshot.version is not None
        if not await self.companion.write(snapshot.path, snapshot.version, text):
            raise OvertakenError(f"{snapshot.name} was not changed: the user keeps typing in it. Try again.")

    async def _look(self, path: Path, name: str) -> tuple[Snapshot, Verdict | None]:
        saved = await disk.read_text(path, name)
        from_disk = Snapshot(path, name, State.CLEAN if saved else State.MISSING, saved.text if saved else None, saved)
        if not self.has_buffers:
            self._histories.pop(path, None)  # from a companion that has gone
            return from_disk, None
        try:
            held = await fetch(path, from_disk.text, self.editor, self.companion)
        except EditorError as error:
            if saved and (saved.codec != "utf-8" or encoding.surrogates(saved.text)):
                refusal = f"it is not UTF-8, and the editor cannot open it ({error}). Ask the user to convert it."
                return replace(from_disk, refusal=refusal), None
            raise FileError(
                f"The editor could not read {name}: {error}. It may hold unsaved text, so it was left alone. "
                "Try again, or ask the user to check the file."
            ) from error
        if held is None:
            self._histories.pop(path, None)
            return from_disk, None
        if len(held.raw) > disk.MAX_TEXT_BYTES:
            raise disk.too_large(name, disk.MAX_TEXT_BYTES)
        history = self._histories.get(path)
        if history and self._running_commands:
            history = replace(history, ours=True)
        changed_by_command = saved and any(start <= saved.stamp.changed_at <= end for start, end in self._command_times)
        return await sized(len(held.raw), partial(_compare, from_disk, held, history, bool(changed_by_command)))

    def _remember(self, path: Path, history: History) -> None:
        self._histories.pop(path, None)
        self._histories[path] = history
        if len(self._histories) > MAX_HISTORIES:
            del self._histories[next((old for old in self._histories if old not in self.unsaved), path)]

    def _goes_to_buffer(self, snapshot: Snapshot) -> bool:
        return self._writer(snapshot) is not None or snapshot.version is not None

    def _writer(self, snapshot: Snapshot) -> EditorFiles | None:
        """The editor, if the write is its job. One that cannot be read is never written: that could lose typing."""
        if self.editor is None or not (self.editor.can_read and self.editor.can_write):
            return None
        if snapshot.by_companion:
            return None
        new_in_project = snapshot.saved is None and snapshot.path.is_relative_to(self._root)
        return self.editor if snapshot.buffer is not None or new_in_project else None


def _compare(
    from_disk: Snapshot, held: Held, history: History | None, suspicious: bool
) -> tuple[Snapshot, Verdict | None]:
    buffer, on_disk = encoding.normalise(held.raw), from_disk.text
    if on_disk is not None and on_disk != buffer:
        on_disk = encoding.as_the_editor_reads(on_disk, buffer)
        garbled = on_disk == buffer and encoding.REPLACEMENT in buffer
        if garbled or encoding.looks_binary(buffer):  # the editor misreads the encoding, and would save the damage
            return from_disk, None
    if held.clean:  # nothing in it is the user's, so where the disk differs, the disk is newer
        history = History(buffer, ours=True)
    verdict = reconcile(history, buffer, on_disk) if history else first_sight(buffer, on_disk, suspicious=suspicious)
    refusal = ""
    if verdict.state is State.CONFLICT:
        refusal = (
            "a command changed it on disk in the same lines as the editor's unsaved text, and a write would lose one "
            "of the two. Ask the user to save or reload it, then read it again."
        )
    elif verdict.text and verdict.text != buffer and encoding.surrogates(verdict.text) - encoding.surrogates(buffer):
        refusal = "it is not UTF-8, and the editor has not loaded its latest version. Ask the user to reload it."
    # An edit would turn a buffer that is merely behind the disk into one that is in conflict with it.
    version = None if verdict.state in (State.STALE, State.MISSING) else held.version
    seen = replace(from_disk, state=verdict.state, text=verdict.text, buffer=held.raw, refusal=refusal)
    return replace(seen, by_companion=not held.by_client, version=version), verdict
