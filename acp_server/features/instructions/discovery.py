"""Where context files are: the user's own, the project's and its ancestors', and those of the folders below."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from acp_server.base.values import value_type
from acp_server.config.paths import gemini_dir
from acp_server.config.settings import Context
from acp_server.workspace.folders import DISK, Tree

FILE_NAMES = ("GEMINI.md", "AGENTS.md")
FALLBACK_NAME = "CLAUDE.md"  # often a copy of one of those, or a line that imports it


@value_type
class Source:
    path: Path
    bounds: Sequence[Path]  # the folders that it may import from
    may_be_a_link: bool = True  # to somewhere outside those


@value_type
class Layout:
    """What decides which files count."""

    settings: Context
    roots: Sequence[Path]  # the session's folder comes first
    trusted: bool = False
    distrusted: bool = False  # the user said no, which is more than never having been asked
    from_extensions: Sequence[Source] = ()
    tree: Tree = DISK

    @property
    def names(self) -> Sequence[str]:
        return [name for name in self.settings.file_name if name] or FILE_NAMES

    @property
    def _choices(self) -> Sequence[Sequence[str]]:
        """Lists of names. A folder's files are those of the first list that it has any of."""
        return [self.names] if any(self.settings.file_name) else [FILE_NAMES, [FALLBACK_NAME]]

    def standing(self) -> list[Source]:
        """The system prompt's files, the most general first."""
        home = gemini_dir()
        found = [Source(path, [home.parent, Path.home(), path.resolve().parent]) for path in self.files_in(home)]
        found += self.from_extensions
        for root in self.roots if self.settings.load_memory_from_include_directories else self.roots[:1]:
            folders = _down_to(root, self._top(root))
            found += self._of_project(root, (path for folder in folders for path in self.files_in(folder)))
        return found

    def near(self, path: Path) -> list[Source]:
        """The context files from the root down to this path."""
        root = next((root for root in self.roots if path.is_relative_to(root)), None)
        if root is None:
            return []
        # Only the exact name counts here: `docs/agents.md` is a page about agents.
        return self._of_project(root, (file for folder in _down_to(path, root) for file in self._chosen(folder, {})))

    def files_in(self, folder: Path) -> list[Path]:
        """Its context files, in any case."""
        try:
            present = {name.lower(): name for name in self.tree.names(folder)}
        except OSError:
            present = {}
        found = self._chosen(folder, present)
        if found or ".claude" not in present or any(self.settings.file_name):
            return found
        return list(filter(self.tree.is_file, [folder / ".claude" / FALLBACK_NAME]))

    def file_for(self, folder: Path) -> Path:
        """The context file to write to: the one that it has, or else a new one."""
        return next(iter(self.files_in(folder)), folder / self.names[0])

    def _chosen(self, folder: Path, spellings: Mapping[str, str]) -> list[Path]:
        """`spellings` gives the names that may stand in, by their lower case."""
        for names in self._choices:
            spelt = (name if self.tree.is_file(folder / name) else spellings.get(name.lower(), name) for name in names)
            if found := [folder / name for name in spelt if self.tree.is_file(folder / name)]:
                return found
        return []

    def _of_project(self, root: Path, files: Iterable[Path]) -> list[Source]:
        if self.distrusted:
            return []
        # A home folder that is itself a repository must not open all of it to a project that nobody vouched for.
        bounds = [self._top(root), *self.roots] if self.trusted else self.roots
        return [Source(file, [*bounds, file.parent], self.trusted) for file in files]

    def _top(self, root: Path) -> Path:
        markers = self.settings.memory_boundary_markers
        marked = (up for up in (root, *root.parents) if any(os.path.lexists(up / marker) for marker in markers))
        return next(marked, root)


def _down_to(path: Path, top: Path) -> list[Path]:
    return [folder for folder in (*reversed(path.parents), path) if folder.is_relative_to(top)]
