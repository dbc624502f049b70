"""Saving the files whose unsaved text can reach a command in no other way.

The agent's own edits are saved unasked. The user's typing is saved only in the files that they agreed to.
"""

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from acp_server.agent.tool import ToolError
from acp_server.base.markdown import code
from acp_server.base.overlapping import overlapped
from acp_server.base.values import value_type
from acp_server.config.paths import real_path
from acp_server.features.shell.command import ShellCommand
from acp_server.workspace.errors import FileError
from acp_server.workspace.sources import Snapshot
from acp_server.workspace.workspace import Workspace

if TYPE_CHECKING:
    from acp_server.features.shell.unsaved.replacing import Target

_KEPT = "Saving {} replaced another version on disk, which is kept in {}"


@value_type
class Delivery:
    """How unsaved text gets to one command."""

    overlays: bool = False
    saves: bool = False
    replaced: Sequence["Target"] = ()

    def mounts(self, path: Path) -> bool:
        """Whether a copy is mounted on it. A mount needs a file beneath it, which then cannot be replaced."""
        real = real_path(path)
        return self.overlays and os.path.isfile(real) and not any(target.covers(real) for target in self.replaced)


def delivery_for(command: ShellCommand, *, can_mount: bool) -> Delivery:
    """A job would see frozen text in a copy, and version control would record text that was never saved. Blocks."""
    from acp_server.features.shell.unsaved.replacing import replaced_by
    from acp_server.policy.shell import only_looks

    git, can_mount = command.git_line, can_mount and not command.is_background
    if only_looks(command.line):
        return Delivery(overlays=can_mount and not git.uses, saves=False)
    if not can_mount or git.writes or any(use.name == "init" for use in git.uses):
        return Delivery(overlays=False, saves=True)
    return Delivery(overlays=True, saves=True, replaced=replaced_by(command.line, command.cwd))


class Saving:
    """The saves for one command. `notify` gives the user Markdown at once, so that no cancel loses it."""

    def __init__(self, workspace: Workspace, delivery: Delivery, notify: Callable[[str], None]) -> None:
        self._workspace, self._delivery, self._notify = workspace, delivery, notify
        self._agreed: Collection[Path] = ()
        self.saved: set[Path] = set()
        self.notes: list[str] = []  # for the model

    async def typing(self) -> list[Snapshot]:
        """The files that the user has to agree to."""
        return [file for file in await self._files() if file.typed]

    def agree(self, files: Iterable[Snapshot]) -> None:
        self._agreed = {file.path for file in files}

    async def carry_out(self) -> None:
        """Raises `ToolError` if a save fails, since the command would then work on half of a change."""
        files = [file for file in await self._files() if file.path in self._agreed or not file.typed]
        try:
            await overlapped(self._save, files, self._workspace.changes_at_once)
        except FileError as error:
            refusal = f"The command was not run. {error} Ask the user to save the file."
            raise ToolError("\n".join([refusal, *self.notes])) from None

    async def _save(self, file: Snapshot) -> None:
        kept = await self._workspace.writer.save(file.path, with_typing=file.path in self._agreed)
        self.saved.add(file.path)
        if kept:
            self.notes.append(_KEPT.format(file.name, kept))
            self._notify(_KEPT.format(code(file.name), code(str(kept))))

    async def _files(self) -> list[Snapshot]:
        """Never one outside the workspace, nor one whose saving would lose a command's change."""
        workspace, delivery = self._workspace, self._delivery
        if not delivery.saves:
            return []
        unsaved = await workspace.unsaved.find(
            only=lambda path: bool(workspace.root_of(path)) and not delivery.mounts(path)
        )
        by_holder = {file.path: file for file in unsaved.files.values()}  # a buffer can be reached by several names
        return [file for file in by_holder.values() if not (file.refusal or file.is_deleted)]
