"""The folders of a workspace, and how a path in them is spelt."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from acp_server.base.markdown import some_of
from acp_server.config.paths import is_within, real_path
from acp_server.workspace.errors import FileError
from acp_server.workspace.ignoring import without_links

MAX_FILES_NAMED = 20


class Tree:
    """Which paths exist, and what they are, on the disk. A draft has its own."""

    def lexists(self, path: Path) -> bool:
        return os.path.lexists(path)

    def is_link(self, path: Path) -> bool:
        return os.path.islink(path)

    def is_dir(self, path: Path) -> bool:
        return os.path.isdir(path)

    def is_file(self, path: Path) -> bool:
        return os.path.isfile(path)

    def names(self, folder: Path) -> list[str]:
        """Raises `OSError`."""
        return os.listdir(folder)

    def contents(self, top: Path) -> Iterator[Path]:
        """The path itself, and what would move with it."""
        from acp_server.workspace.renaming import contents

        return contents(top)

    def files_among(self, folder: Path, names: Iterable[str]) -> list[str]:
        """Those of the files that a search found on disk which are files here too."""
        return list(names)


DISK = Tree()


class Folders:
    def __init__(self, root: Path, roots: Callable[[], Sequence[Path]] | None) -> None:
        self.root = root
        self.roots = roots or (lambda: [root])  # the root, and then any added folders
        self.real_root = real_path(root)

    def entry(self, path: Path) -> Path:
        """The path with the links among its folders followed. It may be a link itself."""
        return path if path == self.root else without_links(self.root, path.parent) / path.name

    def resolve(self, name: str) -> Path:
        """An absolute, normalised path, spelt as the editor spells the root. No I/O, except on Windows."""
        with suppress(ValueError):  # reading it will say what is wrong with the name
            name = os.path.expanduser(name)
        if sys.platform == "win32":
            from acp_server.workspace.windows_names import as_on_disk, plain

            path = self.under_root(Path(os.path.normpath(self.root / plain(name))))
            return as_on_disk(path, root) if (root := self.root_of(path)) else path
        return self.under_root(Path(os.path.normpath(self.root / name)))

    def objection(self, path: Path) -> str:
        """Why the system makes it unsafe even to look at the path, or nothing. No I/O."""
        if sys.platform == "win32":
            from acp_server.workspace.windows_names import objection

            return objection(path, [*self.roots(), self.real_root, Path.home()])
        return ""

    def under_root(self, path: Path) -> Path:
        """A real path, such as commands print, spelt from a root that is a link: the editor's buffers go by that."""
        if self.real_root == self.root or path.is_relative_to(self.root) or not path.is_relative_to(self.real_root):
            return path
        return self.root / path.relative_to(self.real_root)

    def root_of(self, path: Path) -> Path | None:
        """The first of the workspace's folders that holds the path."""
        return next((root for root in self.roots() if is_within(path, root)), None)

    def check_root(self, path: Path) -> None:
        """Raise `FileError` if the workspace folder that holds the path has gone."""
        if (root := self.root_of(path)) and not os.path.isdir(root):
            raise FileError(f"The workspace folder {root} has been moved or deleted. Ask the user to open it again.")

    def display(self, path: Path) -> str:
        """The path for a message: relative to the root where it is inside."""
        return (os.sep.join(path.parts[len(self.root.parts) :]) or ".") if is_within(path, self.root) else str(path)

    def display_all(self, paths: Iterable[Path], mark: Callable[[str], str] = str) -> str:
        """A list for a sentence, of bounded length."""
        return some_of(sorted(map(self.display, paths)), MAX_FILES_NAMED, mark)
