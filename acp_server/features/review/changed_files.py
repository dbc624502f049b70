"""The files that the agent has changed or drafted, each as it is now and as it would be without that."""

import hashlib
import os
import stat
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from acp_server.agent.agent import Agent
from acp_server.base.threads import in_thread
from acp_server.base.values import value_type
from acp_server.conversations.checkpoints import Settled
from acp_server.features.review.attribution import Attribution, Hunk, as_read, hunks_between
from acp_server.features.review.histories import History, histories
from acp_server.features.rewind.files import layers_of
from acp_server.features.rewind.shadow import Shadow
from acp_server.features.rewind.timeline import Span
from acp_server.features.rewind.transitions import Transitions, transitions_of
from acp_server.policy.places import Places
from acp_server.workspace.draft.draft import Draft
from acp_server.workspace.draft.rebasing import Drafted
from acp_server.workspace.errors import FileError
from acp_server.workspace.many_files import read_each
from acp_server.workspace.reverting import present_version
from acp_server.workspace.versions import Transition, Version, identical, mode_without, same
from acp_server.workspace.workspace import Workspace

Status = Literal["modified", "created", "deleted", "moved"]
_KINDS = {stat.S_IFDIR: "It is a folder.", stat.S_IFLNK: "It is a link."}
_NEW_FORM = "Its line ends or encoding changed."


@value_type
class ChangedFile:
    path: Path
    status: Status
    old: str | None = None  # with all of the user's changes. Both are None if there is no text to show
    new: str | None = None
    hunks: Sequence[Hunk] = ()
    note: str = ""  # what the hunks do not show, for the user
    origin: Path | None = None
    is_folder: bool = False
    history: History | None = None  # of a change to the real file
    drafted: Mapping[Path, Drafted] = field(default_factory=dict)  # a move has two ends

    @cached_property
    def readable_hunks(self) -> list[Hunk]:
        sizes = [(text or "").count("\n") + 1 for text in (self.old, self.new)]
        return [as_read(hunk, *sizes) for hunk in self.hunks]

    @property
    def added(self) -> int:
        return sum(len(hunk.added) for hunk in self.readable_hunks)

    @property
    def removed(self) -> int:
        return sum(len(hunk.removed) for hunk in self.readable_hunks)

    @cached_property
    def hunk_ids(self) -> list[str]:
        """Each lasts through changes elsewhere in the file, and never comes to name another hunk."""
        keys = [
            _digest(self.path, each.removed, each.added, each.removed_marks, each.added_marks) for each in self.hunks
        ]
        twins, before = Counter(keys), Counter[str]()
        ids = []
        for key in keys:
            ids.append(_digest(key, before[key], twins[key]))
            before[key] += 1
        return ids

    @property
    def id(self) -> str:
        """Lasts until the agent's part of the file changes."""
        bytes_only = None if self.hunks else [file.now for file in self.drafted.values()]
        return _digest(self.path, self.status, self.hunk_ids, self.history and self.history.records, bytes_only)


@value_type
class Pick:
    """What the user keeps or undoes: these hunks of the file or, with none, all of its change."""

    file: ChangedFile
    hunks: Sequence[Hunk] = ()


def _digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:20]


def compared(path: Path, old: Version | None, new: Version | None) -> ChangedFile:
    """All that differs between two versions."""
    status: Status = "created" if old is None else "deleted" if new is None else "modified"
    if any(side and side.text is None for side in (old, new)):
        kind = last.saved.kind if (last := new or old) and last.saved else 0
        return ChangedFile(path, status, note=_KINDS.get(kind, "It is not text."), is_folder=kind == stat.S_IFDIR)
    before, after = (old and old.text) or "", (new and new.text) or ""
    note = ""
    if old and new and old.saved and new.saved:
        note = _NEW_FORM if before == after and not identical(old, new) else _mode_note(old.saved.mode, new.saved.mode)
    return ChangedFile(path, status, before, after, hunks_between(before, after), note)


async def drafted_files(draft: Draft | None) -> list[ChangedFile]:
    if not draft:
        return []
    unread: list[ChangedFile] = []

    def note(path: Path, error: FileError) -> None:
        unread.append(ChangedFile(path, "modified", note=str(error), drafted={path: Drafted(None, None, str(error))}))

    return [*await in_thread(_as_changes, await draft.files(on_error=note)), *unread]


def _as_changes(files: Mapping[Path, Drafted]) -> list[ChangedFile]:
    arrived = {path for path, file in files.items() if file.now and not file.base}
    origins = {file.moved_to: path for path, file in files.items() if file.moved_to in arrived and not file.now}
    found, left = [], set(origins.values())
    for path in (path for path in files if path not in left):
        origin = origins.get(path)
        ends = {name: files[name] for name in (origin, path) if name}
        change = compared(path, files[origin or path].base, files[path].now)
        note = " ".join(filter(None, [change.note, *(file.conflict for file in ends.values())]))
        found.append(
            replace(change, status="moved" if origin else change.status, origin=origin, note=note, drafted=ends)
        )
    return found


