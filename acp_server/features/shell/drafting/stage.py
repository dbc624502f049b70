"""Where a draft's commands run: what both kinds of stage promise, and how a command is confined to one."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from acp_server.config.paths import is_within_any
from acp_server.features.shell.drafting.entries import Entry
from acp_server.features.shell.drafting.harvest import Harvest
from acp_server.features.shell.drafting.mirror import Mirror
from acp_server.features.shell.sandboxing.defaults import real_paths
from sandbox import Confinement, Layers

#: By root and then by name: what a command is to see in place of the disk's files. None is a deleted one.
Shown = Mapping[Path, Mapping[str, Entry | None]]

_MAX_NEIGHBOURS = 200


@dataclass(frozen=True, eq=False)
class Setting:
    """One command's place on a stage."""

    shown: Shown
    explain: Callable[[str], list[str]]  # what the model should know of the stage, given the command's output
    locate: Callable[[Path, str], Path | None]  # as `Stage.locate`
    stand_ins: Mapping[Path, Path | Layers] = field(default_factory=dict)
    mirror: Mirror | None = None  # where nothing can be mounted, and the command runs at other paths
    read_only: Sequence[Path] = ()  # of the real project, and seen as they are
    caches: Sequence[Path] = ()  # folders inside those, in whose place the stand-in's own are seen and written
    git_config: Mapping[str, str] = field(default_factory=dict)

    @property
    def roots(self) -> list[Path]:
        return list(self.shown)

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        env = {name: self.mirror.inward(value) for name, value in env.items()} if self.mirror else dict(env)
        if self.mirror and any(
            is_within_any(root, real_paths([Path(env.get("TMPDIR") or "/tmp")])) for root in self.roots
        ):
            env["TMPDIR"] = str(self.mirror.temp)  # the usual one holds the project, and so may be read-only
        if self.stand_ins:  # layers are another file system, and the repository may begin above them
            env["GIT_DISCOVERY_ACROSS_FILESYSTEM"] = "1"
        given = env.get("GIT_CONFIG_COUNT", "")
        for number, (key, value) in enumerate(self.git_config.items(), int(given) if given.isdecimal() else 0):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
            env["GIT_CONFIG_COUNT"] = str(number + 1)
        return env

    def confine(self, usual: Confinement, stores: Sequence[Path], *, can_protect: bool) -> Confinement:
        """Whatever was granted, neither the real project nor its repositories' `stores` can be written."""
        closed = real_paths([*stores, *self.read_only])
        writable = [path for path in usual.writable if not is_within_any(real_paths([path])[0], closed)]
        # A mount on a file that the draft has deleted would bring it back, empty.
        gone = {root / name for root, names in self.shown.items() for name, entry in names.items() if entry is None}
        hidden = [path for path in usual.hidden if path not in gone]
        if not (mirror := self.mirror):
            writable, protected = [*writable, *self.caches], [*usual.protected, *closed]
            usual = replace(usual, writable=writable, protected=protected, hidden=hidden, stand_ins=self.stand_ins)
            return replace(usual, hidden_in_stand_ins=list(filter(self._is_only_on_the_stage, hidden)))

        def copies(paths: Sequence[Path]) -> list[Path]:
            return [mirror.copy_of(path) for path in real_paths(paths) if is_within_any(path, self.roots)]

        writable = [path for path in real_paths(writable) if not is_within_any(path, self.roots)]
        if not can_protect:
            writable = [part for path in writable for part in _beside(path, [*self.roots, *closed])]
        return replace(
            usual,
            cwd=mirror.place_of(usual.cwd),
            writable=[*writable, *copies(self.roots), mirror.temp],
            protected=[*usual.protected, *copies(usual.protected), *self.roots, *closed],
            hidden=[*usual.hidden, *copies(hidden)],
            readable=[*usual.readable, *mirror.folders, *self.roots],
        )

    def _is_only_on_the_stage(self, path: Path) -> bool:
        root = next((root for root in self.roots if root in path.parents), None)
        found = root and not os.path.lexists(path) and self.locate(root, path.relative_to(root).as_posix())
        return bool(found and found.is_file() and not found.is_symlink())


class Stage(Protocol):
    """Every method blocks, and one runs at a time."""

    def leftovers(self) -> Harvest:
        """What commands changed and nobody has taken, as after a kill."""

    def begin(self, shown: Shown, line: str) -> Setting:
        """Make ready for a command."""

    def end(self, setting: Setting) -> Harvest:
        """What the command changed. Its processes have ended."""

    def locate(self, root: Path, name: str) -> Path | None:
        """Where the file or folder is that a command would see."""

    def output_at(self, root: Path, name: str) -> Path | None:
        """The same, if commands have written it and it is not in the draft. No link leads there."""

    def output_folders(self, root: Path) -> list[Path]:
        """Folders that are laid out as the root is, and between them hold all that `output_at` finds."""


def _beside(folder: Path, closed: Sequence[Path]) -> Iterator[Path]:
    """The parts of a folder that hold nothing closed."""
    if not any(path.is_relative_to(folder) for path in closed):
        yield folder
    elif folder not in closed and len(names := os.listdir(folder)) <= _MAX_NEIGHBOURS:
        for entry in (folder / name for name in names):
            yield from () if entry.is_symlink() else _beside(entry, closed)
