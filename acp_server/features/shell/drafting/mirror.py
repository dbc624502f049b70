"""A copy of the project that is seen at another path: the names of both, and what has to be around it."""

import hashlib
import os
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from acp_server import NAME
from acp_server.config.git_config import GIT_SECONDS
from acp_server.config.paths import real_path
from acp_server.features.shell.drafting.entries import clone, is_folder, remove, status_of
from acp_server.features.shell.git.repositories import own_git_folder, repository_at, repository_of
from sandbox.programs import find_program

_MAX_NEIGHBOURS = 500
_PLAIN = re.compile(r"[\w/\\:.+-]+")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NOT_LINKED = ("HEAD", "index", "commondir", "gitdir", "config.worktree")


def key_of(path: Path) -> str:
    """A short name for a folder."""
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:12]


class Mirror:
    """Each copy lies at its root's whole path under one folder, so that `../` leads to the same neighbours."""

    def __init__(self, folder: Path, roots: Sequence[Path], spellings: Sequence[Path] = ()) -> None:
        """`spellings` are other names of the roots, through links."""
        self._git, self.temp, self._top, self._roots = folder / "git", folder / "tmp", folder / "at", roots
        self._names = {str(name): real_path(name) for name in (*roots, *spellings)}
        self._indexes: dict[Path, object] = {}
        self._git_folders: dict[str, str] = {}  # ours, and the real one

    @property
    def folders(self) -> list[Path]:
        """All that a command needs to read."""
        return [self._top, self._git]

    def copy_of(self, real: Path) -> Path:
        return self._top.joinpath(real.drive.strip(":\\"), *real.parts[1:])

    def place_of(self, path: Path) -> Path:
        """Where a command finds this path."""
        real = real_path(path)
        return self.copy_of(real) if any(map(real.is_relative_to, self._roots)) else path

    def inward(self, text: str) -> str:
        """With each path into the project leading into the copy."""
        return self._mention.sub(lambda found: str(self._plain(self.copy_of(self._names[found["root"]]))), text)

    def outward(self, text: str) -> str:
        for copy, real in {**self._git_folders, **self._renamings}.items():
            # npm prints stars in place of whatever looks like a token, as a conversation's id does.
            text = text.replace(copy, real).replace(_UUID.sub("***", copy), real)
        return text

    def outward_bytes(self, data: bytes) -> bytes:
        """For a text file. In any other, a path has to keep its length."""
        for copy, real in self._renamings.items() if b"\0" not in data else ():
            data = data.replace(os.fsencode(copy), os.fsencode(real))
        return data

    def surround(self, trees: Sequence[Path]) -> None:
        """Link the roots' neighbours in, and let git look in the copies of these work trees and of those above."""
        self.temp.mkdir(exist_ok=True)
        if self._alias != self._top and not status_of(self._alias):
            self._alias.symlink_to(self._top)
        if self._alias != self._top and self._alias.lstat().st_uid != self._top.stat().st_uid:
            raise OSError(f"{self._alias} belongs to another user")
        above = {folder for root in self._roots for folder in root.parents}
        outer = {found.tree for found in map(repository_of, self._roots) if found} & above
        for folder in above:
            with suppress(OSError):
                self._link_neighbours(folder, {*above, *self._roots}, any(map(folder.is_relative_to, outer)))
        for tree in {*trees, *outer}:
            with suppress(OSError, subprocess.SubprocessError):
                self._point_git(tree, is_partial=tree in outer)

    @cached_property
    def _mention(self) -> re.Pattern[str]:
        names = "|".join(map(re.escape, sorted(self._names, key=len, reverse=True)))
        return re.compile(rf"(?:(?<![\w.~-])|(?<=-[A-Za-z]))(?P<root>{names})(?![\w.+@~-])")

    @cached_property
    def _alias(self) -> Path:
        """A name for the top that needs no quotes. On macOS our folder is in `Application Support`."""
        is_plain = os.name == "nt" or _PLAIN.fullmatch(str(self._top))  # on Windows, a link takes a privilege
        return self._top if is_plain else Path(tempfile.gettempdir(), f"{NAME}-draft-{key_of(self._top)}")

    def _plain(self, copy: Path) -> Path:
        return self._alias / copy.relative_to(self._top)

    @cached_property
    def _renamings(self) -> Mapping[str, str]:
        anchors = {Path(root.anchor) for root in self._roots}
        tops = {top: anchor for anchor in anchors for top in (self.copy_of(anchor), self._plain(self.copy_of(anchor)))}
        return {f"{top}{os.sep}": str(anchor) for top, anchor in tops.items()}

    def _link_neighbours(self, folder: Path, ours: set[Path], in_repository: bool) -> None:
        copy, names = self.copy_of(folder), os.listdir(folder)
        if len(names) > _MAX_NEIGHBOURS and not in_repository:
            return
        names = [name for name in names if folder / name not in ours and name not in (".git", ".gitignore")]
        for name in set(names) - set(os.listdir(copy)):
            (copy / name).symlink_to(folder / name)
        if in_repository:  # where git would list the links as new files
            rules = (folder / ".gitignore").read_bytes() if (folder / ".gitignore").is_file() else b""
            links = (re.sub(r"([\\*?\[ ])", r"\\\1", name) for name in [*names, ".gitignore"])
            (copy / ".gitignore").write_bytes(rules + os.fsencode("".join(f"\n/{link}" for link in links)))

    def _point_git(self, tree: Path, *, is_partial: bool) -> None:
        """Make the copy a work tree of the real repository, as `git worktree` would, but without telling that."""
        if not ((repository := repository_at(tree)) and is_folder(self.copy_of(tree))):
            return
        real, ours, pointer = own_git_folder(tree), self._git / key_of(tree), self.copy_of(tree) / ".git"
        ours.mkdir(parents=True, exist_ok=True)
        self._git_folders = self._git_folders | {str(ours): str(real)}
        remove(pointer)
        pointer.write_bytes(os.fsencode(f"gitdir: {ours}\n"))
        (ours / "commondir").write_bytes(os.fsencode(repository.store))
        (ours / "HEAD").write_bytes((real / "HEAD").read_bytes())
        for name in set(os.listdir(real)) - {*os.listdir(ours), *_NOT_LINKED}:
            with suppress(OSError):  # git can do without these, but not without the index
                (ours / name).symlink_to(real / name)
        index = status_of(real / "index")
        if index and self._indexes.get(tree) != (stamp := (index.st_ino, index.st_mtime_ns)):
            remove(ours / "index")
            clone(real / "index", ours / "index")
            if is_partial:
                self._pass_over_the_rest(tree)
                os.utime(ours / "index", ns=(index.st_mtime_ns,) * 2)  # by which git knows whose times to doubt
            self._indexes[tree] = stamp

    def _pass_over_the_rest(self, tree: Path) -> None:
        """Git would take the files outside the workspace for deleted."""
        if not (program := find_program("git")):
            return
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        line = [program, "-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}"]

        def git(*words: str, given: bytes = b"") -> bytes:
            copy = self.copy_of(tree)
            return subprocess.run(
                [*line, *words], cwd=copy, env=env, input=given, capture_output=True, timeout=GIT_SECONDS, check=True
            ).stdout

        inside = [root.relative_to(tree).as_posix() for root in self._roots if root.is_relative_to(tree)]
        rest = git("ls-files", "-z", "--", *(f":(exclude,literal){name}" for name in inside))
        git("update-index", "--no-split-index", "--assume-unchanged", "-z", "--stdin", given=rest)
