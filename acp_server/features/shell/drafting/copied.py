"""The stage where there are no layers: a private copy of the project, brought up to date before each command.

A sandbox that can mount shows it at the project's real path. Elsewhere a `Mirror` translates the paths.
"""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from acp_server.features.shell.drafting.entries import (
    remove,
)
from acp_server.features.shell.drafting.harvest import Harvest, TooMuchError
from acp_server.features.shell.drafting.mirror import Mirror, key_of
from acp_server.features.shell.drafting.root_copy import RootCopy
from acp_server.features.shell.drafting.stage import Setting, Shown
from acp_server.features.shell.sandboxing.denials import GIT_WAITS

_REFUSED = (
    r"(?i)read-only file system|permission denied|operation not permitted|\b(EROFS|EACCES|EPERM|EBUSY)\b"
    r"|\bENOENT\b.*\bmkdir\b"  # which is what Node.js makes of the first, when it is to make the parents too
)
_IN_THE_POINTER = r"\.git/.*(Not a directory|Directory nonexistent)|Not a directory.*\.git/"
#: A copy's files have other inodes than the index knows. Git would read every one of them for each `status`.
_GIT_CONFIG = {"core.checkStat": "minimal", "core.trustctime": "false", "core.fsmonitor": "false"}


class CopiedStage:
    def __init__(self, folder: Path, roots: Sequence[Path], mirror: Mirror | None, private: Path) -> None:
        """Nothing inside `private` is copied."""
        self._mirror = mirror
        self._copies = {
            root: RootCopy(root, mirror.copy_of(root) if mirror else folder / key_of(root), folder, mirror, private)
            for root in roots
        }
        self._running: list[Setting] = []
        self._in_use = folder / "in-use"  # is there while the copy may hold changes that nobody has taken

    def leftovers(self) -> Harvest:
        return self._harvest() if self._in_use.exists() else Harvest()

    def begin(self, shown: Shown, line: str) -> Setting:
        real = [path for root, copy in self._copies.items() for path in copy.update(shown[root], line)]
        if self._mirror:
            self._mirror.surround([path.parent for path in real if path.name == ".git"])
            setting = Setting(shown, self._explain, self.locate, mirror=self._mirror, git_config=_GIT_CONFIG)
        else:
            stand_ins = {root: copy.path for root, copy in self._copies.items()}
            caches = [path for copy in self._copies.values() for path in copy.own_caches()]
            setting = Setting(
                shown, self._explain, self.locate, stand_ins, read_only=real, caches=caches, git_config=_GIT_CONFIG
            )
        self._in_use.touch()
        self._running.append(setting)
        return setting

    def end(self, setting: Setting) -> Harvest:
        self._running.remove(setting)
        return self._harvest()

    def locate(self, root: Path, name: str) -> Path | None:
        return self._copies[root].locate(name)

    def output_at(self, root: Path, name: str) -> Path | None:
        return self._copies[root].output_at(name)

    def output_folders(self, root: Path) -> list[Path]:
        return [self._copies[root].path]

    def _explain(self, output: str) -> list[str]:
        rows = "\n".join(row for row in output.splitlines() if re.search(_REFUSED, row))
        names = {name for copy in self._copies.values() for name in copy.lent if name.rpartition("/")[2] in rows}
        for copy in self._copies.values():
            copy.to_own |= names & copy.lent.keys()
        if not names:
            return [GIT_WAITS] if self._mirror and re.search(_IN_THE_POINTER, output) else []
        listed = ", ".join(sorted(names)[:5])
        return [f"{listed} was read-only in this draft. The next command gets a copy to write: run this one again."]

    def _harvest(self) -> Harvest:
        harvest = Harvest()
        changed = {copy: sorted(set(copy.changed())) for copy in self._copies.values()}
        try:
            for copy, names in changed.items():
                harvest.settle.append(partial(copy.accept, {name: copy.take(name, harvest) for name in names}))
        except TooMuchError as error:
            harvest.refuse(error)
            harvest.settle = [partial(copy.drop, names) for copy, names in changed.items()]
        if not self._running:
            harvest.settle.append(partial(remove, self._in_use))
        return harvest