async def live_files(agent: Agent, shadow: Shadow, places: Places, since: int = 0) -> list[ChangedFile]:
    """What the agent has done to the real files from this place in the log on, less what the user has answered."""
    workspace, entries = agent.view.workspace.live, list(agent.conversation.entries)
    layers = await layers_of(entries, Span(0, len(entries)))
    transitions = await transitions_of(entries, Span(since, len(entries)), layers, shadow)
    all_histories = await in_thread(_without_plans, await in_thread(histories, entries, layers, since), places)
    files = await read_each(lambda history: _read(workspace, history, transitions), all_histories)
    return [replace(file, history=history) for history, file in zip(all_histories, files, strict=True) if file]


def _without_plans(found: Sequence[History], places: Places) -> list[History]:
    """A plan in the conversation's own folder is no file of the user's."""
    return [each for each in found if not all(map(places.is_in_private_plans, {each.path, each.origin or each.path}))]


def folders_of(files: Iterable[ChangedFile]) -> set[Path]:
    return {parent for file in files for path in (file.path, file.origin) if path for parent in path.parents}


def without_plain_folders(files: Sequence[ChangedFile]) -> list[ChangedFile]:
    """A folder that came or went with its files goes without saying."""
    parents = folders_of(files)
    return [file for file in files if not (file.is_folder and not file.origin and file.path in parents)]


async def _read(workspace: Workspace, history: History, transitions: Transitions) -> ChangedFile | None:
    path = history.path
    file = None
    try:
        if history.lost:
            raise FileError("No checkpoint holds it.")
        if not all(change in transitions for change in history.changes):
            raise FileError("Its checkpoint is missing or damaged.")
        if changes := [transitions[change] for change in history.changes]:
            now = None if history.is_displaced else await present_version(workspace, path, changes)
            file = await in_thread(_agents_part, history, changes, now)
    except FileError as error:
        file = ChangedFile(path, "modified" if os.path.lexists(path) else "deleted", note=str(error))
    if history.origin in (None, path) or (file and file.status == "created"):
        return file
    if file and file.status == "deleted":
        return replace(file, origin=history.origin)
    if not os.path.lexists(path):
        return None
    return replace(file or ChangedFile(path, "moved"), status="moved", origin=history.origin)


def _agents_part(history: History, changes: Sequence[Transition], now: Version | None) -> ChangedFile | None:
    seen_next = [*(change.before for change in changes[1:]), now]
    made = [
        (place, change)
        for (_, place), change, seen in zip(history.changes, changes, seen_next, strict=True)
        if not change.in_doubt or same(change.after, seen)
    ]
    if not made:
        return None
    first, last = made[0][1].before, made[-1][1].after
    if now is None and (last is not None or first is None):
        return None  # the user has deleted it, or it came and went
    mode = now.saved.mode if now and now.saved else None
    notes = [_mode_note(mode_without(mode, changes), mode) if first else ""]
    if any(side and side.text is None for side in (first, last, now)):
        if same(first, now):
            return ChangedFile(history.path, "modified", note=notes[0]) if notes[0] else None
        return compared(history.path, first, last) if same(last, now) else _overwritten(history.path)
    lines = _attributed(history, made, _text(now))
    if any(_is_new_form(change) for _, change in made) and not identical(first, now):
        notes.append(_NEW_FORM)
    status: Status = "deleted" if now is None else "created" if first is None else "modified"
    hunks, note = lines.hunks(), " ".join(filter(None, notes))
    if not (hunks or note or status == "deleted" or (status == "created" and not _text(now) and same(last, now))):
        return None
    return ChangedFile(history.path, status, lines.without_the_agent(), lines.text, hunks, note)


def _attributed(history: History, made: Sequence[tuple[int, Transition]], now: str) -> Attribution:
    lines = Attribution(_text(made[0][1].before))
    steps: list[tuple[int, Transition | Settled]] = [*made, *history.settled]
    for place, step in sorted(steps, key=lambda each: each[0]):
        if isinstance(step, Transition):
            lines.user_wrote(_text(step.before))
            lines.agent_wrote(_text(step.after), place)
        else:
            lines.settle({(step.place, at) for at in step.removed}, {(step.place, at) for at in step.added})
    lines.user_wrote(now)
    return lines


def _overwritten(path: Path) -> ChangedFile:
    return ChangedFile(path, "modified", note="It is not text, and has been changed since.")


def _is_new_form(change: Transition) -> bool:
    before, after = change.before, change.after
    return bool(before and after and before.saved and after.saved) and same(before, after) != identical(before, after)


def _mode_note(old: int | None, new: int | None) -> str:
    return f"Its mode went from {old & 0o7777:o} to {new & 0o7777:o}." if old and new and old != new else ""


def _text(version: Version | None) -> str:
    return (version and version.text) or ""
