"""Holds the background snapshot back while the model reads or searches: the two compete, and only one is waited for."""

import contextlib
import threading
import time
from collections.abc import Iterator

_LONGEST_HOLD_SECONDS = 10  # so that a turn which is stopped mid-call holds nothing for good
_GAP_SECONDS = 0.1  # a model that answers sooner than this leaves no time to use


class Pace:
    def __init__(self) -> None:
        self._hurried = threading.Condition()
        self._held_until = 0.0
        self._waiting = 0  # callers who need the snapshot now

    def hold(self) -> None:
        self._held_until = time.monotonic() + _LONGEST_HOLD_SECONDS

    def release(self) -> None:
        self._held_until = min(self._held_until, time.monotonic() + _GAP_SECONDS)

    @contextlib.contextmanager
    def hurry(self) -> Iterator[None]:
        """Nothing is held back meanwhile."""
        with self._hurried:
            self._waiting += 1
            self._hurried.notify_all()
        try:
            yield
        finally:
            with self._hurried:
                self._waiting -= 1

    def give_way(self) -> None:
        """Blocks the snapshot's thread for as long as it is held back."""
        if self._held_until > time.monotonic():
            with self._hurried:
                while not self._waiting and (seconds := self._held_until - time.monotonic()) > 0:
                    # It looks again by itself: woken for each read, it would take the interpreter from that read.
                    self._hurried.wait(min(seconds, _GAP_SECONDS))
