"""Which files a search covers. One test serves the disk and the buffers, whichever the engine."""

import dataclasses
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from acp_server.base.values import value_type
from acp_server.workspace.errors import FileError, MissingFileError
from acp_server.workspace.ignoring import DEPENDENCIES, VERSION_CONTROL, Ignores
from acp_server.workspace.search.engine import Engine, Walk
from acp_server.workspace.search.globs import Globs
from acp_server.workspace.workspace import Workspace

_MAX_PRUNED = 200  # keeps the command line short
_INTERNAL = frozenset(VERSION_CONTROL)
_PLAIN_NAME = re.compile(r"[\w .-]+")


def best_engine() -> Engine:
    from acp_server.workspace.search.builtin import Builtin
    from acp_server.workspace.search.ripgrep import Ripgrep

    return Ripgrep.find() or Builtin()


def ignores_for(
    workspace: Workspace,
    folder: Path,
    git_ignore: bool | None,
    gemini_ignore: bool | None = None,
    drafted: Mapping[str, str] | None = None,
) -> Ignores:
    """The ignore rules for a search. None leaves a choice to the workspace's options."""
    usual = workspace.ignoring
    options = dataclasses.replace(
        usual,
        git_ignore=usual.git_ignore if git_ignore is None else git_ignore,
        gemini_ignore=usual.gemini_ignore if gemini_ignore is None else gemini_ignore,
    )
    return Ignores(workspace.root_of(folder) or workspace.root, folder, options, drafted=drafted)


async def drafted_ignore_files(workspace: Workspace) -> dict[str, str]:
    """The draft's .gitignore files, for `ignores_for`. Never .geminiignore, which the model must not lift itself."""
    if not (draft := workspace.draft):
        return {}
    records = [record for path, record in draft.log.records.items() if path.name == ".gitignore"]
    versions = {record.path.as_posix(): await draft.log.load(record.now) for record in records}
    return {path: (version.text or "") if version else "" for path, version in versions.items()}


def names_within(folder: Path, paths: Iterable[Path]) -> list[str]:
    return [path.relative_to(folder).as_posix() for path in paths if folder in path.parents]


async def buffer_only_within(workspace: Workspace, folder: Path) -> list[str]:
    """The folder's files that only the editor has. Raises if there are none, and no such folder on disk."""
    paths = await workspace.unsaved.buffer_only()
    names = names_within(folder, paths)
    if names or workspace.tree.is_dir(folder):
        return names
    workspace.check_root(folder)
    if folder in paths or workspace.tree.is_file(folder):
        raise FileError(f"{workspace.display(folder)} is a file, not a folder. Read it, or name the folder it is in.")
    if error := workspace.only_in_output(folder):
        raise error
    raise MissingFileError(f"There is no folder {workspace.display(folder)}. List its parent to see what is there.")


# Unlike Path's methods, these answer no for a name that is too long or out of reach.
is_folder = os.path.isdir
exists = os.path.exists


@value_type
class SearchScope:
    folder: Path
    ignores: Ignores
    include: Globs
    exclude: Globs

    def is_wanted(self, name: str) -> bool:
        return self.include.match(name) and not self.exclude.match(name)

    def select(self, names: Iterable[str]) -> list[str]:
        """The names that are in scope, sorted, each once. Reads ignore files, so it belongs in a thread."""
        # Not a set: sorting stops every thread, and is much quicker while each folder's names are still together.
        wanted = dict.fromkeys(filter(self.is_wanted, names))
        return sorted(name for name in wanted if not (_is_internal(name) or self.ignores.hides(name)))

    def walk(self, hidden: Iterable[str]) -> Walk:
        """For an engine, which is to stay out of the `hidden` folders at the top."""
        git_ignore, excepted = self.ignores.options.git_ignore, "\n".join(self.ignores.exceptions)
        anywhere = VERSION_CONTROL + tuple(name for name in DEPENDENCIES if git_ignore and name not in excepted)
        pruned = list(filter(_PLAIN_NAME.fullmatch, hidden))[:_MAX_PRUNED]
        return Walk(
            self.folder,
            git_ignore and not (excepted or self.ignores.drafted),  # an engine knows only git's saved rules
            in_repository=self.ignores.repository is not None,
            pruning=[f"!{name}/" for name in anywhere] + [f"!/{name}/" for name in pruned],
            endings=self.include.endings,
            depth=self.include.depth,
        )


def _is_internal(name: str) -> bool:
    return not _INTERNAL.isdisjoint(name.split("/"))
