"""Reads one file from the editor and the disk together, and writes it to exactly one of them.

The caller holds the file's lock.
"""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import anyio

from acp_server.base.threads import run_by_size
from acp_server.base.values import value_type
from acp_server.workspace import disk, encoding
from acp_server.workspace.buffers import HeldBuffer, fetch
from acp_server.workspace.disk import DiskFile, Stamp
from acp_server.workspace.disk_history import DiskHistory
from acp_server.workspace.errors import FileError, OvertakenError, UnreadBufferError
from acp_server.workspace.many_files import Distance
from acp_server.workspace.ports import Companion, EditorError, EditorFiles
from acp_server.workspace.staleness import BufferState, LastLook, reconcile

RELOAD_SECONDS = 0.3  # Zed takes about 0.1 to follow the disk
RELOAD_POLL_SECONDS = 0.02
MAX_HISTORIES = 1000

_SAVED = (BufferState.CLEAN, BufferState.STALE, BufferState.MISSING, BufferState.DRAFTED)


@value_type
class Snapshot:
    path: Path  # the name under which the editor holds the text
    name: str  # for messages
    state: BufferState
    text: str | None
    saved: DiskFile | None
    buffer: str | None = None  # exactly as the editor gave it; None if the text is the disk's alone
    refusal: str = ""  # why it must not be written
    by_companion: bool = False  # the buffer did not come from the ACP client
    version: int | None = None  # of the buffer, where a write is the companion's job
    changed_by_us: bool = False  # the version on disk is the work of a command or a rewind
    typed: bool = False  # it is unsaved, and not only by the agent's own edits

    @property
    def unsaved(self) -> bool:
        return self.state not in _SAVED

    @property
    def is_drafted(self) -> bool:
        return self.state is BufferState.DRAFTED

    @property
    def is_deleted(self) -> bool:
        """The file has gone from the disk, and only its buffer is left."""
        return self.state is BufferState.ORPHANED

    @property
    def on_screen(self) -> str | None:
        """`text`, less what we did on disk and the editor has not loaded."""
        is_behind = self.state in (BufferState.STALE, BufferState.MERGED) and self.buffer is not None
        return encoding.normalise(self.buffer or "") if is_behind else self.text


