"""Keeps a folder connected to its companion, whenever it has one. Until one is found, nothing heavy is imported."""

import contextlib
import importlib
import logging
import math
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from ide_companion import discovery
from ide_companion.discovery import Listing
from ide_companion.errors import LostError, NotGreetedError
from ide_companion.siblings import Siblings

if TYPE_CHECKING:
    from ide_companion.client import Connection

WAIT_SECONDS = 5  # that a prompt gives a companion which has just been found, once our client is loaded
LOOK_SECONDS = 2
PING_SECONDS = 5
MAX_RETRY_SECONDS = 30

_LEFT = "we left it"

log = logging.getLogger(__name__)


class _Patience:
    """How long a prompt waits for a new companion.

    On a busy machine, importing mcp takes longer than the whole wait. That is no sign of a companion that hangs, so it
    does not count. The bridge imports the same after it has announced itself, and so gets as much time again.
    """

    def __init__(self) -> None:
        self.import_seconds = 0.0
        self._is_importing = False
        self._waits: set[anyio.CancelScope] = set()

    @contextlib.contextmanager
    def wait(self) -> Iterator[anyio.CancelScope]:
        with anyio.CancelScope(deadline=self._deadline()) as scope:
            self._waits.add(scope)
            try:
                yield scope
            finally:
                self._waits.remove(scope)

    async def import_client(self) -> None:
        if self.import_seconds:
            return
        started = anyio.current_time()
        self._note(is_importing=True)
        try:
            await anyio.to_thread.run_sync(importlib.import_module, f"{__package__}.client", abandon_on_cancel=True)
            self.import_seconds = anyio.current_time() - started
        finally:
            self._note(is_importing=False)

    def _note(self, *, is_importing: bool) -> None:
        self._is_importing = is_importing
        for scope in self._waits:
            scope.deadline = self._deadline()

    def _deadline(self) -> float:
        return math.inf if self._is_importing else anyio.current_time() + WAIT_SECONDS + self.import_seconds


