"""The layers over one folder of the workspace, and keeping `shown` equal to what commands are to see."""

import os
import stat
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from acp_server.features.shell.drafting.entries import (
    Entry,
    folders_of,
    is_entry,
    is_folder,
    make_folders,
    read_entry,
    remove,
    status_of,
    write_entry,
)
from acp_server.features.shell.drafting.output import Tracked
from acp_server.features.shell.drafting.stack import Stack
from sandbox import Layers
from sandbox.layers import make_whiteout


class RootLayers:
    def __init__(self, real: Path, folder: Path) -> None:
        self.real, self.kept, self.shown, self._runs = real, folder / "kept", folder / "shown", folder / "runs"
        self.tracked = Tracked(real)
        self.running: list[Path] = []
        #: When commands wrote the draft's files. With later times, what they built from them would be built again.
        self.times: dict[str, tuple[int, int]] = {}  # the hash of the entry, and its time
        self._written: dict[str, Entry | None] = {}
        self._is_read = False
        for each in (self.kept, self.shown, self._runs):
            each.mkdir(parents=True, exist_ok=True)

    def abandoned_runs(self) -> list[Path]:
        return [run for run in self._runs.iterdir() if run not in self.running]

    def stack(self, without: Path | None = None) -> Stack:
        jobs = [run / "upper" for run in reversed(self.running) if run != without]
        return Stack([self.shown, *jobs, self.kept, self.real])

    def begin(self, files: Mapping[str, Entry | None]) -> Layers:
        self._show(files)
        run = Path(tempfile.mkdtemp(dir=self._runs))
        layers = Layers(self.stack().places[-2::-1], run / "upper", run / "work")
        layers.work.mkdir()
        layers.upper.mkdir()
        layers.upper.chmod(stat.S_IMODE(self.real.stat().st_mode))
        self.running.append(run)
        return layers

    def _show(self, files: Mapping[str, Entry | None]) -> None:
        if not self._is_read:
            self._written, self._is_read = dict(_entries_in(self.shown)), True
        beneath = Stack(self.stack().places[1:])
        wanted = {name: entry for name, entry in files.items() if entry}
        wanted |= self._withdrawn(files)
        in_use = {folder for name in wanted for folder in folders_of(name)}
        gone = self._gone([name for name, entry in files.items() if not (entry or name in in_use)], beneath)
        covers = gone | {name for name, entry in wanted.items() if not entry.is_folder}
        layer = {**wanted, **dict.fromkeys(gone)}
        layer = {name: entry for name, entry in layer.items() if covers.isdisjoint(folders_of(name))}
        for name in sorted(self._written.keys() - layer.keys(), reverse=True):
            if not ((entry := self._written.pop(name)) and entry.is_folder):
                remove(self.shown / name)
            for folder in (name, *folders_of(name)):
                with suppress(OSError):
                    (self.shown / folder).rmdir()
        for name, entry in layer.items():
            if entry and entry.is_folder:
                make_folders(self.shown, name, self.real)
            elif name not in self._written or self._written[name] != entry:
                self._write(name, entry)
            self._written[name] = entry

    def _withdrawn(self, files: Mapping[str, Entry | None]) -> Iterator[tuple[str, Entry]]:
        """The disk's version of each file that is no longer drafted, while its own time would pass for built."""
        taken = {folder for name in files for folder in (name, *folders_of(name))}
        for name in self._written.keys() - taken if os.listdir(self.kept) else ():
            if any(folder in files for folder in folders_of(name)):
                continue
            real = Stack([self.real]).at(name).top
            on_disk, shown = real and status_of(real), status_of(self.shown / name)
            if not (real and on_disk and shown and is_entry(shown) and on_disk.st_ctime_ns <= shown.st_ctime_ns):
                continue
            if is_entry(on_disk) and (entry := read_entry(real)):
                yield name, entry

    def _gone(self, deleted: Sequence[str], beneath: Stack) -> set[str]:
        """What needs a whiteout. A folder stays for as long as the user has something in it."""
        gone = set[str]()
        for name in sorted(deleted, reverse=True):
            stack = beneath.at(name)
            if stack.top and all(f"{name}/{last}" in gone or not stack.child(last).top for last in stack.names()):
                gone.add(name)
        return gone

    def _write(self, name: str, entry: Entry | None) -> None:
        folder, _, last = name.rpartition("/")
        path = make_folders(self.shown, folder, self.real) / last
        if entry is None:
            remove(path)
            make_whiteout(path)
            return
        made, time = self.times.pop(name, (0, 0))
        write_entry(path, entry, self.real / name)
        if made == hash(entry):
            os.utime(path, ns=(time, time), follow_symlinks=False)


def _entries_in(folder: Path, inside: str = "") -> Iterator[tuple[str, Entry | None]]:
    for last in os.listdir(folder):
        yield inside + last, read_entry(folder / last)
        if is_folder(folder / last):
            yield from _entries_in(folder / last, f"{inside}{last}/")
