"""Remembers for a while which models cannot answer."""

import time
from collections.abc import Callable

from acp_server.models.routes import Unavailability


class Availability:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._until: dict[str, tuple[Unavailability, float]] = {}

    def note(self, model: str, trouble: Unavailability, wait: float = 0) -> None:
        """Remember that a model cannot answer. `wait` is the delay that the API asked for."""
        self._until[model] = (trouble, self._clock() + max(trouble.seconds, wait))

    def forget(self, model: str) -> None:
        self._until.pop(model, None)

    def troubles(self) -> dict[str, Unavailability]:
        now = self._clock()
        return {model: trouble for model, (trouble, until) in self._until.items() if now < until}
