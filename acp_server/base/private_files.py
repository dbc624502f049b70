"""Writing a file so that a crash leaves the old or the new, and the modes that keep it to its user."""

import contextlib
import os
import secrets
import stat
import time
from pathlib import Path

PRIVATE_FILE = 0o600
PRIVATE_FOLDER = 0o700
_PAUSES_WHILE_OPEN = (0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.7) if os.name == "nt" else ()


def write_atomically(path: Path, data: bytes, *, private: bool = False, durable: bool = True) -> None:
    """Replace the file in one step. A symlink is followed, and an existing file keeps its mode and owner.

    Unless `durable`, it does not wait for the disk, and a power cut can leave the file empty.
    """
    target = Path(os.path.realpath(path))
    target.parent.mkdir(mode=PRIVATE_FOLDER if private else 0o777, parents=True, exist_ok=True)
    old = target.stat() if target.exists() and not private else None
    draft = target.with_name(f".{secrets.token_hex(6)}.tmp")
    mode = PRIVATE_FILE if private or old else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            if durable:
                os.fsync(file.fileno())
        if old:
            _copy_ownership(old, draft)
        _replace(draft, target)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def _replace(draft: Path, target: Path) -> None:
    """Windows refuses while any program has either file open, as a virus scanner or an indexer does for a moment."""
    for pause in _PAUSES_WHILE_OPEN:
        with contextlib.suppress(PermissionError):
            draft.replace(target)
            return
        time.sleep(pause)
    draft.replace(target)


def _copy_ownership(old: os.stat_result, draft: Path) -> None:
    if hasattr(os, "chown"):
        with contextlib.suppress(PermissionError):  # only root may give a file away
            os.chown(draft, old.st_uid, old.st_gid)
    draft.chmod(stat.S_IMODE(old.st_mode))


def open_privately(name: str, flags: int) -> int:
    return os.open(name, flags, PRIVATE_FILE)
