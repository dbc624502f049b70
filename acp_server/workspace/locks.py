"""One lock per file for the whole process, since sessions and subagents share the editor's buffers.

Reads take it too: Zed applies a write as the difference from the last read, whoever made that read.
"""

from pathlib import Path
from weakref import WeakValueDictionary

import anyio

_locks: WeakValueDictionary[Path, anyio.Lock] = WeakValueDictionary()


def lock_for(real_path: Path) -> anyio.Lock:
    lock = _locks.get(real_path)
    if lock is None:
        lock = _locks[real_path] = anyio.Lock(fast_acquire=True)
    return lock
