"""Holds the background snapshot back while the model reads or searches: the two compete, and only one is waited for."""

import contextlib
import threading
import time
from collections.abc import Iterator

_LONGEST_HOLD_SECONDS = 10  # so that a turn which is stopped mid-call holds nothing for good
_GAP_SECONDS = 0.1  # a model that answers sooner than this leaves no time to use


class Pace:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._held_until = 0.0
        self._waiting = 0  # callers who need the snapshot now

    def hold(self) -> None:
        self._hold_until(time.monotonic() + _LONGEST_HOLD_SECONDS)

    def release(self) -> None:
        self._hold_until(min(self._held_until, time.monotonic() + _GAP_SECONDS))

    @contextlib.contextmanager
    def hurry(self) -> Iterator[None]:
        """Nothing is held back meanwhile."""
        with self._changed:
            self._waiting += 1
            self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._waiting -= 1

    def give_way(self) -> None:
        """Blocks the snapshot's thread for as long as it is held back."""
        if self._held_until > time.monotonic():
            with self._changed:
                while not self._waiting and (seconds := self._held_until - time.monotonic()) > 0:
                    self._changed.wait(seconds)

    def _hold_until(self, moment: float) -> None:
        with self._changed:
            self._held_until = moment
            self._changed.notify_all()
