"""Asks the ACP client and the companion for a file's buffer. Where they disagree, the companion's dirty one wins."""

from contextlib import suppress
from pathlib import Path

from acp_server.base.values import value_type
from acp_server.workspace import encoding
from acp_server.workspace.ports import Buffer, Companion, EditorError, EditorFiles

#: Clients that offer files, but read the disk and write over the buffer. Nothing in their answers gives that away, so
#: they are known by name, and their files go unused.
READS_ONLY_THE_DISK = frozenset({"CodeCompanion.nvim"})


@value_type
class HeldBuffer:
    """A buffer's text, as the client or the companion gave it."""

    raw: str
    by_client: bool  # it came over ACP
    clean: bool = False  # for certain; only a companion knows
    version: int | None = None  # where a write is the companion's job


async def fetch(
    path: Path, on_disk: str | None, editor: EditorFiles | None, companion: Companion | None
) -> HeldBuffer | None:
    """The file's buffer, or None if no source has one. Raises `EditorError`."""
    editor = editor if editor and editor.can_read else None
    companion = companion if companion and companion.can_read else None
    # Only a versioned edit closes the gap between read and write, so it wins where the two sources are one editor.
    if editor and companion and companion.is_the_client and companion.can_write:
        if held := await _from_companion(path, companion):
            return held
        companion = None
    raw = await editor.read(path) if editor else None
    if editor is None or raw is None:
        return await _from_companion(path, companion) if companion else None
    if companion and (raw != on_disk or not editor.can_write or not companion.copies_the_client):
        with suppress(EditorError):
            if buffer := await companion.read(path):
                text, theirs = encoding.normalise(raw), _held(buffer, companion)
                if buffer.text == text:
                    return HeldBuffer(raw, True, theirs.clean, None if editor.can_write else theirs.version)
                # A write through a client that does not see the typing, or the last newline, would lose it.
                if not companion.copies_the_client and (buffer.dirty or buffer.text == text + "\n"):
                    return theirs
    return HeldBuffer(with_last_newline(raw, on_disk) if editor.may_trim else raw, by_client=True)


def with_last_newline(raw: str, on_disk: str | None) -> str:
    """The text of a client that may have left it out. Such an editor keeps the last newline that the file had."""
    text = encoding.normalise(raw)
    is_trimmed = on_disk == text + "\n" or (text and on_disk and on_disk.endswith("\n") and not text.endswith("\n"))
    return raw + ("\r\n" if "\r\n" in raw else "\n") if is_trimmed else raw


async def _from_companion(path: Path, companion: Companion) -> HeldBuffer | None:
    buffer = await companion.read(path)
    return _held(buffer, companion) if buffer else None


def _held(buffer: Buffer, companion: Companion) -> HeldBuffer:
    return HeldBuffer(buffer.text, False, not buffer.dirty, buffer.version if companion.can_write else None)
