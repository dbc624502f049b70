"""`additional_permissions`: what the model asks for, turned into grants that will do what they say."""

import os
import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from pydantic import Field

from acp_server.agent.tool import Params, ToolError
from acp_server.features.shell.sandboxing.defaults import real_paths
from acp_server.features.shell.sandboxing.grants import Grants

MAX_GRANTED_PATHS = 16


class PathPermissions(Params):
    read: list[str] = Field(default=[], max_length=MAX_GRANTED_PATHS)
    write: list[str] = Field(
        default=[], max_length=MAX_GRANTED_PATHS, description="A folder that is still to be made ends in /."
    )


class Permissions(Params):
    network: bool | None = None
    file_system: PathPermissions | None = Field(default=None, alias="fileSystem")
    env: list[str] = Field(default=[], max_length=MAX_GRANTED_PATHS, description="Names of withheld variables.")


def variables_asked(asked: Permissions, blocked: Collection[str]) -> Grants:
    """Raises `ToolError` for one that no answer could give."""
    names = [name.removeprefix("$") for name in asked.env]
    for name in names:
        if not re.fullmatch(r"[\w.:/-]+", name):
            raise ToolError("additional_permissions.env takes the names of variables, without values.")
        if name.upper() in map(str.upper, blocked):
            raise ToolError(f"The user's settings keep {name} from every command, so it cannot be granted.")
    return Grants(variables=names)


def access_asked(asked: Permissions, resolve: Callable[[str], Path], hidden: Sequence[Path]) -> Grants:
    """The grants, by real path, so the dialog names what is opened. Blocks, and raises `ToolError`.

    What is `hidden` from the command can be asked for even if only a draft has it.
    """
    paths = asked.file_system or PathPermissions()
    if not all(name.isprintable() and name.strip() for name in (*paths.read, *paths.write)):
        raise ToolError("A path in additional_permissions is empty or holds a control character.")
    for name in (*paths.read, *(name for name in paths.write if not name.endswith("/"))):
        if not os.path.exists(path := resolve(name)) and real_paths([path])[0] not in hidden:
            parent = next(filter(os.path.exists, path.parents))
            raise ToolError(
                f"{path} does not exist, so it cannot be granted. Ask for {parent}, which does, "
                "or end the path with / to have it made as a folder that can be written."
            )
    read, write = (real_paths(map(resolve, names)) for names in (paths.read, paths.write))
    devices = [path for path in read if path.is_relative_to("/dev")]  # no mount makes a device read-only
    return Grants([path for path in read if path not in devices], [*write, *devices], bool(asked.network))
