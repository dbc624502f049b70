"""Writes a draft's files into the user's buffers and onto the disk, each with a checkpoint.

A file leaves the draft only after it is written. If the server is killed between the two, the draft's change merges
into a file that has it already, and so is no change.
"""

import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import filterfalse
from pathlib import Path

from acp_server.workspace import encoding, renaming
from acp_server.workspace.draft.draft import Draft
from acp_server.workspace.draft.rebasing import NEW_FILE_MODE, Drafted, saved_of, with_text
from acp_server.workspace.draft.whole_folders import folder_moves, moved_whole
from acp_server.workspace.edits import Edit, Placer
from acp_server.workspace.errors import FileError
from acp_server.workspace.many_files import disk_changes_at_once, for_each_path
from acp_server.workspace.moving import move
from acp_server.workspace.reverting import revert, set_mode
from acp_server.workspace.versions import Transition, identical, is_kind
from acp_server.workspace.workspace import Workspace


@dataclass
class Outcome:
    applied: list[Path] = field(default_factory=list)
    left: dict[Path, str] = field(default_factory=dict)  # in the draft, and why
    kept: list[Path] = field(default_factory=list)  # copies of versions on disk that a buffer's text replaced
    stranded: dict[Path, str] = field(default_factory=dict)  # moved, but text typed just then did not follow, and why


async def apply_files(live: Workspace, draft: Draft, files: Mapping[Path, Drafted], outcome: Outcome) -> None:
    """`files` are from `Draft.files`. `outcome` is filled as the work goes, so that it is true after a cancel."""
    records = draft.log.records
    only_moved = {
        file.moved_to
        for file in files.values()
        if file.moved_to and (heir := files.get(file.moved_to)) and not heir.base and identical(file.base, heir.now)
    }

    async def apply(path: Path) -> None:
        file = files[path]
        try:
            if file.conflict:
                raise FileError(file.conflict)
            if file.moved_to in outcome.left:
                raise FileError(f"It moves to {live.display(file.moved_to or path)}, which could not be applied.")
            if file.now is None and is_kind(stat.S_IFDIR, file.base) and _holds_something(path):
                if any(path in other.parents for other in draft.log.records):
                    return  # until the rest of it is applied
            else:
                await write_file(live, path, file, outcome, is_exact=path in only_moved)
                outcome.applied.append(path)
        except FileError as error:
            outcome.left[path] = file.conflict or await _conflict(draft, path) or str(error)
        else:
            if draft.log.records.get(path) is records.get(path):  # or else a background job has changed it again
                draft.drop([path], "apply")

    def is_for_the_disk(path: Path) -> bool:
        return path in only_moved or is_kind(stat.S_IFDIR, files[path].now)

    first, staying, last = _in_order(files)
    await for_each_path(apply, [*first, *filter(is_for_the_disk, staying)], disk_changes_at_once)
    await for_each_path(apply, filterfalse(is_for_the_disk, staying), live.changes_at_once)
    await for_each_path(apply, last, disk_changes_at_once)
    draft.give_up_output()
    await live.reader.let_buffers_follow(outcome.applied)


async def rename_folders(
    live: Workspace, draft: Draft, files: Mapping[Path, Drafted], outcome: Outcome
) -> Mapping[Path, Drafted]:
    """Apply the folders that only move, and give the files that are left for `apply_files`."""
    records, rest = draft.log.records, dict(files)
    for source, destination in folder_moves(files):
        if source not in rest or live.entry(source) != source or live.entry(destination) != destination:
            continue
        try:
            if not (paths := await moved_whole(draft, rest, source, destination)):
                continue
            moved = await move(live, source, destination)
        except (FileError, OSError):  # file by file, what can be applied is, and the others each get their reason
            continue
        outcome.applied += paths
        outcome.kept += moved.kept
        outcome.stranded |= moved.stranded
        draft.drop([path for path in paths if draft.log.records.get(path) is records.get(path)], "apply")
        for path in paths:
            del rest[path]
    return rest


def _in_order(files: Mapping[Path, Drafted]) -> tuple[list[Path], list[Path], list[Path]]:
    """Deletions come last, so that a move cut short loses nothing; but first where something needs their place."""
    staying = {path: file.now for path, file in files.items() if file.now}
    needed = {str(each).casefold() for path in staying for each in (path, *path.parents)}
    gone = sorted(files.keys() - staying.keys(), reverse=True)

    def is_in_the_way(path: Path) -> bool:
        is_replaced = any(up in staying and not is_kind(stat.S_IFDIR, staying[up]) for up in path.parents)
        return is_replaced or str(path).casefold() in needed

    return list(filter(is_in_the_way, gone)), sorted(staying), list(filterfalse(is_in_the_way, gone))


async def write_file(live: Workspace, path: Path, file: Drafted, outcome: Outcome, *, is_exact: bool = False) -> None:
    """With `is_exact`, text does not pass through the editor, which might format it and would list it as changed."""
    if live.entry(path) != path:
        raise FileError("Its name now leads through a link to another folder.")
    base, now = file.base, file.now
    if is_exact or now is None or now.text is None or (style := _style_for_an_edit(file)) is None:
        # To take back the way from the draft's version to the user's is to go the other way, with exact bytes.
        await revert(live, path, [Transition(now, base)])
        return
    before = base.text if base else None
    if before != now.text:
        applied = await Edit(path, before, now.text, before, style, Placer(live), is_altered=True).apply()
        outcome.kept += [applied.kept] if applied.kept else []
    if saved_of(now).mode != (saved_of(base).mode if base else NEW_FILE_MODE):
        await set_mode(live, path, saved_of(now).mode)


def _style_for_an_edit(file: Drafted) -> str | None:
    """The file's raw text, if an ordinary edit of the user's buffer gives the draft's bytes."""
    base, now = file.base, file.now
    if not (now and now.text is not None and (decoded := encoding.decode(saved_of(now).data))):
        return None
    if base.text is None if base else not now.text:
        return None
    return decoded[0] if identical(with_text(base, now.text, decoded[0]), now) else None


async def _conflict(draft: Draft, path: Path) -> str:
    """The cause in words for the user, if it is that they typed just now."""
    try:
        return file.conflict if (file := (await draft.files([path], asks_about_all=True)).get(path)) else ""
    except FileError:
        return ""


def _holds_something(folder: Path) -> bool:
    try:
        return renaming.is_folder(folder) and bool(os.listdir(folder))
    except OSError:
        return True
