"""Work that goes on beside the turn, and ends with the session."""

import logging
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

StartSoon = Callable[[Callable[[], Coroutine[Any, Any, None]]], object]

log = logging.getLogger(__name__)


class Background:
    def __init__(self, start_soon: StartSoon) -> None:
        self._start_soon = start_soon

    def start(self, work: Callable[[], Awaitable[object]]) -> None:
        """A fault in it costs a checkpoint, not the session."""

        async def contained() -> None:
            try:
                await work()
            except Exception:
                log.exception("A checkpoint failed")

        self._start_soon(contained)
