"""The draft's side of a rewind. It goes back with the files, since it stands for them. Pure."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from acp_server.conversations.checkpoints import DraftChanged, fold_draft
from acp_server.conversations.entries import Entry
from acp_server.features.rewind.timeline import Span
from acp_server.workspace.ports import DraftRecord


def draft_before(entries: Sequence[Entry], span: Span) -> list[DraftRecord]:
    """The records that take back the span's changes to the draft. A path that was worked on after the span stays."""
    then, now = fold_draft(entries[: span.start], {}), fold_draft(entries, {})
    later = (entry for entry in entries[span.stop :] if isinstance(entry, DraftChanged) and entry.cause != "typing")
    changed = with_both_ends(_changed(entries[span.start : span.stop]), then) - _changed(later)
    return [
        then.get(path) or DraftRecord(path, None, None) for path in sorted(changed) if then.get(path) != now.get(path)
    ]


def with_both_ends(paths: set[Path], records: Mapping[Path, DraftRecord]) -> set[Path]:
    """Typing passes from one end of a move to the other, so it would be lost if only one went back."""
    moves = [{path, record.moved_to} for path, record in records.items() if record.moved_to]
    return paths.union(*(move for move in moves if move & paths))


def _changed(entries: Iterable[Entry]) -> set[Path]:
    changes = (entry for entry in entries if isinstance(entry, DraftChanged))
    # To catch up with typing is no change, unless the draft's own change then turns out to be in the file already.
    return {each.path for entry in changes for each in entry.files if entry.cause != "typing" or each.base == each.now}
