"""Finding the git hooks, and the config that runs code, that a command changed. Everything here blocks.

The user's own git would run them outside the sandbox. So each change is put back, until the user accepts it.
"""

import functools
import itertools
import os
import re
import shutil
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from acp_server.base.values import value_type
from acp_server.config.files import ConfigError
from acp_server.config.git_config import entries, plain_git, runs_code
from acp_server.config.paths import real_path
from acp_server.features.shell.git.lines import place
from acp_server.features.shell.git.repositories import Repository, git_folders, repository_at, repository_of

MAX_WORDS_FOLLOWED = 64
MAX_FOLDERS_SEARCHED = 500
#: File times come from a clock that lags by up to a tick.
_TICK_NS = 20_000_000
_USUAL_COMMONDIR = b"../.."


@value_type
class Content:
    data: bytes  # of a link, what it names
    mode: int


@value_type
class FileChange:
    """A hook, a pointer that tells git where its hooks and config are, or a config whose keys cannot be read."""

    path: Path
    before: Content | None
    after: Content | None

    def undo(self) -> None:
        self._put(self.before)

    def redo(self) -> None:
        self._put(self.after)

    def _put(self, content: Content | None) -> None:
        if os.path.isdir(self.path) and not self.path.is_symlink():
            shutil.rmtree(self.path)  # a folder of hooks, each of which is a change of its own, gives way to a link
        self.path.unlink(missing_ok=True)
        if content:
            self.path.parent.mkdir(exist_ok=True)
            if stat.S_ISLNK(content.mode):
                self.path.symlink_to(os.fsdecode(content.data))
            else:
                self.path.write_bytes(content.data)
                self.path.chmod(stat.S_IMODE(content.mode))


@value_type
class ConfigChange:
    """One key, so that the rest of what the command wrote in the file stands."""

    path: Path
    key: str
    before: Sequence[str]
    after: Sequence[str]

    def undo(self) -> None:
        self._put(self.before)

    def redo(self) -> None:
        self._put(self.after)

    def _put(self, values: Sequence[str]) -> None:
        config = functools.partial(plain_git, "config", "--file", str(self.path))
        if any(key.lower() == self.key.lower() for key, _ in entries(self.path)):
            config("--unset-all", "--", self.key)
        for value in values:
            config("--add", "--", self.key, value)


GitChange = FileChange | ConfigChange


