"""Files by name: finding them, listing a folder, and whether one is off limits."""

import itertools
import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from anyio import to_thread

from acp_server.base.threads import in_thread
from acp_server.base.values import value_type
from acp_server.workspace.errors import FileError
from acp_server.workspace.folders import Tree
from acp_server.workspace.ignoring import without_links
from acp_server.workspace.search.engine import MAX_FILES, check_count
from acp_server.workspace.search.globs import Globs
from acp_server.workspace.search.scope import (
    SearchScope,
    buffer_only_within,
    drafted_ignore_files,
    ignores_for,
    is_folder,
    names_within,
)
from acp_server.workspace.workspace import Workspace


@value_type
class Entry:
    name: str
    is_folder: bool
    saved: bool = True  # or only in the editor


@value_type
class Listing:
    entries: Sequence[Entry]  # folders first, then by name
    ignored: int


async def find_files(
    workspace: Workspace,
    folder: Path,
    patterns: Sequence[str],
    *,
    exclude: Sequence[str] = (),
    case_sensitive: bool = False,
    git_ignore: bool | None = None,
    gemini_ignore: bool | None = None,
    limit: int | None = None,
) -> list[str]:
    """The files that match a glob, sorted and relative to `folder`. A glob that leads out of it raises `FileError`.

    With a `limit`, the walk ends once it has the first so many.
    Not as `Path`s, since merely freeing 200,000 of those stops every thread for 100 ms.
    """
    drafted = await drafted_ignore_files(workspace)
    unsaved, draft = await buffer_only_within(workspace, folder), workspace.draft
    in_draft = list(draft.paths) if draft else []
    if draft:
        unsaved += names_within(folder, filter(draft.tree.is_file, in_draft))  # with those that are not text
    listings, tree, abandoned = workspace.listings, workspace.tree, threading.Event()

    def find() -> list[str]:
        from acp_server.workspace.search.walking import saved_files

        scope = SearchScope(
            folder,
            ignores_for(workspace, folder, git_ignore, gemini_ignore, drafted),
            Globs(folder, patterns, case_sensitive=case_sensitive),
            Globs(folder, exclude, case_sensitive=case_sensitive, anywhere=True),
        )
        enough = MAX_FILES + 1 if limit is None else limit + len(in_draft)  # the draft may have deleted so many
        saved = list(itertools.islice(saved_files(scope, listings, abandoned), enough))
        check_count(folder, len(saved))
        names = tree.files_among(folder, saved)
        return (sorted(dict.fromkeys(names + scope.select(unsaved))) if unsaved else names)[:limit]

    try:
        return await in_thread(find)
    finally:
        abandoned.set()


async def list_folder(
    workspace: Workspace,
    path: Path,
    *,
    exclude: Sequence[str] = (),
    git_ignore: bool | None = None,
    gemini_ignore: bool | None = None,
) -> Listing:
    """What is directly in a folder."""
    unsaved, draft = await buffer_only_within(workspace, path), workspace.draft
    tree, drafted = draft.tree if draft else None, await drafted_ignore_files(workspace)

    def list_entries() -> Listing:
        entries = {name.partition("/")[0]: Entry(name.partition("/")[0], "/" in name, saved=False) for name in unsaved}
        entries |= {entry.name: entry for entry in _saved_entries(path, tree)}
        ignores = ignores_for(workspace, path, git_ignore, gemini_ignore, drafted)
        unwanted = Globs(path, [glob.removesuffix("/") for glob in exclude], case_sensitive=True)
        kept = [e for e in entries.values() if not (unwanted.match(e.name) or ignores.hides(e.name, e.is_folder))]
        kept.sort(key=lambda entry: (not entry.is_folder, entry.name.casefold(), entry.name))
        return Listing(kept, len(entries) - len(kept))

    return await to_thread.run_sync(list_entries, abandon_on_cancel=True)


def _saved_entries(folder: Path, drafted: Tree | None) -> list[Entry]:
    try:
        if drafted:
            return [Entry(name, drafted.is_dir(folder / name)) for name in drafted.names(folder)]
        with os.scandir(folder) as entries:
            return [Entry(entry.name, is_folder(entry)) for entry in entries]
    except FileNotFoundError:
        return []
    except OSError as error:
        raise FileError(f"Cannot list {folder}: {error.strerror}.") from error


async def is_gemini_ignored(workspace: Workspace, path: Path) -> bool:
    """Whether .geminiignore or a custom ignore file covers the path, or the place that it links to."""
    return gemini_ignored(workspace, path)(path)


def gemini_ignored(workspace: Workspace, top: Path) -> Callable[[Path], bool]:
    """The same test, for many paths at or under `top`."""
    root = workspace.root_of(top) or workspace.root
    ignores = ignores_for(workspace, root, git_ignore=False)

    def covers(path: Path) -> bool:
        names = names_within(root, {path, without_links(root, path)}) if ignores.has_own_rules else ()
        return any(ignores.hides(name, is_folder(path)) for name in names)

    return covers