class FileSources:
    def __init__(
        self,
        root: Path,
        editor: EditorFiles | None,
        companion: Companion | None,
        reload_seconds: float,
        distance: Distance,
    ) -> None:
        self.editor, self.companion, self._distance = editor, companion, distance
        self.unsaved: dict[Path, None] = {}  # as of each file's last read; an ordered set
        self.held_back: set[Path] = set()  # written to a buffer that the editor did not save, and so may never reload
        self.history = DiskHistory()
        self._root = root
        self._reload_seconds = reload_seconds
        self._last_looks: dict[Path, LastLook] = {}
        self._recalled: dict[Path, str] = {}  # until the first look

    @property
    def has_buffers(self) -> bool:
        return any(source and source.can_read for source in (self.editor, self.companion))

    async def load(self, path: Path, name: str, *, patient: bool = False) -> Snapshot:
        """Read the file.

        An editor gets a moment to load a change on disk, unless that change is ours and the caller is not `patient`.

        A write must be: a reload between its read and itself would have Zed apply the disk's change a second time.
        """
        deadline = time.monotonic() + self._reload_seconds
        while True:
            snapshot, past = await self._look(path, name)
            stamp = snapshot.saved.stamp if snapshot.saved else None
            if past is None or time.monotonic() >= deadline:
                break
            if disk.stamp(path) != stamp:
                continue  # the disk changed while the editor was answering
            earlier = self._last_looks.get(path)
            has_no_typing = earlier is None or (earlier.saved or "") == snapshot.on_screen
            may_reload = patient if snapshot.state is BufferState.STALE else snapshot.unsaved and has_no_typing
            if not (may_reload and stamp and time.time() - stamp.changed_at < self._reload_seconds):
                break
            await anyio.sleep(RELOAD_POLL_SECONDS)
        self._remember(snapshot, past, stamp)
        return snapshot

    def recall(self, path: Path, digest: str) -> None:
        """Note that an earlier server knew this file on disk, so its buffer is no new file. The digest may be empty."""
        self._recalled[path] = digest

    @property
    def known(self) -> list[Path]:
        return list(self._last_looks)

    def leave_behind(self, path: Path, digest: str) -> None:
        """Note that the file has gone. While its buffer holds the text with this digest, that is no file either."""
        self._last_looks[path] = replace(self._last_looks.get(path) or LastLook(None), deleted=digest)
        self.unsaved.pop(path, None)

    def left_behind(self, path: Path) -> str | None:
        return past.deleted if (past := self._last_looks.get(path)) else None

    def grew_from(self, path: Path, saved: str | None) -> None:
        """A file has come back under a buffer that outlived it. Where that differs from this text, it is unsaved."""
        self._last_looks[path] = LastLook(saved)

    def check_writable(self, snapshot: Snapshot) -> None:
        if snapshot.refusal:
            raise FileError(f"{snapshot.name} was not changed: {snapshot.refusal}")
        if snapshot.unsaved and snapshot.version is None and not self._writer(snapshot):
            raise FileError(
                f"{snapshot.name} was not changed: it has unsaved changes, and this editor does not let agents write "
                "to its buffers. Ask the user to save it, then try again."
            )

    def check_encodable(self, snapshot: Snapshot, text: str) -> None:
        """Refuse a write to the disk that would lose a byte that is not UTF-8, or leave the file in two encodings."""
        if snapshot.saved and not self._goes_to_buffer(snapshot):
            self._check_bytes(snapshot, text, snapshot.saved.text)

    def _check_bytes(self, snapshot: Snapshot, text: str, saved: str) -> None:
        if not encoding.surrogates(saved):
            return
        if text.count(encoding.REPLACEMENT) > saved.count(encoding.REPLACEMENT):
            raise FileError(
                f"{snapshot.name} was not changed: {encoding.REPLACEMENT} stands for a byte that is not UTF-8, which "
                f"this edit would lose. Use replace, with no {encoding.REPLACEMENT} in either string."
            )
        if encoding.adds_characters(text, saved):
            raise FileError(
                f"{snapshot.name} was not changed: it is not UTF-8, so new text in it can only be ASCII. Leave its "
                "other characters where they are, or ask the user for its encoding and convert it with iconv."
            )

    async def store(self, snapshot: Snapshot, text: str, style: str = "") -> None:
        """Replace what `snapshot`, just loaded, holds. A new file gets the BOM and line ends of `style`."""
        self.check_writable(snapshot)
        path, saved, editor = snapshot.path, snapshot.saved, self._writer(snapshot)
        to_buffer = self._goes_to_buffer(snapshot)
        if snapshot.text is not None:
            style = (snapshot.buffer or "") if to_buffer else (saved.raw if saved else "")
        raw = await run_by_size(
            len(text), lambda: encoding.restyle(encoding.without_new_surrogates(text, style), style)
        )
        if not to_buffer:
            await disk.write_text(path, snapshot.name, raw, saved)
            if snapshot.buffer is not None:
                self.history.claim(path)
            return
        try:
            await (editor.write(path, raw) if editor else self._edit_version(snapshot, encoding.normalise(raw)))
        except EditorError as error:
            raise FileError(
                f"The editor could not write {snapshot.name}: {error}. Read the file to see what it holds now."
            ) from error
        if disk.stamp(path) == (saved.stamp if saved else None):
            self.held_back.add(path)
        if saved is None and disk.stamp(path) is None:  # or commands could neither see the file nor move it
            await disk.write_text(path, snapshot.name, raw, None)
        # The buffer now includes whatever we had put on disk.
        on_disk = encoding.as_the_editor_reads(saved.text, text) if saved else text
        untyped, overruled = None if snapshot.typed else hash(text), snapshot.state is BufferState.OVERRULED
        self._last_looks[path] = LastLook(on_disk, hash(text), untyped=untyped, overruled=overruled)
        self.history.disown(path)
        self.unsaved[path] = None

    async def save(self, snapshot: Snapshot) -> None:
        """Put the unsaved text of `snapshot`, just loaded, on disk. Raises `FileError`, or `OvertakenError`."""
        path, text = snapshot.path, snapshot.text
        assert text is not None
        if snapshot.refusal:
            raise FileError(f"{snapshot.name} was not saved: {snapshot.refusal}")
        before = disk.stamp(path)
        try:
            if snapshot.state is BufferState.MERGED:
                await self.store(snapshot, text)
            elif not await self._saved_by_companion(snapshot) and (editor := self._writer(snapshot)):
                await editor.write(path, snapshot.buffer or "")  # which most editors save
        except EditorError as error:
            raise FileError(f"The editor could not save {snapshot.name}: {error}.") from error
        if disk.stamp(path) == before:
            self._check_bytes(snapshot, text, snapshot.saved.text if snapshot.saved else "")
            raw = encoding.restyle(text, snapshot.saved.raw if snapshot.saved else snapshot.buffer or "")
            await disk.write_text(path, snapshot.name, raw, snapshot.saved)

    async def _saved_by_companion(self, snapshot: Snapshot) -> bool:
        companion = self.companion
        if not (companion and companion.can_save and (held := await companion.read(snapshot.path))):
            return False
        if held.text == encoding.normalise(snapshot.buffer or ""):
            if await companion.save(snapshot.path, held.version):
                return True
        elif companion.copies_the_client or not (held.dirty or snapshot.by_companion):
            return False  # the text did not come from this buffer
        raise OvertakenError(f"{snapshot.name} was not saved: the user keeps typing in it.")

    async def _edit_version(self, snapshot: Snapshot, text: str) -> None:
        assert self.companion is not None
        assert snapshot.version is not None
        if not await self.companion.write(snapshot.path, snapshot.version, text):
            raise OvertakenError(f"{snapshot.name} was not changed: the user keeps typing in it. Try again.")

    async def _look(self, path: Path, name: str) -> tuple[Snapshot, LastLook | None]:
        saved = await disk.read_text(path, name)
        stamp = saved.stamp if saved else None
        state, text = (BufferState.CLEAN, saved.text) if saved else (BufferState.MISSING, None)
        from_disk = Snapshot(path, name, state, text, saved, changed_by_us=self.history.is_ours(path, stamp))
        try:
            with self._distance.timing():
                held = await fetch(path, from_disk.text, self.editor, self.companion) if self.has_buffers else None
        except EditorError as error:
            if saved and (saved.codec != "utf-8" or encoding.surrogates(saved.text)):
                refusal = f"it is not UTF-8, and the editor cannot open it ({error}). Ask the user to convert it."
                return replace(from_disk, refusal=refusal), None
            raise UnreadBufferError(
                f"The editor could not read {name}: {error}. It may hold unsaved text, so it was left alone. "
                "Try again, or ask the user to check the file."
            ) from error
        if held is None:
            return from_disk, None
        if len(held.raw) > disk.MAX_TEXT_BYTES:
            raise disk.too_large(name, disk.MAX_TEXT_BYTES)
        past = self._last_looks.get(path) or (None if saved else LastLook(None, deleted=self._recalled.get(path)))
        compare = partial(_compare, from_disk, held, past, self.history.is_from_a_commands_time(stamp))
        return await run_by_size(len(held.raw), compare)

    def _remember(self, snapshot: Snapshot, past: LastLook | None, stamp: Stamp | None) -> None:
        path = snapshot.path
        self.history.saw(path, stamp, is_ours=snapshot.changed_by_us)
        self._recalled.pop(path, None)
        self._last_looks.pop(path, None)
        if past:
            self._last_looks[path] = past
        if snapshot.unsaved:
            self.unsaved[path] = None
        else:
            self.unsaved.pop(path, None)
        if len(self.history.looked_at) > MAX_HISTORIES:
            oldest = next((old for old in self.history.looked_at if old not in self.unsaved), path)
            self.history.forget(oldest)
            self._last_looks.pop(oldest, None)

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
    from_disk: Snapshot, held: HeldBuffer, past: LastLook | None, by_command: bool
) -> tuple[Snapshot, LastLook | None]:
    buffer, on_disk = encoding.normalise(held.raw), from_disk.text
    if on_disk is not None and on_disk != buffer:
        on_disk = encoding.as_the_editor_reads(on_disk, buffer)
        garbled = on_disk == buffer and encoding.REPLACEMENT in buffer
        if garbled or encoding.looks_binary(buffer):  # the editor misreads the encoding, and would save the damage
            return from_disk, None
    if held.clean:  # nothing in it is the user's, so where the disk differs, the disk is newer
        past = LastLook(buffer)
    # With no past to go by, a difference is typing, though a command of ours may be why.
    past = past or LastLook(on_disk, overruled=by_command)
    verdict = reconcile(past, buffer, on_disk, disk_is_ours=held.clean or from_disk.changed_by_us)
    refusal = ""
    if verdict.state is BufferState.CONFLICT:
        refusal = (
            "a command changed it on disk in the same lines as the editor's unsaved text, and a write would lose one "
            "of the two. Ask the user to save or reload it, then read it again."
        )
    elif verdict.text and verdict.text != buffer and encoding.surrogates(verdict.text) - encoding.surrogates(buffer):
        refusal = "it is not UTF-8, and the editor has not loaded its latest version. Ask the user to reload it."
    elif encoding.REPLACEMENT in buffer and encoding.surrogates(from_disk.text or ""):
        refusal = (
            "it is not UTF-8, and the editor's unsaved text has lost bytes of it, as would the file if that were "
            "saved. Ask the user to reopen it in its own encoding."
        )
    # An edit would turn a buffer that is merely behind the disk into one that is in conflict with it.
    version = None if verdict.state in (BufferState.STALE, BufferState.MISSING) else held.version
    seen = replace(from_disk, state=verdict.state, text=verdict.text, buffer=held.raw, refusal=refusal)
    typed = seen.unsaved and verdict.past.untyped != hash(buffer)
    return replace(seen, by_companion=not held.by_client, version=version, typed=typed), verdict.past
