"""When to search for garbage. Imports make many objects and no garbage, so a search among them only delays."""

import functools
import gc
import sys

_WHILE_IMPORTING = 100_000  # new objects; more than our own modules make, and more than a model's SDK does
_AFTERWARDS = 10_000
_A_LIBRARY = 50  # modules


def put_off_collection() -> None:
    """A search stops every thread, for over 100 ms if it covers a model's SDK or MCP's.

    So after a library's import all that exists is left out of searches. The cycles of a session that is open just
    then are never freed, which is bounded, since each library is imported once.
    """
    spared = 0

    def before_and_after_a_search(phase: str, info: dict[str, int]) -> None:
        nonlocal spared
        gc.set_threshold(_AFTERWARDS)
        if len(sys.modules) > spared + _A_LIBRARY:
            spared = len(sys.modules)
            gc.freeze()

    gc.set_threshold(_WHILE_IMPORTING)
    gc.callbacks.append(before_and_after_a_search)


@functools.cache
def spare_the_imports() -> None:
    """Leave all that exists out of every search. Only once, before the first session, or that would never be freed."""
    gc.freeze()
