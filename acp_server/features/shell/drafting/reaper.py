"""Sorts what one command left in its upper folder into changes to the project, and output that is kept."""

import os
import stat
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from acp_server.features.shell.drafting.entries import (
    Entry,
    folders_of,
    is_entry,
    is_folder,
    make_folders,
    open_up,
    read_entry,
    status_of,
)
from acp_server.features.shell.drafting.harvest import Harvest
from acp_server.features.shell.drafting.output import OutputRules
from acp_server.features.shell.drafting.root_layers import RootLayers
from acp_server.features.shell.drafting.stack import Stack, merge_down, take_away
from acp_server.workspace.ignoring import VERSION_CONTROL
from sandbox.layers import is_opaque, is_whiteout, make_opaque


class Reaper:
    def __init__(self, root: RootLayers, run: Path, shown: Mapping[str, Entry | None], harvest: Harvest) -> None:
        self._root, self._upper, self._shown, self._harvest = root, run / "upper", shown, harvest
        self._began = run.stat().st_mtime_ns
        self._before = root.stack(without=run)
        after = Stack([self._upper, *self._before.places])
        self._rules = OutputRules(root.tracked, lambda name: after.at(name).top, shown)
        self.keeping: list[Callable[[], None]] = []

    def reap(self) -> None:
        if is_folder(self._upper):
            self._folder("", self._before, is_new=False)

    def _folder(self, inside: str, before: Stack, *, is_new: bool) -> None:
        """If the folder `is_new`, it replaces the one that was there."""
        folder = self._upper / inside
        open_up(folder)
        is_new = is_new or is_opaque(folder)
        found = {name: os.lstat(folder / name) for name in os.listdir(folder)}
        for last in before.names() - found.keys() if is_new else ():
            self._removed(inside + last, before.child(last))
        for last, status in found.items():
            self._entry(inside + last, status, before.child(last), is_new=is_new)

    def _entry(self, name: str, status: os.stat_result, old: Stack, *, is_new: bool) -> None:
        path, is_dir = self._upper / name, stat.S_ISDIR(status.st_mode)
        if is_whiteout(status):
            self._removed(name, old)
        elif path.name in VERSION_CONTROL and status_of(self._root.real / name):
            if not is_dir or set(os.listdir(path)) - {"index"}:  # which even `git status` writes
                self._harvest.repositories.append(self._root.real / name)
        elif self._rules.covers(name, is_dir):
            if is_new or old.is_folder != is_dir:
                self._removed(name, old)
            self._keep(name)
        elif is_dir:
            self._folder(f"{name}/", old, is_new=is_new)
            if not old.is_folder and (old.top or not os.listdir(path)):
                self._changed(name, old, read_entry(path))
        else:
            self._file(name, status, old)

    def _file(self, name: str, status: os.stat_result, old: Stack) -> None:
        if not is_entry(status):
            return  # a socket or a pipe, whose program has ended
        if not self._harvest.fits(self._root.real / name, status, status_of(old.top) if old.top else None):
            self._keep(name)
            return
        for last in old.names():
            self._removed(f"{name}/{last}", old.child(last))
        if not os.access(path := self._upper / name, os.R_OK, follow_symlinks=False):
            path.chmod(stat.S_IMODE(status.st_mode) | stat.S_IRUSR)
        entry = read_entry(path)
        self._root.times[name] = hash(entry), status.st_mtime_ns
        self._changed(name, old, entry)

    def _removed(self, name: str, old: Stack) -> None:
        if not old.top:
            return
        status = status_of(old.top)
        if self._rules.covers(name, old.is_folder):
            self.keeping.append(partial(self._take_away, name))
        elif old.is_folder:
            for last in old.names():
                self._removed(f"{name}/{last}", old.child(last))
            self.keeping.append(partial(self._drop_if_empty, name))
            self._changed(name, old, None)
        elif is_entry(status) and self._harvest.fits(self._root.real / name, status):
            self._changed(name, old, None)
        else:
            self.keeping.append(partial(self._take_away, name))

    def _changed(self, name: str, old: Stack, after: Entry | None) -> None:
        path, status = self._root.real / name, old.top and status_of(old.top)
        if name in self._shown:
            self._harvest.add(path, self._shown[name], after)
        elif not (old.top and status):
            self._harvest.add(path, None, after)
        elif old.is_folder:
            self._harvest.add(path, read_entry(old.places[-1]), after)
        elif status.st_ctime_ns <= self._began:
            self._harvest.add(path, read_entry(old.top), after)
        elif (real := status_of(path)) and real.st_ctime_ns > self._began:
            self._harvest.add_overtaken(path, after)
        else:  # it was drafted only after this job began
            self._harvest.add(path, read_entry(path), after)

    def _keep(self, name: str) -> None:
        self.keeping.append(lambda: merge_down(self._upper / name, self._in_kept(name), self._on_disk(name)))

    def _take_away(self, name: str) -> None:
        if (on_disk := self._on_disk(name)).top or Stack([self._root.kept]).at(name).top:
            take_away(self._in_kept(name), on_disk)

    def _drop_if_empty(self, name: str) -> None:
        if kept := Stack([self._root.kept]).at(name).top:
            with suppress(OSError):
                kept.rmdir()

    def _in_kept(self, name: str) -> Path:
        kept, real = self._root.kept, self._root.real
        for folder in reversed([*folders_of(name)]):
            if status_of(kept / folder) and not is_folder(kept / folder):  # what it hid has to stay hidden
                make_opaque(make_folders(kept, folder, real))
            make_folders(kept, folder, real)
        return kept / name

    def _on_disk(self, name: str) -> Stack:
        return Stack([self._root.real]).at(name)