class Link:
    def __init__(self, root: Path, env: Mapping[str, str], version: str) -> None:
        self.root, self.env = root, env
        self.listing: Listing | None = None  # of the present connection, or the last
        self._version = version
        self._connection: Connection | None = None  # the present one, or the last
        self._siblings = Siblings(version)
        self._enabled = True  # by the user, for this session
        self._allowed = True  # by the settings
        self._failures: dict[Listing, str] = {}
        self._awaited: set[Listing] = set()
        self._silent: set[Listing] = set()  # they took the call, and may yet answer another
        self._patience = _Patience()
        self._retry_seconds: float = LOOK_SECONDS
        self._retry_at = 0.0
        self._wake = anyio.Event()
        self._settled = anyio.Event()

    @property
    def connection(self) -> "Connection | None":
        return self._connection if self._connection and not self._connection.lost else None

    @property
    def broken(self) -> "Connection | None":
        """The last connection, if it broke and no other has taken its place."""
        last = self._connection
        return last if last and last.lost not in ("", _LEFT) and self.is_on else None

    @property
    def connections(self) -> list["Connection"]:
        """`connection`, and then those to the same editor's other companions for this folder."""
        return [self.connection, *self._siblings.connections] if self.connection else []

    @property
    def is_on(self) -> bool:
        return self._enabled and self._allowed

    async def run(self, on_loss: Callable[[], object] = lambda: None) -> None:
        """Look, connect and reconnect, until cancelled. `on_loss` is called after a connection has broken."""
        while True:
            self._wake = anyio.Event()
            for listing in await self._worth_trying():
                if await self._hold(listing, on_loss):
                    break
            else:
                self._settle()
                with anyio.move_on_after(LOOK_SECONDS):
                    await self._wake.wait()

    async def ready(self) -> bool:
        """Wait for the connection to a companion that is new. False if it is still to come; it is not awaited again."""
        new = set(self._matching()) - self._awaited
        with self._patience.wait() as wait:
            await self._reconsider(new)
            while not self.connection and (new - self._failures.keys()) & set(self._matching()):
                self._wake.set()
                await self._settled.wait()
            self._find_siblings()
            await self._siblings.ready()
        self._awaited |= new
        return self.connection is not None or not (wait.cancelled_caught or new & self._silent)

    def enable(self, enabled: bool) -> None:
        """Enabling also gives each companion that has failed another chance."""
        self._enabled = enabled
        self._failures.clear()
        self._awaited.clear()
        if not self.is_on and self._connection:
            self._connection.lose(_LEFT)

    def allow(self, allowed: bool) -> None:
        """Follow `ide.enabled`, which `enable` cannot overrule."""
        if allowed != self._allowed:
            self._allowed = allowed
            self.enable(self._enabled)

    def why_not(self) -> list[str]:
        """Which step failed, for each companion that there might have been."""
        if not self._allowed:
            return ["Turned off by the setting ide.enabled."]
        if not self._enabled:
            return ["Turned off for this session. /ide enable turns it on."]
        found = discovery.survey(self.root, self.env)
        tried = [
            f"The companion on port {it.announcement.port}: {self._failures.get(it, 'still connecting')}."
            for it in found.matching
        ]
        places = " or ".join(map(str, discovery.folders(self.env)))
        return tried or [f"No discovery file in {places} is for this folder.", *(f"{it}." for it in found.passed_over)]

    def _matching(self) -> list[Listing]:
        return discovery.survey(self.root, self.env).matching if self.is_on else []

    async def _reconsider(self, new: set[Listing]) -> None:
        """The companion may have died since the last ping, or a window that is more surely ours may have opened."""
        if not (connection := self.connection) or not self.listing:
            return
        await connection.ping()
        best = await self._worth_trying() if new - {self.listing} else []
        if best and best[0] in new and best[0].announcement.port != self.listing.announcement.port:
            connection.lose(_LEFT)

    async def _worth_trying(self) -> list[Listing]:
        listings = self._matching()
        self._failures = {listing: why for listing, why in self._failures.items() if listing in listings}
        if anyio.current_time() < self._retry_at:
            listings = [listing for listing in listings if listing not in self._failures]
        if len(listings) < 2:
            return listings
        from ide_companion.detection import ancestors

        named = any(discovery.is_named(listing, self.env) for listing in listings)
        return discovery.ranked(listings, self.env, [] if named else [it.pid for it in await ancestors(self.env)])

    async def _hold(self, listing: Listing, on_loss: Callable[[], object]) -> bool:
        """Stay connected for as long as it lasts. False if it never began."""
        connection = None
        try:
            await _knock(listing.announcement.port)
            await self._patience.import_client()
            from ide_companion.client import connect

            async with connect(listing.announcement, self._version, self._patience.import_seconds) as connection:
                if not self.is_on:
                    connection.lose(_LEFT)
                await self._watch(listing, connection)
            reason = connection.lost
        except LostError as error:
            reason = str(error)
            if isinstance(error, NotGreetedError):
                self._silent.add(listing)
        except Exception as error:  # a session must outlive anything that goes wrong here
            log.exception("The connection to the companion failed")
            reason = f"the connection failed on an internal error ({type(error).__name__})"
        log.info("The companion on port %d: %s", listing.announcement.port, reason)
        if reason == _LEFT:
            return True
        self._failures[listing] = reason
        self._retry_at = anyio.current_time() + self._retry_seconds
        self._retry_seconds = min(self._retry_seconds * 2, MAX_RETRY_SECONDS)
        if connection:
            on_loss()
        return connection is not None

    async def _watch(self, listing: Listing, connection: "Connection") -> None:
        self.listing, self._connection = listing, connection
        self._retry_seconds, self._retry_at = LOOK_SECONDS, -math.inf
        async with self._siblings.kept():
            self._settle()
            while not connection.lost:
                self._find_siblings()
                with anyio.move_on_after(PING_SECONDS):
                    await connection.when_lost.wait()
                await connection.ping()

    def _find_siblings(self) -> None:
        if self.connection and self.listing and not discovery.is_named(self.listing, self.env):
            self._siblings.join(self.listing, self._matching())

    def _settle(self) -> None:
        self._settled.set()
        self._settled = anyio.Event()


async def _knock(port: int) -> None:
    """A companion that was killed leaves its file behind. That is not worth importing mcp for."""
    try:
        with anyio.fail_after(WAIT_SECONDS):
            await (await anyio.connect_tcp(discovery.LOOPBACK, port)).aclose()
    except OSError:
        raise LostError("nothing listens there, so its discovery file is stale") from None
