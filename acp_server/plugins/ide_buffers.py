"""A companion's buffers, as the port that the workspace needs."""

import logging
from pathlib import Path

from acp_server.config.paths import real_path
from acp_server.workspace import encoding
from acp_server.workspace.ports import Buffer, EditorError
from ide_companion import discovery
from ide_companion.errors import CompanionError, LostError
from ide_companion.link import Link

OWN_CLIENT = "vscode"  # the extension's name in ACP's `clientInfo`; it also names its port in our environment

log = logging.getLogger(__name__)


class CompanionBuffers:
    """A companion that has gone has no buffers, so the workspace falls back on its other sources."""

    def __init__(self, link: Link, client: str) -> None:
        self._link, self._client = link, client

    @property
    def can_read(self) -> bool:
        return bool(self._link.connection and self._link.connection.has_buffers)

    @property
    def can_write(self) -> bool:
        return bool(self._link.connection and self._link.connection.can_edit)

    @property
    def can_save(self) -> bool:
        return bool(self._link.connection and self._link.connection.can_save)

    @property
    def is_the_client(self) -> bool:
        listing = self._link.listing
        return self._client == OWN_CLIENT and listing is not None and discovery.is_named(listing, self._link.env)

    async def dirty(self) -> list[Path]:
        if not (connection := self._link.connection) or not connection.has_buffers:
            return []
        try:
            names = await connection.dirty_buffers()
        except CompanionError as error:
            log.warning("The companion did not list its buffers: %s", error)
            return []
        return [self.ours(name) for name in names if Path(name).is_absolute() and "\0" not in name]

    async def read(self, path: Path) -> Buffer | None:
        if not (connection := self._link.connection) or not connection.has_buffers:
            return None
        try:
            state = await connection.read(self.theirs(path))
        except LostError:
            return None
        except CompanionError as error:
            raise EditorError(str(error)) from None
        if not state.open:
            return None
        if state.text is None or state.version is None:
            raise EditorError("the companion's answer lacks the text or its version")
        return Buffer(encoding.normalise(state.text), state.version, dirty=state.dirty is not False)

    async def write(self, path: Path, version: int, text: str) -> bool:
        if not (connection := self._link.connection):
            return False
        try:
            return await connection.edit(self.theirs(path), version, text)
        except CompanionError as error:
            raise EditorError(str(error)) from None

    async def save(self, path: Path, version: int) -> bool:
        if not (connection := self._link.connection):
            raise EditorError("the companion has gone")
        try:
            return await connection.save(self.theirs(path), version)
        except CompanionError as error:
            raise EditorError(str(error)) from None

    def ours(self, name: str) -> Path:
        """The editor may have reached the same folder through another link."""
        path, root = Path(name), self._their_root()
        return self._link.root / path.relative_to(root) if path.is_relative_to(root) else path

    def theirs(self, path: Path) -> str:
        root = self._link.root
        name = str(self._their_root() / path.relative_to(root) if path.is_relative_to(root) else path)
        return encoding.without_new_surrogates(name, "")  # a name that is not UTF-8 cannot be sent

    def _their_root(self) -> Path:
        root, listing = self._link.root, self._link.listing
        if listing and any(root.is_relative_to(folder) for folder in listing.announcement.folders):
            return root
        folder = listing.announcement.folder_holding(root) if listing else None
        return folder / real_path(root).relative_to(real_path(folder)) if folder else root
