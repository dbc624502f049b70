"""The files as they would be partway through a rewind, for its preview. Changes nothing."""

import os
import stat
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from acp_server.conversations.checkpoints import Move
from acp_server.features.rewind.layers import renamed
from acp_server.workspace import renaming
from acp_server.workspace.reverting import Reversal, plan_reversal
from acp_server.workspace.versions import Transition, is_kind, without
from acp_server.workspace.workspace import Workspace


class Rehearsal:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.reversals: list[Reversal] = []  # one for each file, under its present name
        self._planned: dict[Path, int] = {}  # their indexes, by the name that the file would have by now
        self._moves: list[Move] = []
        self._replaced: set[Path] = set()  # files and links that stand where a folder is to come back

    async def revert(self, path: Path, changes: Sequence[Transition]) -> None:
        """Raises `FileError`."""
        if (index := self._planned.get(path)) is not None:
            self.reversals[index] = replace(
                self.reversals[index], target=without(self.reversals[index].target, changes)
            )
            return
        present = self._present_name(path)
        if present is None or (self._replaced and not self._replaced.isdisjoint(present.parents)):
            reversal = Reversal(path, None, without(None, changes), None)
        else:
            reversal = await plan_reversal(self._workspace, present, changes)
        if reversal.now and reversal.changes_content and is_kind(stat.S_IFDIR, reversal.target):
            self._replaced.add(reversal.path)
        self._planned[path] = len(self.reversals)
        self.reversals.append(reversal)

    def move(self, move: Move) -> None:
        kept = {path: index for path, index in self._planned.items() if not path.is_relative_to(move.destination)}
        self._planned = {renamed(path, move.source, move.destination): index for path, index in kept.items()}
        self._moves.append(move)

    def exists(self, path: Path) -> bool:
        if path in self._planned:
            return self.reversals[self._planned[path]].target is not None
        present = self._present_name(path)
        inside = (
            each for each in [*self._planned, *(move.destination for move in self._moves)] if path in each.parents
        )
        return bool(present and os.path.lexists(present)) or any(map(self.exists, inside))

    def is_free(self, path: Path, mover: Path) -> bool:
        """Nothing would be there, but for empty folders."""
        if not self.exists(path):
            return True
        present = self._present_name(path)
        if present is None or path in self._planned or not renaming.is_taken(present, mover):
            return bool(present and path not in self._planned)
        files = (each for each in renaming.contents(present) if not renaming.is_folder(each))
        return not any(self.exists(renamed(file, present, path)) for file in files)

    def _present_name(self, path: Path) -> Path | None:
        """None if whatever has this name now would have moved away."""
        for move in reversed(self._moves):
            if path.is_relative_to(move.source):
                return None
            path = renamed(path, move.destination, move.source)
        return path
