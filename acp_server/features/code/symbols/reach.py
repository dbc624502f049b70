"""The files that a server's answer reaches: showing it them as the user sees them, and which are not ours to touch."""

import contextlib
import os
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from acp_server.base.file_uris import path_in
from acp_server.config.paths import real_path
from acp_server.features.code.servers.prospects import DEPENDENCY_FOLDERS
from acp_server.workspace.changes import MAX_CHANGED_FILES
from acp_server.workspace.errors import FileError
from acp_server.workspace.search.content import Query, search_text
from acp_server.workspace.search.files import gemini_ignored
from acp_server.workspace.search.scope import ignores_for
from acp_server.workspace.workspace import Workspace

if TYPE_CHECKING:
    from acp_server.features.code.servers.asking import Asking

OUTSIDE, DEPENDENCY, IGNORED, WITHHELD = "outside the workspace", "in a dependency", "ignored by git", "withheld"
MAX_MENTIONS_OPENED = 100
_MAX_ROUNDS = 3

_T = TypeVar("_T")


def own_name(workspace: Workspace, path: Path) -> Path:
    """The file's one name: with its links followed, and spelt from the workspace's folder that holds it."""
    real = real_path(path)
    tops = ((root, real_path(root)) for root in workspace.roots())
    return next((root / real.relative_to(top) for root, top in tops if real.is_relative_to(top)), real)


def path_of(workspace: Workspace, uri: str) -> Path:
    """What is no file, such as a server's built-in library, gets a path outside the workspace."""
    return own_name(workspace, Path(path_in(uri) or os.devnull))


def word_pattern(word: str, after: str = r"^|\W") -> str:
    """For a search. Not with `\\b`, which misses a name that begins with `$`."""
    return rf"(?:{after}){re.escape(word)}(?:\W|$)"


async def open_mentions(server: "Asking", workspace: Workspace, word: str) -> list[Path]:
    """Open the files that hold the word. That finds unsaved ones, and a server without an index knows no others."""
    include = f"*.{{{','.join(suffix[1:] for suffix in server.languages)},}}"
    query = Query(word_pattern(word), MAX_MENTIONS_OPENED, 1, case_sensitive=True, include=include)
    paths: list[Path] = []
    with contextlib.suppress(FileError):
        await server.open(paths := list((await search_text(workspace, server.root, query)).files))
    await server.open_unsaved()
    return [path for path in paths if server.text(path) is not None]


async def until_parsed(server: "Asking", paths: Iterable[Path]) -> None:
    """A server that announces its errors works in the background, and clangd answers from what it has parsed so far."""
    from lsprotocol.types import DocumentSymbolParams, TextDocumentIdentifier

    from acp_server.features.code.servers.connection import RefusedError

    if server.offers("documentSymbolProvider") and not server.offers("diagnosticProvider"):
        for path in paths:
            with contextlib.suppress(RefusedError):
                question = DocumentSymbolParams(TextDocumentIdentifier(path.as_uri()))
                await server.request("textDocument/documentSymbol", question)


async def settled(server: "Asking", ask: Callable[[], Awaitable[Mapping[Path, _T]]]) -> Mapping[Path, _T]:
    """Ask until the answer reaches no file that the server took from the disk, where its text may be another."""
    for _ in range(_MAX_ROUNDS):
        answer = await ask()
        unopened = [path for path in answer if server.text(path) is None]
        if len(answer) > MAX_CHANGED_FILES:
            return answer
        await server.open(unopened)
        if all(server.text(path) is None for path in unopened):
            return answer
    return await ask()


def off_limits(workspace: Workspace, paths: Iterable[Path]) -> dict[Path, str]:
    """Those that are not the project's own source, each with why. Blocks."""
    rules = {root: (ignores_for(workspace, root, None), gemini_ignored(workspace, root)) for root in workspace.roots()}

    def why(path: Path) -> str:
        if not (root := workspace.root_of(path)):
            return OUTSIDE
        name, (ignores, is_withheld) = path.relative_to(root), rules[root]
        if is_withheld(path) or workspace.secret_files.secrecy(path):
            return WITHHELD
        if not DEPENDENCY_FOLDERS.isdisjoint(name.parts[:-1]):
            return DEPENDENCY
        return IGNORED if ignores.hides(name.as_posix(), False) else ""

    return {path: cause for path in paths if (cause := why(path))}


def in_words(workspace: Workspace, barred: Mapping[Path, str]) -> str:
    """Such as `build/a.py (ignored by git); 1 file (withheld)`. Only what git ignores is named."""
    parts = []
    for cause in sorted(set(barred.values())):
        paths = [path for path in barred if barred[path] == cause]
        parts.append(f"{workspace.display_all(paths) if cause == IGNORED else counted(len(paths), 'file')} ({cause})")
    return "; ".join(parts)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
