"""Showing a command the editor's unsaved text: a private copy of each buffer is mounted over its file."""

import shutil
import stat
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import anyio
import anyio.to_thread

from acp_server.base.threads import in_thread
from acp_server.base.values import value_type
from acp_server.config.paths import real_path
from acp_server.features.shell.sandboxing.sandbox import Sandbox
from acp_server.features.shell.unsaved.shown import Shown, last_shown, notice_discards, outwait
from acp_server.workspace import disk, encoding
from acp_server.workspace.disk import DiskFile
from acp_server.workspace.sources import Snapshot
from acp_server.workspace.workspace import Workspace


@value_type
class Rewrite:
    """A command changed its copy of a file."""

    path: Path
    before: str
    after: str


@value_type
class _Copy:
    file: Path
    text: str
    data: bytes
    mode: int
    beneath: disk.Stamp | None  # of the file that it covers
    shown: Shown


@dataclass
class Overlay:
    """The copies for one command."""

    copies: dict[Path, _Copy] = field(default_factory=dict)

    @property
    def mounts(self) -> dict[Path, Path]:
        return {path: copy.file for path, copy in self.copies.items()}

    def misses(self, unsaved: Mapping[Path, Snapshot]) -> set[Path]:
        """One copy serves every name of a file, unless the editor holds other text under one of them."""
        shown = {real_path(path): copy.text for path, copy in self.copies.items()}
        others = unsaved.keys() - self.copies.keys()
        return {path for path in others if shown.get(real_path(path)) != unsaved[path].text}

    def outcome(self, workspace: Workspace) -> tuple[list[Rewrite], list[str]]:
        """Once the command is over: its changes to the copies, and what else the model should know. Blocks."""
        rewrites, notes = [], []
        for path, copy in self.copies.items():
            name, now = workspace.display(path), disk.stamp(path)
            try:
                with open(copy.file, "rb") as file:
                    data = file.read(max(disk.MAX_TEXT_BYTES, len(copy.data)) + 1)
                mode = copy.file.stat().st_mode
            except OSError as error:
                notes.append(f"Any change of the command's to {name} was not kept: {error.strerror}.")
                continue
            if now is None:
                lost = "" if data == copy.data else " The command's change to it was not kept."
                notes.append(f"{name} was moved or deleted while the command ran.{lost}")
                continue
            if copy.beneath and now.inode != copy.beneath.inode:
                notes.append(f"{name} was replaced on disk while the command ran, which may have seen either text.")
            if mode != copy.mode:
                notes.append(f"The new mode of {name} was not kept, as it has unsaved text. Ask the user to save it.")
            if data == copy.data:
                continue
            after = as_buffer(data, copy.text) if len(data) <= disk.MAX_TEXT_BYTES else None
            if after is None:
                notes.append(f"The command's change to {name} was not kept: an editor cannot hold the result as text.")
            elif after != copy.text:
                rewrites.append(Rewrite(path, copy.text, after))
        return rewrites, notes


class Overlays:
    """A session's overlays."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        #: The lines that a copy got in the way of. The next time, files are saved for them.
        self.obstructed: set[str] = set()

    @asynccontextmanager
    async def of(self, unsaved: Mapping[Path, Snapshot]) -> AsyncIterator[Overlay]:
        """A file that cannot be overlaid is left out."""
        overlay, folder = Overlay(), None
        try:
            covered: set[Path] = set()  # a file with several names is overlaid once
            for path, snapshot in unsaved.items():
                if (real := real_path(path)) in covered:
                    continue
                with suppress(OSError):
                    folder = folder or Path(tempfile.mkdtemp(dir=self._sandbox.folder("unsaved")))
                    await self._add(overlay, path, snapshot, folder / str(len(overlay.copies)))
                if path in overlay.copies:
                    covered.add(real)
            yield overlay
        finally:
            for copy in overlay.copies.values():
                with suppress(OSError):
                    replace(copy.shown, until=time.time()).record()
            if folder:
                shutil.rmtree(folder, ignore_errors=True)

    async def notice_discards(
        self, workspace: Workspace, builds_from_disk: Callable[[Path], bool] = lambda path: False
    ) -> None:
        await notice_discards(workspace, self._sandbox.in_workspace, builds_from_disk)

    async def _add(self, overlay: Overlay, path: Path, snapshot: Snapshot, file: Path) -> None:
        text, saved, real = snapshot.text, snapshot.saved, real_path(path)
        if text is None or saved is None or not self._sandbox.in_workspace(real):
            return
        data = await in_thread(as_saved, text, saved, snapshot.buffer or "")
        if data is None:
            return
        shown = await anyio.to_thread.run_sync(Shown.now, real, data)
        if (last := last_shown(real)) and last.digest != shown.digest:
            await outwait(last.at, same_size=last.size == len(data))
        await outwait(saved.stamp.modified_ns / 1e9, same_size=saved.stamp.size == len(data))
        await anyio.to_thread.run_sync(file.write_bytes, data)
        file.chmod(stat.S_IMODE(real.stat().st_mode))
        shown = replace(shown, at=time.time())
        shown.record()
        overlay.copies[path] = _Copy(file, text, data, file.stat().st_mode, disk.stamp(path), shown)


def as_saved(text: str, saved: DiskFile | None, buffer: str) -> bytes | None:
    """The text in the file's encoding, BOM and line ends. None for a legacy encoding, which only the editor knows."""
    if saved and encoding.surrogates(saved.text):
        read_as = encoding.as_the_editor_reads(saved.text, text)
        stored = dict(zip(read_as.split("\n"), saved.text.split("\n"), strict=True))
        lines = text.split("\n")
        if not all(line.isascii() or line in stored for line in lines):
            return None
        text = "\n".join(stored.get(line, line) for line in lines)
    try:
        raw = encoding.restyle(text, saved.raw if saved else buffer)
        return raw.encode(saved.codec if saved else "utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return None


def as_buffer(data: bytes, before: str) -> str | None:
    """The text of a copy that held `before`. None if it is no longer text that an editor could be sent."""
    if (decoded := encoding.decode(data)) is None:
        return None
    text = encoding.as_the_editor_reads(encoding.normalise(decoded[0]), before)
    return None if encoding.surrogates(text) else text
