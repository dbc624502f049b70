"""Removes the worktrees of an editor's sessions that were never used.

Editors open a session whenever their panel shows, many get no prompt, and Zed ends the server by killing it. So a
session holds a lock on a file named for its worktree, and the next one tidies up where such a file has no holder.
"""

import contextlib
import logging
from collections.abc import AsyncIterator
from pathlib import Path

import anyio
from filelock import BaseFileLock, FileLock, Timeout

from acp_server.app.worktrees import Repository, Worktree, made_up_name
from acp_server.base.private_files import PRIVATE_FILE, PRIVATE_FOLDER
from acp_server.config.paths import WORKTREES, state_dir
from acp_server.config.place_names import names_in
from acp_server.conversations.store import Store
from acp_server.headless.failures import InputError

log = logging.getLogger(__name__)


@contextlib.asynccontextmanager
async def spare_name(repository: Repository, folder: Path, store: Store) -> AsyncIterator[str]:
    """A name for a new worktree, which is removed afterwards unless it was used."""
    for place in (state_dir(), _claims()):
        place.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    for name in names_in(folder / WORKTREES):
        if _claim_file(name).exists():
            with contextlib.suppress(Timeout):
                await _give_up(_claim(name), repository, folder / WORKTREES / name, store)
    claim = _claim(name := made_up_name())
    try:
        yield name
    finally:
        await _give_up(claim, repository, folder / WORKTREES / name, store)


def _claims() -> Path:
    return state_dir() / "worktrees"


def _claim_file(name: str) -> Path:
    return _claims() / f"{name}.lock"


def _claim(name: str) -> BaseFileLock:
    """Raises `Timeout` while a session has it."""
    lock = FileLock(_claim_file(name), mode=PRIVATE_FILE, thread_local=False)
    lock.acquire(0)
    return lock


async def _give_up(claim: BaseFileLock, repository: Repository, path: Path, store: Store) -> None:
    try:
        with anyio.CancelScope(shield=True):
            root = path / await repository.subfolder()
            if path.is_dir() and not await anyio.to_thread.run_sync(any, store.listings(root)):
                await repository.remove_if_untouched(Worktree(path, is_new=False))
    except InputError as error:
        log.warning("An unused worktree stays: %s", error)
    finally:
        claim.release()
        with contextlib.suppress(OSError):
            _claim_file(path.name).unlink()
