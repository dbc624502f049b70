"""List prices, each looked up by `lookup.py` in a child process, and then kept on disk for as long as it holds."""

import contextlib
import json
import logging
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import anyio
import anyio.to_thread

from acp_server.base.environment import is_secret
from acp_server.base.private_files import write_atomically
from acp_server.base.processes import TooMuchOutputError, run_bounded
from acp_server.base.values import value_type
from acp_server.conversations.compaction import digest
from acp_server.features.cost.rates import Rates
from acp_server.features.cost.sellers import PriceQuery

_LOOKUP_SECONDS = 20
_MOST_BYTES = 100_000
_RETRY_SECONDS = 300
_PROGRAM = Path(__file__).with_name("lookup.py")

log = logging.getLogger(__name__)


@value_type
class _Listing:
    tiers: Sequence[Rates]
    until: float


class ListPrices:
    """A seller is a name in the table, such as `anthropic`, or the URL of its API. The first with a price counts."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._known: dict[PriceQuery, _Listing] = {}
        self._one_at_a_time = anyio.Lock(fast_acquire=True)

    def at_hand(self, query: PriceQuery) -> Sequence[Rates] | None:
        """The tiers, if `find` has them and they still hold."""
        listing = self._known.get(query)
        return listing.tiers if listing and time.time() < listing.until else None

    async def find(self, query: PriceQuery) -> Sequence[Rates]:
        """No tiers, if the price is not known."""
        async with self._one_at_a_time:
            if self.at_hand(query) is None:
                question = json.dumps(query)
                path = self._folder / f"{digest(question)}.json"
                kept = await anyio.to_thread.run_sync(_read, path)
                self._known[query] = kept or await _look_up(question, path)
        return self._known[query].tiers


async def _look_up(question: str, path: Path) -> _Listing:
    env = {name: value for name, value in os.environ.items() if not is_secret(name, value)}
    try:
        with anyio.fail_after(_LOOKUP_SECONDS):
            argv = [sys.executable, "-P", str(_PROGRAM)]
            finished = await run_bounded(argv, question.encode(), _PROGRAM.parent, env, _MOST_BYTES)
        listing = _parse(finished.stdout)
    except (OSError, ValueError, TooMuchOutputError):
        log.warning("A price could not be looked up", exc_info=True)
        return _Listing((), time.time() + _RETRY_SECONDS)
    with contextlib.suppress(OSError):
        await anyio.to_thread.run_sync(lambda: write_atomically(path, finished.stdout, private=True))
    return listing


def _read(path: Path) -> _Listing | None:
    try:
        listing = _parse(path.read_bytes())
    except (OSError, ValueError, TypeError, KeyError):
        return None
    return listing if time.time() < listing.until else None


def _parse(data: bytes) -> _Listing:
    found = json.loads(data)
    return _Listing([Rates(**tier) for tier in found["tiers"]], float(found["until"]))
