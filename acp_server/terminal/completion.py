"""Completes `/` with a command and `@` with a file or folder that is not ignored."""

import heapq
import math
import posixpath
import re
import time
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator, Mapping, Sequence

import anyio
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from acp_server.base.terminal_text import spelled_out
from acp_server.workspace.errors import FileError
from acp_server.workspace.search.files import find_files
from acp_server.workspace.workspace import Workspace

_MOST = 50
_FRESH_SECONDS = 5
_MENTION = re.compile(r'(?<![^\s(\[])@"?(?P<name>[^\s"]*)\Z')
_NEEDS_QUOTES = re.compile(r"[\s,;()\[\]{}`]|[.!?:']$")


class Completions(Completer):
    def __init__(
        self,
        commands: Callable[[], Mapping[str, str]],
        arguments: Callable[[str], Mapping[str, str]],
        workspace: Workspace,
    ) -> None:
        """`commands` gives each name with its description, and `arguments` the same for what may follow one."""
        self._commands, self._arguments, self._workspace = commands, arguments, workspace
        self._names: Sequence[str] = ()
        self._listed_at = -math.inf

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        typed = document.text_before_cursor
        if re.fullmatch(r"/\S*", typed):
            yield from _matching(dict(sorted(self._commands().items())), typed[1:], "/")
        elif found := re.fullmatch(r"/(\S+) +(\S*)", typed):
            yield from _matching(self._arguments(found[1]), found[2])

    async def get_completions_async(
        self, document: Document, complete_event: CompleteEvent
    ) -> AsyncGenerator[Completion, None]:
        for completion in self.get_completions(document, complete_event):
            yield completion
        mention = _MENTION.search(document.current_line_before_cursor[-1000:])
        if mention and not document.text.startswith("!"):
            for name in await anyio.to_thread.run_sync(_best, await self._listing(), mention["name"]):
                yield Completion(f'@"{name}"' if _NEEDS_QUOTES.search(name) else f"@{name}", -len(mention[0]), name)

    async def _listing(self) -> Sequence[str]:
        if time.monotonic() - self._listed_at > _FRESH_SECONDS:
            try:
                files = await find_files(self._workspace, self._workspace.root, ["**/*"])
            except FileError:
                files = []
            self._names = await anyio.to_thread.run_sync(lambda: list(_with_folders(files)))
            self._listed_at = time.monotonic()
        return self._names


def _matching(described: Mapping[str, str], typed: str, mark: str = "") -> Iterator[Completion]:
    for name in sorted(described, key=lambda name: not name.lower().startswith(typed.lower())):
        if typed.lower() in name.lower() and name.isprintable():
            yield Completion(mark + name, -len(mark + typed), display_meta=spelled_out(described[name]))


def _with_folders(files: Iterable[str]) -> Iterator[str]:
    folders = {""}
    for file in files:
        if file.isprintable() and '"' not in file:  # or no mention could name it
            yield file
            folder = file
            while (folder := posixpath.dirname(folder)) not in folders:
                folders.add(folder)
                yield f"{folder}/"


def _best(names: Sequence[str], typed: str) -> list[str]:
    """Paths that start with it, then names that do, then paths that hold it, then those that hold its letters."""
    typed = typed.lower().removeprefix("./")

    def rank(name: str) -> tuple[bool, bool, bool, int, str]:
        path = name.lower()
        last = posixpath.basename(path.rstrip("/"))
        return not path.startswith(typed), not last.startswith(typed), typed not in path, path[:-1].count("/"), path

    def holds_letters(name: str) -> bool:
        letters = iter(name.lower())
        return all(letter in letters for letter in typed)

    return heapq.nsmallest(_MOST, filter(holds_letters, names), key=rank)
