"""Between a file's versions and the compact form in which the log keeps them. Pure."""

import base64
import functools
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from acp_server.conversations.checkpoints import FileChanged, Packed, Splice
from acp_server.workspace.encoding import surrogates
from acp_server.workspace.long_lines import has_long_line, shared_runs
from acp_server.workspace.merge import text_changes
from acp_server.workspace.versions import Saved, Transition, Version

_WORTH_KEEPING = 32  # characters; a shorter run takes less room than its place does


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
    old_lines = functools.cache(lambda: old.split("\n"))
    splices = []
    for start, end, first, stop in text_changes(old, new):
        text = "\n".join(lines[first:stop])
        text, kept = _without_kept("\n".join(old_lines()[start:end]), text) if has_long_line(text) else (text, [])
        if surrogates(text):
            splices.append(Splice(start, end, text.encode("unicode_escape").decode(), escaped=True, kept=kept))
        else:
            splices.append(Splice(start, end, text if stop > first else None, kept=kept))
    return splices


def _without_kept(old: str, new: str) -> tuple[str, list[tuple[int, int, int]]]:
    pieces, kept, done, length = [], [], 0, 0
    for old_start, new_start, size in shared_runs(old, new):
        if size >= _WORTH_KEEPING:
            pieces.append(new[done:new_start])
            length, done = length + new_start - done, new_start + size
            kept.append((length, old_start, old_start + size))
    return "".join([*pieces, new[done:]]), kept


def _with_kept(old: str, text: str, kept: Sequence[tuple[int, int, int]]) -> str:
    pieces, done = [], 0
    for at, start, end in kept:
        pieces += [text[done:at], old[start:end]]
        done = at
    return "".join([*pieces, text[done:]])


def _spliced(text: str, splices: Sequence[Splice]) -> str:
    if not splices:
        return text
    old = text.split("\n")
    pieces: list[str] = []
    done = 0
    for splice in splices:
        pieces += old[done : splice.start]
        if splice.text is not None:
            new = splice.text.encode().decode("unicode_escape", "replace") if splice.escaped else splice.text
            pieces.append(_with_kept("\n".join(old[splice.start : splice.end]), new, splice.kept))
        done = splice.end
    return "\n".join(pieces + old[done:])


def _checksum(before: str | None, after: str) -> int:
    return zlib.crc32(f"{before or ''}\0{after}".encode(errors="surrogatepass"))
