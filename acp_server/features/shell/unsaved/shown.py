"""Which files commands have seen with unsaved text, so that no build outlives a discard.

Build tools go by file times, and a discard changes none. The records are in the state folder, one for each file, and
are written before the command starts, so they hold in any later conversation, even after a kill.
"""

import hashlib
import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import anyio

from acp_server.base.private_files import write_atomically
from acp_server.base.values import value_type
from acp_server.config.paths import state_dir
from acp_server.workspace import disk
from acp_server.workspace.workspace import Workspace

_VERSION = 1
#: File times come from a clock that lags by up to a tick.
_TICK_SECONDS = 0.02


@value_type
class Shown:
    """The last copy of a file, from which a build may have made something."""

    path: str  # real
    size: int
    digest: str
    at: float
    until: float | None = None  # when the command ended, if that is known

    @classmethod
    def now(cls, real: Path, data: bytes) -> "Shown":
        return cls(str(real), len(data), hashlib.sha256(data).hexdigest(), time.time())

    def record(self) -> None:
        """Raises `OSError`."""
        data = json.dumps({"version": _VERSION, **asdict(self)}).encode()
        write_atomically(_record_of(self.path), data, private=True, durable=False)

    def hides(self, saved: disk.Stamp) -> bool:
        """Whether what was built from the copy would pass for built from this version of the file."""
        modified = saved.modified_ns / 1e9
        return self.until is None or modified <= self.until or (saved.size == self.size and int(modified) <= self.at)


def last_shown(real: Path) -> Shown | None:
    return _read(_record_of(str(real)))


async def notice_discards(
    workspace: Workspace, is_ours: Callable[[Path], bool], builds_from_disk: Callable[[Path], bool]
) -> None:
    """Touch each file whose unsaved text was given up, or `make` would keep what it built from that text.

    One that is still unsaved is touched only if a command `builds_from_disk`, since its editor may report a conflict.
    """
    records = dict[Path, Shown]()
    for file in _folder().glob("*.json"):
        if (shown := _read(file)) and not os.path.lexists(shown.path):
            _forget(shown)
        elif shown and is_ours(Path(shown.path)):
            records[workspace.under_root(Path(shown.path))] = shown
    for path, snapshot in (await workspace.reader.snapshots(records)).items():
        shown, saved = records[path], snapshot.saved
        if snapshot.unsaved and not builds_from_disk(path):
            continue
        if saved and shown.hides(saved.stamp):
            await outwait(shown.at, same_size=shown.size == saved.stamp.size)
            await anyio.sleep(_TICK_SECONDS)  # so that the new time is later than the build's
            with suppress(OSError):
                os.utime(path)
        _forget(shown)


async def outwait(written_at: float, *, same_size: bool) -> None:
    """Python's bytecode cache, among others, takes two texts of one size from one second to be the same text."""
    if same_size and 0 < (wait := int(written_at) + 1 + _TICK_SECONDS - time.time()) <= 1 + _TICK_SECONDS:
        await anyio.sleep(wait)


def _folder() -> Path:
    return state_dir() / "shown"


def _record_of(path: str) -> Path:
    return _folder() / f"{hashlib.sha256(os.fsencode(path)).hexdigest()}.json"


def _read(file: Path) -> Shown | None:
    with suppress(OSError, ValueError, TypeError):
        fields = dict(json.loads(file.read_bytes()))
        if fields.pop("version", None) == _VERSION:
            return Shown(**fields)
    return None


def _forget(shown: Shown) -> None:
    with suppress(OSError):
        _record_of(shown.path).unlink()
