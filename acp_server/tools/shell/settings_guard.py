"""A mount protects only what exists, so a root has `.gemini` and `.agents` while any command runs in it."""

import os
from collections.abc import AsyncIterator, Iterable
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

import anyio

from acp_server.tools.shell.confinement import OUR_FOLDERS
from acp_server.tools.shell.runner.stand_ins import StandIn, lock, remove_stand_ins

#: Keeps the folder out of `git status`, `git clean` and `git stash -u`, and marks it as ours.
_IGNORE_ALL = b"# Here while a confined command runs, so that it cannot add settings.\n*\n"
_ATTEMPTS = 5
_RETRY_SECONDS = 0.01


@asynccontextmanager
async def guarding_settings(roots: Iterable[Path]) -> AsyncIterator[list[StandIn]]:
    stand_ins: list[StandIn] = []
    with ExitStack() as locks:
        locks.callback(remove_stand_ins, stand_ins)
        for folder in [root / name for root in roots for name in OUR_FOLDERS]:
            for _ in range(_ATTEMPTS):
                try:
                    stand_ins += _join(folder, locks)
                except (BlockingIOError, FileNotFoundError):  # its last user is just removing it
                    await anyio.sleep(_RETRY_SECONDS)
                    continue
                except OSError:  # where we cannot make it, a command cannot either
                    pass
                break
        yield stand_ins


def holds_settings(folder: Path) -> bool:
    try:
        return any(name != ".gitignore" for name in os.listdir(folder))
    except OSError:
        return False


def _join(folder: Path, locks: ExitStack) -> list[StandIn]:
    """Make the stand-in, or share one that is there, even from a server that died. Empty if there is none."""
    marker, made = folder / ".gitignore", False
    with os.scandir(folder.parent) as entries:
        if not any(entries):  # `git clone URL .` and project generators want an empty folder
            return []
    with suppress(FileExistsError):
        folder.mkdir()
        made = True
    locks.callback(os.close, lock(folder, shared=True))
    if made:
        marker.write_bytes(_IGNORE_ALL)
    elif not _is_ours(marker):
        folder.stat()  # or it went before we had the lock
        return []
    return [(str(marker), len(_IGNORE_ALL), str(folder)), (str(folder), 0, str(folder))]


def _is_ours(marker: Path) -> bool:
    return marker.is_file() and marker.stat().st_size == len(_IGNORE_ALL) and marker.read_bytes() == _IGNORE_ALL
