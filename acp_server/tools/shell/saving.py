"""Saving the files whose unsaved text can reach a command in no other way.

The agent's own edits are saved unasked. The user's typing is saved only in the files that they agreed to.
"""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from acp_server.config.paths import real_path
from acp_server.tools.shell.command import Command
from acp_server.tools.shell.replacing import Target, replaced_by
from acp_server.tools.tool import ToolError
from acp_server.values import value_type
from acp_server.workspace.errors import FileError
from acp_server.workspace.sources import Snapshot
from acp_server.workspace.workspace import Workspace


@value_type
class Route:
    """How unsaved text gets to one command."""

    overlays: bool
    saves: bool
    replaced: Sequence[Target] = ()

    def is_by_overlay(self, path: Path) -> bool:
        """A mount needs a file beneath it, which then cannot be replaced."""
        real = real_path(path)
        return self.overlays and os.path.isfile(real) and not any(target.covers(real) for target in self.replaced)

    def is_by_saving(self, path: Path) -> bool:
        return self.saves and not self.is_by_overlay(path)


@value_type
class Saved:
    path: Path
    kept: Path | None  # a copy of the version on disk that it replaced, if we could not account for that


def route_for(command: Command, *, can_mount: bool) -> Route:
    """A job would see frozen text in a copy, and version control would record text that was never saved. Blocks."""
    from acp_server.policy.shell import only_looks

    git, can_mount = command.git_line, can_mount and not command.is_background
    if only_looks(command.line):
        return Route(overlays=can_mount and not git.uses, saves=False)
    if not can_mount or git.writes or any(use.name == "init" for use in git.uses):
        return Route(overlays=False, saves=True)
    return Route(overlays=True, saves=True, replaced=replaced_by(command.line, command.cwd))


async def to_be_saved(workspace: Workspace, route: Route) -> dict[Path, Snapshot]:
    """Never a file outside the workspace, nor one whose saving would lose a command's change."""
    if not route.saves:
        return {}
    unsaved = await workspace.unsaved_files(
        only=lambda path: bool(workspace.root_of(path)) and route.is_by_saving(path)
    )
    return {file.path: file for file in unsaved.files.values() if not (file.refusal or file.is_deleted)}


async def save_first(workspace: Workspace, route: Route, agreed: Collection[Path]) -> list[Saved]:
    """Raises `ToolError` if a save fails, since the command would then work on half of a change."""
    saved = []
    for path, file in (await to_be_saved(workspace, route)).items():
        if file.typed and path not in agreed:
            continue
        try:
            saved.append(Saved(path, await workspace.save(path, with_typing=path in agreed)))
        except FileError as error:
            raise ToolError(f"The command was not run. {error} Ask the user to save the file.") from None
    return saved
