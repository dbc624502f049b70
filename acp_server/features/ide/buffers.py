"""A companion's buffers, as the port that the workspace needs."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from acp_server.config.paths import real_path
from acp_server.workspace import encoding
from acp_server.workspace.ports import Buffer, EditorError
from ide_companion import discovery, ides
from ide_companion.errors import CompanionError, LostError
from ide_companion.link import Link

if TYPE_CHECKING:
    from ide_companion.client import Connection

OWN_CLIENT = "vscode"  # the extension's name in ACP's `clientInfo`; it also names its port in our environment
_WITH_A_BUILT_IN_CLIENT = ("zed", "jetbrains")

log = logging.getLogger(__name__)


class CompanionBuffers:
    """A companion that has gone has no buffers, so the workspace falls back on its other sources."""

    def __init__(self, link: Link, client: str) -> None:
        self.link, self._client = link, client

    @property
    def can_read(self) -> bool:
        return bool(self.link.connection and self.link.connection.has_buffers)

    @property
    def can_write(self) -> bool:
        return bool(self.link.connection and self.link.connection.can_edit)

    @property
    def can_save(self) -> bool:
        return bool(self.link.connection and self.link.connection.can_save)

    @property
    def is_the_client(self) -> bool:
        listing = self.link.listing
        return self._client == OWN_CLIENT and listing is not None and discovery.is_named(listing, self.link.env)

    @property
    def copies_the_client(self) -> bool:
        info = self.link.listing.announcement.ide_info if self.link.listing else None
        both = (ides.named(name) for name in (self._client, info.name if info else ""))
        client, companion = (ide and (ide.family or ide.name) for ide in both)
        return client == companion and client in _WITH_A_BUILT_IN_CLIENT

    async def dirty(self) -> list[Path]:
        names: list[str] = []
        for connection in self._with_buffers():
            try:
                names += await connection.dirty_buffers()
            except CompanionError as error:
                log.warning("The companion did not list its buffers: %s", error)
        return [self.ours(name) for name in dict.fromkeys(names) if Path(name).is_absolute() and "\0" not in name]

    async def read(self, path: Path) -> Buffer | None:
        found = await self._find(path)
        return found[1] if found else None

    async def write(self, path: Path, version: int, text: str) -> bool:
        if not (connection := await self._holder(path)):
            return False
        try:
            return await connection.edit(self.theirs(path), version, text)
        except CompanionError as error:
            raise EditorError(str(error)) from None

    async def save(self, path: Path, version: int) -> bool:
        if not (connection := await self._holder(path)):
            raise EditorError("the companion no longer has the file")
        try:
            return await connection.save(self.theirs(path), version)
        except CompanionError as error:
            raise EditorError(str(error)) from None

    async def errors(self, path: Path, wait_ms: int) -> list[tuple[int, str]] | None:
        if not ((connection := self.link.connection) and connection.has_diagnostics):
            return None
        try:
            found = await connection.diagnostics(self.theirs(path), wait_ms)
        except CompanionError:
            return None
        return [(each.line, each.message) for each in found if each.severity == "error"]

    def ours(self, name: str) -> Path:
        """The editor may have reached the same folder through another link."""
        path, root = Path(name), self._their_root()
        return self.link.root / path.relative_to(root) if path.is_relative_to(root) else path

    def theirs(self, path: Path) -> str:
        root = self.link.root
        name = str(self._their_root() / path.relative_to(root) if path.is_relative_to(root) else path)
        return encoding.without_new_surrogates(name, "")  # a name that is not UTF-8 cannot be sent

    def _with_buffers(self) -> list["Connection"]:
        return [connection for connection in self.link.connections if connection.has_buffers]

    async def _holder(self, path: Path) -> "Connection | None":
        if len(self.link.connections) < 2:
            return self.link.connection
        found = await self._find(path)
        return found[0] if found else None

    async def _find(self, path: Path) -> "tuple[Connection, Buffer] | None":
        """Zed opens a file in each new bridge, but sends its changes to one. That one has the highest version."""
        found = []
        for connection in self._with_buffers():
            try:
                state = await connection.read(self.theirs(path))
            except LostError:
                continue
            except CompanionError as error:
                raise EditorError(str(error)) from None
            if not state.open:
                continue
            if state.text is None or state.version is None:
                raise EditorError("the companion's answer lacks the text or its version")
            buffer = Buffer(encoding.normalise(state.text), state.version, dirty=state.dirty is not False)
            found.append((connection, buffer))
        return max(found, key=lambda it: (it[1].version, it[1].dirty), default=None)

    def _their_root(self) -> Path:
        root, listing = self.link.root, self.link.listing
        if listing and any(root.is_relative_to(folder) for folder in listing.announcement.folders):
            return root
        folder = listing.announcement.folder_holding(root) if listing else None
        return folder / real_path(root).relative_to(real_path(folder)) if folder else root
