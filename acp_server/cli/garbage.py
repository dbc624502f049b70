"""When to search for garbage. Imports make many objects and no garbage, so a search among them only delays."""

import functools
import gc

_WHILE_IMPORTING = 100_000  # new objects; more than our own modules make, and more than a model's SDK does
_AFTERWARDS = 10_000


def put_off_collection() -> None:
    gc.set_threshold(_WHILE_IMPORTING)
    gc.callbacks.append(lambda phase, info: gc.set_threshold(_AFTERWARDS))


@functools.cache
def spare_the_imports() -> None:
    """Leave all that exists out of every search. Only once, before the first session, or that would never be freed."""
    gc.freeze()
