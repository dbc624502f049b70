"""Asks for a file's buffer: the ACP client first, and then the companion."""

from contextlib import suppress
from pathlib import Path

from acp_server.values import value_type
from acp_server.workspace import encoding
from acp_server.workspace.ports import Companion, EditorError, EditorFiles


@value_type
class Held:
    raw: str
    by_client: bool  # it came over ACP
    clean: bool = False  # for certain; only a companion knows
    version: int | None = None  # where a write is the companion's job


async def fetch(
    path: Path, on_disk: str | None, editor: EditorFiles | None, companion: Companion | None
) -> Held | None:
    """None if no source has a buffer for it. Raises `EditorError`."""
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
    if companion and (raw != on_disk or not editor.can_write):
        with suppress(EditorError):
            if (same := await _from_companion(path, companion)) and same.raw == encoding.normalise(raw):
                return Held(raw, True, same.clean, None if editor.can_write else same.version)
    return Held(raw, by_client=True)


async def _from_companion(path: Path, companion: Companion) -> Held | None:
    buffer = await companion.read(path)
    if buffer is None:
        return None
    return Held(buffer.text, False, not buffer.dirty, buffer.version if companion.can_write else None)
