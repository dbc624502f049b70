"""What the user lets a command do beyond the sandbox's default, and the grants that last."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from acp_server.base.private_files import write_atomically
from acp_server.base.terminal_text import visible
from acp_server.base.values import value_type
from acp_server.config.documents import ProjectRecord
from acp_server.config.files import ConfigError
from acp_server.config.paths import real_path, state_dir
from acp_server.config.validation import CamelModel


@value_type
class Grants:
    """The paths have no symbolic links in them."""

    read: Sequence[Path] = ()
    write: Sequence[Path] = ()
    network: bool = False
    variables: Sequence[str] = ()  # that would be withheld as secrets

    def __bool__(self) -> bool:
        return bool(self.read or self.write or self.network or self.variables)

    def __or__(self, other: "Grants") -> "Grants":
        return Grants(
            list(dict.fromkeys([*self.read, *other.read])),
            list(dict.fromkeys([*self.write, *other.write])),
            self.network or other.network,
            list(dict.fromkeys([*self.variables, *other.variables])),
        )

    def __sub__(self, other: "Grants") -> "Grants":
        """Subtract by name: granting a folder does not lift the rules of what it holds."""
        return Grants(
            [path for path in self.read if path not in (*other.read, *other.write)],
            [path for path in self.write if path not in other.write],
            self.network and not other.network,
            [name for name in self.variables if name not in other.variables],
        )

    def __str__(self) -> str:
        return ", ".join(self.phrases())

    def phrases(self) -> list[str]:
        """Each can follow "may"."""
        found = [
            *(f"read {path}" for path in self.read),
            *(f"write {path}" for path in self.write),
            *(["use the network"] if self.network else []),
            *(f"use the secret ${name}" for name in self.variables),
        ]
        return [visible(phrase).replace("\n", "\\n") for phrase in found]


class SavedGrants(CamelModel):
    """What every command in one project may do beyond the sandbox's default."""

    version: Literal[1] = 1
    project: str
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    network: bool = False
    variables: tuple[str, ...] = ()


class LastingGrants(ProjectRecord[SavedGrants]):
    def __init__(self, project: Path) -> None:
        super().__init__(SavedGrants, state_dir() / "grants", project)
        self.for_conversation = Grants()

    def for_project(self) -> Grants:
        """Raises `ConfigError`."""
        if not (saved := self.read()):
            return Grants()
        return Grants([*map(Path, saved.read)], [*map(Path, saved.write)], saved.network, saved.variables)

    def current(self) -> Grants:
        """The grants, less any path that has since become a link. Raises `ConfigError`."""
        given = self.for_conversation | self.for_project()
        read, write = ([path for path in paths if real_path(path) == path] for paths in (given.read, given.write))
        return Grants(read, write, given.network, given.variables)

    def remember(self, grants: Grants) -> None:
        self.for_conversation |= grants

    def save(self, grants: Grants) -> None:
        """If they cannot be saved, they hold for the conversation, and `ConfigError` is raised."""
        try:
            total = self.for_project() | grants
            read, write = (tuple(map(str, paths)) for paths in (total.read, total.write))
            saved = SavedGrants(
                project=self.project, read=read, write=write, network=total.network, variables=(*total.variables,)
            )
            write_atomically(self.path, f"{saved.model_dump_json(indent=2)}\n".encode(), private=True)
        except (OSError, ValueError, ConfigError) as error:
            self.remember(grants)
            raise ConfigError(str(error)) from error

    def forget(self) -> None:
        self.for_conversation = Grants()
        super().forget()
