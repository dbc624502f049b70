"""Things that users define in folders of files: read at first use, and again when the files change."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Generic, TypeVar

from acp_server.base.told import Told
from acp_server.base.values import value_type
from acp_server.config.configuration import Configuration

T = TypeVar("T")


class Tier(StrEnum):
    BUILT_IN = "built-in"
    EXTENSION = "extension"
    USER = "user"
    WORKSPACE = "workspace"


@value_type
class Folder:
    path: Path
    tier: Tier
    extension: str = ""

    @property
    def owner(self) -> str:
        return self.extension or self.tier.value


@value_type
class Definitions(Generic[T]):
    items: Mapping[str, T]
    problems: Sequence[str]  # one for each file that was left out


class DefinitionFolders(Generic[T]):
    """The definitions in some folders. Making one does no I/O."""

    def __init__(
        self,
        configuration: Configuration,
        folders: Callable[[], Sequence[Folder]],
        read: Callable[[Sequence[Folder]], Definitions[T]],
        watched: Callable[[Path], Iterable[Path]],
        changed: Callable[[], None],
    ) -> None:
        """`watched` gives the paths in a folder whose change matters."""
        self._configuration, self._folders, self._read = configuration, folders, read
        self._watched, self._changed = watched, changed
        self._read_from: Sequence[Folder] | None = None
        self._stock: Definitions[T] | None = None
        self._told = Told()

    @property
    def stock(self) -> Definitions[T]:
        if self._stock is None:
            self._configuration.watch(self._paths, self.reload)
            self._configuration.on_change(self.reload)
        folders = self._folders()
        if self._stock is None or folders != self._read_from:
            self._read_from, self._stock = folders, self._read(folders)
        return self._stock

    def reload(self) -> None:
        before, self._read_from = self._stock, None
        if self.stock != before:
            self._changed()

    def new_problems(self) -> list[str]:
        """The problems not yet given. One that goes and comes back is given again."""
        return self._told.new_among(self.stock.problems)

    def _paths(self) -> list[Path]:
        return [path for folder in self._folders() for path in self._watched(folder.path)]
