"""The draft's side of a rewind. It goes back with the files, since it stands for them. Pure."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from acp_server.conversations.checkpoints import DraftChanged, fold_draft
from acp_server.conversations.entries import Entry
from acp_server.features.rewind.timeline import Span
from acp_server.workspace.ports import DraftRecord


def draft_before(entries: Sequence[Entry], span: Span) -> list[DraftRecord]:
    """The records that take back the span's changes to the draft. A path that was worked on after the span stays."""
    changed = _changed(entries[span.start : span.stop]) - _changed(entries[span.stop :])
    then, now = fold_draft(entries[: span.start], {}), fold_draft(entries, {})
    return [
        then.get(path) or DraftRecord(path, None, None) for path in sorted(changed) if then.get(path) != now.get(path)
    ]


def _changed(entries: Iterable[Entry]) -> set[Path]:
    changes = (entry for entry in entries if isinstance(entry, DraftChanged))
    # To catch up with typing is no change, unless the draft's own change then turns out to be in the file already.
    return {each.path for entry in changes for each in entry.files if entry.cause != "typing" or each.base == each.now}
