"""A move within a draft: each file is deleted under its old name, and created under the new."""

import os
from itertools import islice
from pathlib import Path

import anyio.to_thread

from acp_server.config.paths import real_path
from acp_server.workspace.draft.beneath import MAX_FILES_ASKED_ABOUT
from acp_server.workspace.draft.draft import Draft
from acp_server.workspace.draft.rebasing import FOLDER, Drafted
from acp_server.workspace.errors import FileError
from acp_server.workspace.many_files import read_each
from acp_server.workspace.reading import lock_for
from acp_server.workspace.versions import Version

MAX_MOVED_PATHS = 5000
MAX_MOVED_BYTES = 200 * 2**20


async def move_in_draft(draft: Draft, source: Path, destination: Path, name: str) -> None:
    """`name` is the source's, for messages. Raises `FileError`, with nothing changed."""
    if not (draft.covers_entry(source) and draft.covers_entry(destination)):
        raise FileError(f"{name} was not moved: a draft cannot move a file into or out of the workspace.")
    try:
        paths = await anyio.to_thread.run_sync(list, islice(draft.tree.contents(source), MAX_MOVED_PATHS + 1))
        size = await anyio.to_thread.run_sync(sum, (os.lstat(path).st_size for path in paths if os.path.lexists(path)))
    except OSError as error:
        raise FileError(f"{name} was not moved: {error.strerror}.") from error
    if len(paths) > MAX_MOVED_PATHS or size > MAX_MOVED_BYTES:
        raise FileError(
            f"{name} was not moved: a draft moves at most {MAX_MOVED_PATHS:,} files and folders, or "
            f"{MAX_MOVED_BYTES // 2**20} MB, at once. Move its parts, or ask the user to move it."
        )
    files, unsaved = {}, await draft.beneath.known_unsaved()
    asked = {*paths[:MAX_FILES_ASKED_ABOUT], destination, *unsaved}
    names = {old: destination / old.relative_to(source) for old in paths}
    ends = [*names, *names.values()]
    found = dict(zip(ends, await read_each(lambda path: _read(draft, path, asks=path in asked), ends), strict=True))
    for old, new in names.items():
        (base, content), (replaced, waiting) = found[old], found[new]
        if waiting is not None:
            raise FileError(f"{name} was not moved: the editor has unsaved text for {new}.")
        files[old] = Drafted(base, None, moved_to=new)
        files[new] = Drafted(replaced, content or FOLDER)
    for path, record in draft.log.records.items():  # a file that was moved here goes on to follow its typing
        if record.moved_to in files and path not in files and (onward := files[record.moved_to].moved_to):
            files[path] = Drafted(await draft.log.load(record.base), None, moved_to=onward)
    await draft.put(files)


async def _read(draft: Draft, path: Path, *, asks: bool) -> tuple[Version | None, Version | None]:
    """The user's file, and what would move. Typing that is missed here follows the file when it is applied."""
    async with lock_for(real_path(path)):
        if not (asks or draft.hides(path)):
            saved = await draft.beneath.saved(path)
            return saved, saved
        file = await draft.file(path)
        may_be_recoded = file.is_unchanged and file.now and not (file.now.text or "").isascii()
        return file.base, await draft.beneath.read(path, keeps_bytes=True) if may_be_recoded else file.now
