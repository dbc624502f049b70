"""The stage under bubblewrap: layers over the real project, at its real path.

From the bottom: the project; `kept`, the ignored files that commands made; what running jobs have written; `shown`,
unsaved text and the draft's files; and a fresh folder for each command, which so holds just what that one changed.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from acp_server.features.shell.drafting.entries import (
    Entry,
    remove,
    status_of,
)
from acp_server.features.shell.drafting.harvest import Harvest, TooMuchError
from acp_server.features.shell.drafting.mirror import key_of
from acp_server.features.shell.drafting.reaper import Reaper
from acp_server.features.shell.drafting.root_layers import RootLayers
from acp_server.features.shell.drafting.stage import Setting, Shown
from acp_server.workspace.ignoring import VERSION_CONTROL
from sandbox import Layers

_ACROSS_DEVICES = r"(?i)cross-device link|\bEXDEV\b|os error 18"
_RENAME = (
    "In a draft, a folder that was there before the command cannot be renamed in one step (EXDEV), and nothing can "
    "be linked or renamed into the project from outside. Use `mv` or `cp`, which copy, or move_file."
)


class LayeredStage:
    def __init__(self, folder: Path, roots: Sequence[Path]) -> None:
        self._roots = {root: RootLayers(root, folder / key_of(root)) for root in roots}

    def leftovers(self) -> Harvest:
        return _harvest([(root, run, {}) for root in self._roots.values() for run in root.abandoned_runs()])

    def begin(self, shown: Shown, line: str) -> Setting:
        layers = {path: root.begin(shown[path]) for path, root in self._roots.items()}
        stores = [store for root in self._roots for name in VERSION_CONTROL if status_of(store := root / name)]
        return Setting(shown, _explain, self.locate, layers, read_only=stores)

    def end(self, setting: Setting) -> Harvest:
        runs = {path: each.upper.parent for path, each in setting.stand_ins.items() if isinstance(each, Layers)}
        return _harvest([(self._roots[path], run, setting.shown[path]) for path, run in runs.items()])

    def locate(self, root: Path, name: str) -> Path | None:
        return self._roots[root].stack().at(name).top

    def output_at(self, root: Path, name: str) -> Path | None:
        found = self.locate(root, name)
        return None if found in (root / name, self._roots[root].shown / name) else found

    def output_folders(self, root: Path) -> list[Path]:
        return list(self._roots[root].stack().places[1:-1])


def _explain(output: str) -> list[str]:
    return [_RENAME] if re.search(_ACROSS_DEVICES, output) else []


def _harvest(runs: Sequence[tuple[RootLayers, Path, Mapping[str, Entry | None]]]) -> Harvest:
    harvest, keeping = Harvest(), list[Callable[[], None]]()
    for root, run, _ in runs:
        if run in root.running:
            root.running.remove(run)
    try:
        for root, run, shown in runs:
            reaper = Reaper(root, run, shown, harvest)
            reaper.reap()
            keeping += reaper.keeping
    except TooMuchError as error:
        harvest.refuse(error)
        keeping = []
    harvest.settle += [*keeping, *(partial(remove, run) for _, run, _ in runs)]
    return harvest
