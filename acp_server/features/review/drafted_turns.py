"""Works out what a draft would hold without one turn's changes, for `/undo`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from acp_server.base.threads import in_thread
from acp_server.config.paths import real_path
from acp_server.conversations.checkpoints import (
    DraftChanged,
    RewindStarted,
    fold_draft,
)
from acp_server.conversations.entries import Entry
from acp_server.features.review.changed_files import ChangedFile
from acp_server.features.rewind.drafts import with_both_ends
from acp_server.features.rewind.files import Outcome
from acp_server.workspace.draft.draft import Draft
from acp_server.workspace.draft.rebasing import Drafted, is_exactly, rebased
from acp_server.workspace.errors import FileError
from acp_server.workspace.many_files import read_each
from acp_server.workspace.ports import DraftCause, DraftRecord
from acp_server.workspace.reading import lock_for
from acp_server.workspace.reverting import Reversal
from acp_server.workspace.versions import Version


async def without_turn(
    entries: Sequence[Entry], draft: Draft, files: Sequence[ChangedFile], start: int, stop: int
) -> tuple[dict[Path, Drafted], Outcome]:
    """The files that the agent drafted in between these places, as they would be without that, and what that does."""
    earlier, held = fold_draft(entries[:start], {}), {path: end for each in files for path, end in each.drafted.items()}
    later = {record.path: record for record in _records(entries[start:stop], "edit", "command")}
    answered = {record.path for record in _records(entries[start:], "rewind")}
    # Typing that followed a move is in the new file's text, and not in its base, so a merge would take it out too.
    carried = {record.path for record in _records(entries[start:stop], "typing") if not record.base}
    paths = with_both_ends(set(later), earlier)
    untouched = _as_the_turn_left_them(entries[start:], stop - start, paths, earlier)
    targets, outcome = {}, Outcome()
    asked = [path for path in sorted(paths) if path in untouched]
    present = dict(zip(asked, await read_each(partial(_present, draft), asked), strict=True))
    for path in sorted(paths):
        if path in present:  # also one that the turn took out of the draft, as by moving a drafted file
            if isinstance(found := present[path], FileError):
                outcome.conflicts[path] = str(found)
                continue
            theirs, now = found
            targets[path] = await _loaded(draft, earlier.get(path))
            target = await _over(draft, earlier.get(path), theirs)
        elif path in held and path in later:
            file, now = held[path], held[path].now
            before, after = [await _over(draft, record, file.base) for record in (earlier.get(path), later[path])]
            target = await in_thread(rebased, Drafted(after.now, before.now), now)
            if before.conflict or target.conflict or path in carried:
                if path not in answered:
                    outcome.conflicts[path] = "Its lines have been changed since. Name it to drop all of its draft."
                continue
            targets[path] = replace(file, now=target.now, moved_to=before.moved_to)
        else:
            continue
        if not is_exactly(target.now, now):
            outcome.reversals.append(Reversal(path, now, target.now, None))
    # A file that is not in the draft leaves no sign of having been rewound already.
    if any(isinstance(entry, RewindStarted) for entry in entries[start:]) and held.keys().isdisjoint(outcome.paths):
        outcome.reversals.clear()
    return targets if outcome.reversals else {}, outcome


async def _present(draft: Draft, path: Path) -> tuple[Version | None, Version | None] | FileError:
    """The user's file and the draft's."""
    try:
        async with lock_for(real_path(path)):
            return await draft.beneath.read(path), (await draft.file(path)).now
    except FileError as error:
        return error


def _as_the_turn_left_them(
    entries: Sequence[Entry], length: int, paths: set[Path], earlier: Mapping[Path, DraftRecord]
) -> set[Path]:
    """Those of the paths that have only followed typing since. The entries begin with the turn, of this length."""
    left = {path: [earlier.get(path)] for path in paths}
    untouched = set(paths)
    for at, entry in enumerate(entries):
        if not isinstance(entry, DraftChanged):
            continue
        for record in (each for each in entry.files if each.path in paths):
            if at < length and entry.cause in ("edit", "command"):
                left[record.path] = [record]
            elif entry.cause == "typing":
                left[record.path] += [record] * (record.path in untouched)
                continue
            (untouched.add if record in left[record.path] else untouched.discard)(record.path)
    return untouched


async def _loaded(draft: Draft, record: DraftRecord | None) -> Drafted:
    if record is None:
        return Drafted(None, None)
    return Drafted(await draft.log.load(record.base), await draft.log.load(record.now), moved_to=record.moved_to)


def _records(entries: Sequence[Entry], *causes: DraftCause) -> list[DraftRecord]:
    return [file for each in entries if isinstance(each, DraftChanged) and each.cause in causes for file in each.files]


async def _over(draft: Draft, record: DraftRecord | None, theirs: Version | None) -> Drafted:
    """The file as that record has it, with what the user has typed since."""
    if record is None or record.base == record.now:
        return Drafted(theirs, theirs)
    return await in_thread(rebased, await _loaded(draft, record), theirs)
