"""Work that arrives together takes turns. Done in one pass of the event loop, it would keep a cancel waiting."""

import time

import anyio

_LISTENING_SECONDS = 0.002
_MOST_TRIES = 10  # so that a loop that is never idle holds nobody back for long


class Turnstile:
    def __init__(self) -> None:
        self._queue = anyio.Lock()

    async def wait(self) -> None:
        """Whoever comes alone goes straight through. The others go one by one, each when the loop has caught up."""
        crowded = self._queue.locked()
        async with self._queue:  # held for a pass at least, so that those who came with us see it
            if crowded:
                await _lull()


async def _lull() -> None:
    for _ in range(_MOST_TRIES):
        before = time.thread_time()
        await anyio.sleep(_LISTENING_SECONDS)
        if time.thread_time() - before < _LISTENING_SECONDS / 2:
            return
