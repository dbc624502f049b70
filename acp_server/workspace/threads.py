"""Keeps the event loop free without paying for a thread on every small file."""

from collections.abc import Callable
from typing import TypeVar

import anyio.to_thread

INLINE_BYTES = 256_000

Result = TypeVar("Result")


async def run_by_size(size: int, work: Callable[[], Result]) -> Result:
    """Run work whose cost grows with `size`: here if it is small, and in a thread otherwise.

    A cancel does not wait for the thread, so the work must change nothing that outlives the caller.
    """
    return work() if size <= INLINE_BYTES else await anyio.to_thread.run_sync(work, abandon_on_cancel=True)