class GitGuard:
    """Made just before a command starts."""

    def __init__(self, line: str, folders: Sequence[Path], is_watched: Callable[[Path], bool], *, by_git: bool) -> None:
        """It covers the repositories of `folders`, those directly in them, and those that the line names.

        With `by_git`, the line only runs git, which may change hooks in a work tree as it does any tracked file.
        """
        words = (word.partition("/.git/")[0] for word in re.split(r"""[\s;&|<>()='"]+""", line) if word)
        named = (place(folders[0], word) for word in itertools.islice(words, MAX_WORDS_FOLLOWED))
        self._folders, self._named = list(dict.fromkeys(folders)), list(dict.fromkeys(named))
        self._is_watched, self._by_git = is_watched, by_git
        self.start()

    def start(self) -> None:
        """Take the present state as the one to compare with."""
        self._started = time.time_ns() - _TICK_NS
        repositories = self._repositories()
        self._git_folders = {folder for repository in repositories for folder in git_folders(repository.store)}
        self._hook_folders = {folder for repository in repositories for folder in _other_hook_folders(repository)}
        self._files = self._read_files(self._git_folders)
        self._config_texts = {file: _content(file) for file in self._config_files(self._git_folders)}
        self._configs = {file: _entries_of(file) for file in self._config_texts}

    def changes(self) -> list[GitChange]:
        found = {folder for repository in self._repositories() for folder in git_folders(repository.store)}
        folders = {folder for folder in found | self._git_folders if os.path.isfile(folder / "HEAD")}
        return [*self._file_changes(folders), *self._config_changes(folders)]

    def _repositories(self) -> set[Repository]:
        children = itertools.islice(itertools.chain(*map(_subfolders, self._folders)), MAX_FOLDERS_SEARCHED)
        named = map(real_path, filter(os.path.isdir, self._named))
        tops = (folder for folder in children if os.path.lexists(folder / ".git"))
        return set(filter(None, [*map(repository_of, [*self._folders, *named]), *map(repository_at, tops)]))

    def _read_files(self, folders: Iterable[Path]) -> dict[Path, Content]:
        paths = [folder / name for folder in folders for name in ("commondir", "hooks")]
        hook_folders = [*(path for path in paths if not path.is_symlink()), *self._hook_folders]
        # Git runs no file with a dot in its name, such as its samples.
        paths += [file for folder in hook_folders for file in folder.glob("*") if "." not in file.name]
        contents = ((path, _content(path)) for path in paths if self._is_watched(path))
        return {path: content for path, content in contents if content and content.data.strip() != _USUAL_COMMONDIR}

    def _config_files(self, folders: Iterable[Path]) -> list[Path]:
        files = (folder / name for folder in folders for name in ("config", "config.worktree"))
        return [file for file in files if self._is_watched(file) and os.path.isfile(file)]

    def _is_fresh(self, path: Path) -> bool:
        """A file that is older came with a repository that was moved here."""
        return os.lstat(path).st_ctime_ns >= self._started

    def _file_changes(self, folders: set[Path]) -> Iterator[FileChange]:
        now = self._read_files(folders)
        known = {(path.name, content.data) for path, content in self._files.items()}
        for path in sorted(now.keys() | self._files.keys()):
            before, after = self._files.get(path), now.get(path)
            owner = path.parent.parent if path.parent.name == "hooks" else path.parent
            if before == after:
                continue
            if path.parent in self._hook_folders:
                is_change = os.path.isdir(path.parent) and not (self._by_git or _is_committed(path, after))
            elif owner in self._git_folders:
                is_change = owner in folders
            else:
                is_change = bool(after and self._is_fresh(path) and (path.name, after.data) not in known)
            if is_change:
                yield FileChange(path, before, after)

    def _config_changes(self, folders: set[Path]) -> Iterator[GitChange]:
        known = {entry for found in self._configs.values() for entry in found or ()}
        for file in sorted(filter(self._is_fresh, self._config_files(folders))):
            now = _entries_of(file)
            then = self._configs.get(
                file, () if file.parent in self._git_folders else [*filter(known.__contains__, now or ())]
            )
            if now is None or then is None:  # what it holds would count as soon as its syntax was mended
                if (whole := FileChange(file, self._config_texts.get(file), _content(file))).before != whole.after:
                    yield whole
                continue
            for key in dict.fromkeys(key for key, _ in (*then, *now)):
                before, after = ([value for name, value in found if name == key] for found in (then, now))
                added = any(self._is_power(file, key, value) for value in after if value not in before)
                if added or (key == "core.hookspath" and before != after):
                    yield ConfigChange(file, _as_written(key, file), before, after)

    def _is_power(self, file: Path, key: str, value: str) -> bool:
        if key == "core.worktree" and "modules" in file.parts:  # git gives each submodule one
            return not self._is_watched(real_path(file.parent / value) / ".git")
        return runs_code(key, value)


def _as_written(key: str, file: Path) -> str:
    """Git lists a key's last word in lower case."""
    section, _, name = key.rpartition(".")
    found = re.search(rf"(?im)^\s*({re.escape(name)})\b", os.fsdecode(file.read_bytes()))
    return f"{section}.{found[1]}" if found else key


def _subfolders(folder: Path) -> list[Path]:
    with suppress(OSError), os.scandir(folder) as found:
        return [Path(entry) for entry in found if entry.is_dir(follow_symlinks=False)]
    return []


def _other_hook_folders(repository: Repository) -> list[Path]:
    """Where `core.hooksPath`, or a link, has put them."""
    named = [value for key, value in _entries_of(repository.store / "config") or () if key == "core.hookspath"]
    folders = [real_path(repository.store / "hooks"), *(real_path(place(repository.tree, name)) for name in named[-1:])]
    return [folder for folder in folders if folder not in (repository.store / "hooks", repository.tree)]


def _content(path: Path) -> Content | None:
    with suppress(OSError):
        mode = os.lstat(path).st_mode
        if stat.S_ISLNK(mode):
            return Content(os.fsencode(os.readlink(path)), mode)
        if stat.S_ISREG(mode):
            return Content(path.read_bytes(), mode)
    return None


def _is_committed(path: Path, content: Content | None) -> bool:
    try:
        committed = plain_git("cat-file", "blob", f"HEAD:./{path.name}", cwd=path.parent)
    except ConfigError:
        return content is None
    return content is not None and content.data == committed


def _entries_of(file: Path) -> Sequence[tuple[str, str]] | None:
    """None for a file that git refuses."""
    with suppress(OSError, ConfigError):
        return _parsed(file, file.read_bytes())
    return None


@functools.lru_cache(maxsize=256)
def _parsed(file: Path, data: bytes) -> Sequence[tuple[str, str]]:
    """`data` is there for the cache, which spares a command the start of a process."""
    return entries(file)
