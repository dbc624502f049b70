"""An editor's session in a worktree.

The worktree lies inside the folder that the editor has open, so the editor serves its files, unsaved text included.
A conversation stays where it began, with or without `-w`: its checkpoints and its draft belong to that checkout.
"""

import contextlib
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from pathlib import Path

from acp_server.agent.events import Notice
from acp_server.agent.host import SessionRequest
from acp_server.agent.options import SessionOptions
from acp_server.agent.session import Session
from acp_server.app.project import configuration_for
from acp_server.app.spare_worktrees import spare_name
from acp_server.app.worktrees import Repository
from acp_server.base.markdown import code
from acp_server.config.paths import WORKTREES
from acp_server.conversations.store import Store

Open = Callable[[SessionRequest], AbstractAsyncContextManager[Session]]


@contextlib.asynccontextmanager
async def open_in_worktree(
    request: SessionRequest, options: SessionOptions, store: Store, open_session: Open
) -> AsyncIterator[Session]:
    async with contextlib.AsyncExitStack() as stack:
        if request.resume is None:
            root, notice = await stack.enter_async_context(_new_place(request.root, options, store))
        else:
            root, notice = await _earlier_place(request.root, options, store.worktree_of(request.resume, request.root))
        placed = replace(request, root=root, editor_folder=request.root if root != request.root else None)
        session = await stack.enter_async_context(open_session(placed))
        request.user.emit(Notice(notice))
        yield session


@contextlib.asynccontextmanager
async def _new_place(folder: Path, options: SessionOptions, store: Store) -> AsyncIterator[tuple[Path, str]]:
    repository = _repository(folder, options)
    subfolder = await repository.subfolder()
    naming = contextlib.nullcontext(options.worktree) if options.worktree else spare_name(repository, folder, store)
    async with naming as name:
        worktree = await repository.worktree(folder, name)
        root = worktree.path / subfolder
        root.mkdir(parents=True, exist_ok=True)  # git has none of it if nothing in it is committed
        yield root, _whereabouts(worktree.path, folder, is_new=worktree.is_new) + worktree.caveat


async def _earlier_place(folder: Path, options: SessionOptions, root: Path | None) -> tuple[Path, str]:
    if root is None:
        return folder, "This conversation began in your own checkout, and goes on there. A new one gets a worktree."
    path = folder / WORKTREES / root.relative_to(folder / WORKTREES).parts[0]
    if root.is_dir():
        return root, _whereabouts(path, folder, is_new=False)
    if options.worktree is None:
        return folder, f"The worktree {code(path.name)} is gone, so this conversation goes on in your own checkout."
    worktree = await _repository(folder, options).worktree(folder, path.name)
    root.mkdir(parents=True, exist_ok=True)
    return root, f"The worktree {code(path.name)} was gone. It was made again, on the branch {code(worktree.branch)}."


def _repository(folder: Path, options: SessionOptions) -> Repository:
    """The flag is in the editor's settings, so it meets every folder that the user opens."""
    return Repository(folder, may_run_its_programs=configuration_for(folder, options).trusted)


def _whereabouts(path: Path, folder: Path, *, is_new: bool) -> str:
    where = f"This conversation works in the worktree {code(path.relative_to(folder).as_posix())}"
    if not is_new:
        return f"{where}."
    return f"{where}, on a branch of its own. What you have not saved and committed is not in it."
