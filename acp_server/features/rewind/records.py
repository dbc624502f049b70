"""Between a file's versions and the compact form in which the log keeps them. Pure."""

import base64
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from acp_server.conversations.checkpoints import FileChanged, Packed, Splice
from acp_server.workspace.encoding import surrogates
from acp_server.workspace.merge import text_changes
from acp_server.workspace.versions import Saved, Transition, Version


def record(path: Path, previous: str | None, before: str | None, after: str) -> FileChanged:
    """`previous` is what the path's last record left, or None to make a record that stands alone."""
    return FileChanged(
        path,
        before=None if before is None else _splices(previous or "", before),
        after=_splices(before or "", after),
        continues=previous is not None and before is not None,
        checksum=_checksum(before, after),
        is_intent=True,
    )


def replay(records: Iterable[tuple[int, FileChanged]], wanted: set[int]) -> Iterator[tuple[int, Transition]]:
    """Rebuild the wanted ones of a path's records, each with its place. Damaged ones are left out."""
    after = ""
    for place, entry in records:
        before = None if entry.before is None else _spliced(after if entry.continues else "", entry.before)
        after = _spliced(before or "", entry.after)
        if place in wanted and entry.checksum == _checksum(before, after):
            yield (
                place,
                Transition(None if before is None else Version(before), Version(after), discards=entry.discards),
            )


def pack(saved: Saved | None) -> Packed | None:
    return Packed(base64.b64encode(zlib.compress(saved.data)).decode(), saved.mode) if saved else None


def unpack(packed: Packed | None) -> Version | None:
    """Raises `ValueError` or `zlib.error` if it is damaged."""
    return Version.of(Saved(zlib.decompress(base64.b64decode(packed.data)), packed.mode)) if packed else None


def _splices(old: str, new: str) -> list[Splice]:
    if old == new:
        return []
    lines = new.split("\n")
    return [_splice(start, end, lines[first:stop]) for start, end, first, stop in text_changes(old, new)]


def _splice(start: int, end: int, lines: list[str]) -> Splice:
    text = "\n".join(lines)
    if surrogates(text):
        return Splice(start, end, text.encode("unicode_escape").decode(), escaped=True)
    return Splice(start, end, text if lines else None)


def _spliced(text: str, splices: Sequence[Splice]) -> str:
    if not splices:
        return text
    old = text.split("\n")
    pieces: list[str] = []
    done = 0
    for splice in splices:
        pieces += old[done : splice.start]
        if splice.text is not None:
            pieces.append(splice.text.encode().decode("unicode_escape", "replace") if splice.escaped else splice.text)
        done = splice.end
    return "\n".join(pieces + old[done:])


def _checksum(before: str | None, after: str) -> int:
    return zlib.crc32(f"{before or ''}\0{after}".encode(errors="surrogatepass"))
