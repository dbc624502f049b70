"""Work off the event loop that a cancel does not wait for. It must change nothing that outlives its caller."""

from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

import anyio.to_thread

INLINE_BYTES = 256_000

Result = TypeVar("Result")
Args = TypeVarTuple("Args")


async def in_thread(work: Callable[[*Args], Result], *args: *Args) -> Result:
    return await anyio.to_thread.run_sync(work, *args, abandon_on_cancel=True)


async def run_by_size(size: int, work: Callable[[], Result]) -> Result:
    """Run work whose cost grows with `size`: here if it is small, and in a thread otherwise."""
    return work() if size <= INLINE_BYTES else await in_thread(work)
