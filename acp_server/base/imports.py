"""Importing a library without the optional packages that it would load only because they are installed."""

import contextlib
import sys
from collections.abc import Iterator
from contextvars import ContextVar

_missing: ContextVar[tuple[str, ...]] = ContextVar("missing", default=())


class _Refuser:
    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in _missing.get():
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def allow_hiding() -> None:
    """For a process of our own. A program that embeds us may want those packages with that library."""
    sys.meta_path.insert(0, _Refuser())


@contextlib.contextmanager
def as_if_missing(*packages: str) -> Iterator[None]:
    """After `allow_hiding`, they fail to import here: not in another thread, not later, and not if already loaded."""
    token = _missing.set(packages)
    try:
        yield
    finally:
        _missing.reset(token)
