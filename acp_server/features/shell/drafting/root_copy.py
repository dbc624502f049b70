"""The copy of one folder of the workspace, and an index by which changes on either side are found."""

import marshal
import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from acp_server.base.private_files import write_atomically
from acp_server.features.shell.drafting import dependencies
from acp_server.features.shell.drafting.entries import (
    Entry,
    clone,
    folders_of,
    is_entry,
    is_folder,
    make_folders,
    open_up,
    read_entry,
    remove,
    status_of,
    write_entry,
)
from acp_server.features.shell.drafting.harvest import Harvest
from acp_server.features.shell.drafting.mirror import Mirror, key_of
from acp_server.features.shell.drafting.output import OutputRules, Tracked
from acp_server.features.shell.drafting.survey import Stamp, Survey, stamp_of

#: Where a file of the copy came from: the stamp of the real file, or an `Entry` as a plain tuple.
_Source = tuple[Any, ...]


class RootCopy:
    def __init__(self, real: Path, path: Path, folder: Path, mirror: Mirror | None, private: Path) -> None:
        self._real, self.path, self._mirror, self._private = real, path, mirror, private
        self._record, self._tracked = folder / f"{key_of(real)}.index", Tracked(real)
        self._files: dict[str, tuple[Stamp | None, _Source]] = {}  # as we last left or saw each
        self._folders: set[str] = set()  # the real ones that have been made here
        self._large: dict[str, bool] = {}  # for each ignored folder
        self._own: set[str] = set()  # dependency folders that have been copied
        self.lent: dict[str, list[int]] = {}
        self.to_own: set[str] = set()
        self._drafted: list[str] = []
        try:
            saved = marshal.loads(self._record.read_bytes())
            self._files, self._folders, self._large, self._own, self.lent, self._drafted = saved
        except (OSError, EOFError, ValueError, TypeError):
            remove(path)  # nothing says what in it is a change
        path.mkdir(parents=True, exist_ok=True)

    def locate(self, name: str) -> Path | None:
        if not self._mirror and any(name == folder or name.startswith(f"{folder}/") for folder in self.lent):
            return self._real / name if status_of(self._real / name) else None
        return self.path / name if status_of(self.path / name) else None

    def output_at(self, name: str) -> Path | None:
        status, known = self._status(name), self._files.get(name)
        is_written = status and not (known and known[0] == stamp_of(status))
        return self.path / name if is_written and self.locate(name) == self.path / name else None

    def update(self, shown: Mapping[str, Entry | None], line: str) -> list[Path]:
        """Gives the parts of the real folder that are not in the copy: repositories, and what is lent."""
        survey = Survey(self._tracked, self._large, self._private)
        before = self._summary()
        self._drafted = list(shown)
        self._lend(survey.to_lend, shown, line)
        files = {name for name, entry in shown.items() if entry and not entry.is_folder}
        wanted: dict[str, _Source] = {name: stamp for name, stamp in survey.files.items() if name not in shown}
        wanted |= {name: tuple(entry) for name, entry in shown.items() if entry and name in files}
        folders = survey.folders - shown.keys() | {name for name, entry in shown.items() if entry and entry.is_folder}
        for name in files & survey.folders:  # the draft has a file there
            wanted = {each: source for each, source in wanted.items() if not each.startswith(f"{name}/")}
            folders = {each for each in folders if not each.startswith(f"{name}/")}
        stale = [name for name, source in wanted.items() if name not in self._files or self._files[name][1] != source]
        gone = (self._files.keys() | set(filter(self._status, shown.keys() - wanted.keys()))) - wanted.keys()
        # Output that a command removed with its folder stays removed, whatever has the folder's name meanwhile.
        gone = {name for name in gone if name in shown or name not in survey.files or self._status(name)}
        try:
            for name in gone:
                self._remove(name, is_drafted=name in shown)
            folders |= {folder for name in (*files, *(folders & shown.keys())) for folder in folders_of(name)}
            for name in sorted(self._folders - folders, reverse=True):
                with suppress(OSError):
                    if self._status(name):
                        (self.path / name).rmdir()
                    self._folders.remove(name)
            for name in sorted(folders - self._folders):
                make_folders(self.path, name, self._real)
                self._folders.add(name)
            made: dict[str, Path] = {}
            for name in stale:
                self._put(name, wanted[name], made)
        finally:
            if stale or gone or before != self._summary():
                self._save()
        return [*survey.stores, *(self._real / name for name in self.lent)]

    def own_caches(self) -> list[Path]:
        """The real caches inside what is lent. The copy gets a folder to mount in the place of each."""
        names = [f"{name}/{cache}" for name in self.lent for cache in dependencies.caches_in(self._real / name)]
        for name in names:
            make_folders(self.path, name, self._real)
        return [self._real / name for name in names]

    def changed(self) -> Iterator[str]:
        """The files and folders, other than output, that are not as we left them."""
        rules = OutputRules(self._tracked, self.locate, self._drafted)
        pending, seen, folders, passed = [""], set[str](), set[str](), list[str]()
        while pending:
            inside = pending.pop()
            open_up(self.path / inside)
            with os.scandir(self.path / inside) as entries:
                for entry in entries:
                    name = inside + entry.name
                    if entry.is_dir(follow_symlinks=False):
                        is_output = name in self.lent or rules.covers(name, True)
                        (passed if is_output else pending).append(f"{name}/")
                        folders.add(name)
                        if not is_output and name not in self._folders:
                            yield name
                    elif (status := status_of(entry.path)) and is_entry(status):
                        seen.add(name)
                        is_known = name in self._files and self._files[name][0] == stamp_of(status)
                        if not is_known and not rules.covers(name, False):
                            yield name
        output = tuple(passed)
        for name in self._files.keys() - seen:
            if self._files[name][0] and not name.startswith(output) and not rules.covers(name, False):
                yield name
        yield from (
            name for name in self._folders - folders if not (name.startswith(output) or rules.covers(name, True))
        )

    def take(self, name: str, harvest: Harvest) -> tuple[Stamp | None, _Source] | None:
        """Add the file's change to the harvest, and give what to remember of it."""
        real, status = self._real / name, self._status(name)
        source = self._files[name][1] if name in self._files else None
        stamp, on_disk = stamp_of(status) if status and is_entry(status) else None, status_of(real)
        if not harvest.fits(real, status, on_disk):
            return stamp, source or ()
        after = read_entry(self.path / name) if status else None
        if after and self._mirror:
            after = after._replace(data=self._mirror.outward_bytes(after.data))
        known = (stamp, tuple(after)) if after and stamp else None
        if name in self._folders:
            harvest.add(real, read_entry(real) if is_folder(real) else Entry(b"", stat.S_IFDIR | 0o755), after)
        elif not source:
            if not (after and after.is_folder and os.listdir(self.path / name)):
                harvest.add(real, None, after)
        elif isinstance(source[0], bytes):
            harvest.add(real, Entry(*source), after)
        elif not on_disk or stamp_of(on_disk) != source:
            harvest.add_overtaken(real, after)
        elif (before := read_entry(real)) == after:
            return stamp, source
        else:
            harvest.add(real, before, after)
        return known

    def accept(self, taken: Mapping[str, tuple[Stamp | None, _Source] | None]) -> None:
        for name, known in taken.items():
            if known:
                self._files[name] = known
            else:
                self._files.pop(name, None)
            (self._folders.add if self._is_folder(name) else self._folders.discard)(name)
        if taken:
            self._save()

    def drop(self, names: Sequence[str]) -> None:
        """The next update puts back what was there."""
        for name in names:
            self._remove(name, is_drafted=True)
            (self._folders.add if self._is_folder(name) else self._folders.discard)(name)
        self._save()

    def _lend(self, folders: Sequence[str], shown: Mapping[str, Entry | None], line: str) -> None:
        self.lent = {name: self.lent.get(name, []) for name in folders if name not in self._own}
        for name in list(self.lent):
            real = self._real / name
            if self._mirror and self.lent[name] != (stamp := dependencies.stamp_of(real)):
                dependencies.link_into(real, make_folders(self.path, name, self._real), self._mirror.inward)
                self.lent[name] = stamp
            is_drafted = any(each.startswith(f"{name}/") for each in shown)
            is_written = dependencies.is_written_by(line, real) or (
                not self._mirror and dependencies.lacks_cache_for(line, real)
            )
            if is_drafted or is_written or name in self.to_own:
                if not self._mirror and self._status(name):
                    remove(self.path / name)  # of a copy that was cut short
                dependencies.copy_into(real, make_folders(self.path, name, self._real), only_linked=bool(self._mirror))
                self._own.add(name)
                del self.lent[name]
            elif not self._mirror:
                make_folders(self.path, name, self._real)

    def _put(self, name: str, source: _Source, made: dict[str, Path]) -> None:
        folder, _, last = name.rpartition("/")
        real, known = self._real / name, self._files.get(name)
        if isinstance(source[0], bytes):
            made.clear()  # a link may be about to take a folder's place
            write_entry(path := make_folders(self.path, folder, self._real) / last, Entry(*source), real)
        else:
            if folder not in made:
                made[folder] = make_folders(self.path, folder, self._real)
            status = status_of(path := made[folder] / last)
            is_left_over = bool(status and stat.S_ISDIR(status.st_mode))
            if not is_left_over and (status and stamp_of(status)) != (known and known[0]):
                self._files[name] = (known[0] if known else None), source
                return  # output, which a command has made its own
            try:
                if status and (entry := read_entry(real)):
                    write_entry(path, entry, real)  # with a new time, so that it is built again
                else:
                    remove(path)
                    clone(real, path)
            except (FileNotFoundError, PermissionError):
                return  # it has just gone, or the user cannot read it either
        self._files[name] = stamp_of(path.lstat()), source

    def _remove(self, name: str, *, is_drafted: bool) -> None:
        known, status = self._files.pop(name, None), self._status(name)
        if status and is_entry(status) and (is_drafted or (known and known[0] == stamp_of(status))):
            remove(self.path / name)

    def _is_folder(self, name: str) -> bool:
        return bool((status := self._status(name)) and stat.S_ISDIR(status.st_mode))

    def _status(self, name: str) -> os.stat_result | None:
        """None if a link is on the way."""
        return status_of(self.path / name) if all(is_folder(self.path / each) for each in folders_of(name)) else None

    def _summary(self) -> object:
        return len(self._folders), len(self._large), len(self._own), dict(self.lent), self._drafted

    def _save(self) -> None:
        state = self._files, self._folders, self._large, self._own, self.lent, self._drafted
        write_atomically(self._record, marshal.dumps(state), private=True, durable=False)
