"""Waiting for a condition, so that no test waits for a length of time."""

import asyncio
import inspect
import sys
import time

# Generous, because it is only ever spent by a test that is about to fail.
PATIENCE = 120.0 if sys.platform == "win32" else 30.0


async def until(condition, timeout=PATIENCE):
    """Return the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Still false after {timeout:g} s: {_describe(condition)}")
        await asyncio.sleep(0.005)
    return value


def _describe(condition):
    try:
        return inspect.getsource(condition).strip()
    except (OSError, TypeError):
        return repr(condition)
