"""Searching in process, where ripgrep is not installed: rignore walks, and RE2 matches in linear time."""

import os
import stat
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from anyio import to_thread

from acp_server.workspace.search.engine import Walk, as_bytes, check_count, saved_text
from acp_server.workspace.search.regex import Regex, bad_pattern


class Builtin:
    async def files(self, walk: Walk, containing: Regex) -> list[str]:
        abandoned = threading.Event()
        try:
            return await to_thread.run_sync(_files, walk, containing, abandoned, abandon_on_cancel=True)
        finally:
            abandoned.set()

    async def locate(self, regex: Regex, text: bytes) -> dict[int, int]:
        return await to_thread.run_sync(_locate, regex, text, abandon_on_cancel=True)


def _files(walk: Walk, containing: Regex, abandoned: threading.Event) -> list[str]:
    compiled = _compile(containing)
    endings = tuple(walk.endings) or ("",)
    start = len(os.path.join(walk.folder, ""))
    names = []
    for path in _entries(walk):
        if abandoned.is_set():
            break
        if not (path.name.lower().endswith(endings) and _is_regular(path)):
            continue
        if compiled.search(as_bytes(saved_text(path))):
            names.append(str(path)[start:].replace(os.sep, "/"))
            check_count(walk.folder, len(names))
    return names


def _entries(walk: Walk) -> Iterator[Path]:
    import rignore

    walker = rignore.walk(
        walk.folder,
        ignore_hidden=False,
        read_ignore_files=False,
        read_global_git_ignore=False,
        read_git_ignore=walk.git_ignore,
        read_git_exclude=walk.git_ignore,
        read_parents_ignores=walk.in_repository,
        require_git=walk.in_repository,
        max_depth=walk.depth,
        overrides=list(walk.pruning),
    )
    while True:
        try:
            yield from walker
        except (OSError, ValueError):  # a closed folder, or a name that is not UTF-8; the walker goes on after it
            continue
        return


def _is_regular(path: Path) -> bool:
    try:
        return stat.S_ISREG(path.lstat().st_mode)
    except OSError:
        return False


def _locate(regex: Regex, text: bytes) -> dict[int, int]:
    compiled = _compile(regex)
    found = {}
    number = start = 0
    while start < len(text) and (match := compiled.search(text, start)) and match.start() < len(text):
        at = match.start()
        number += text.count(b"\n", start, at)
        found[number] = at - (text.rfind(b"\n", 0, at) + 1)
        start = text.find(b"\n", at) + 1 or len(text)
        number += 1
    return found


def _compile(regex: Regex) -> Any:
    import re2

    options = re2.Options()
    options.case_sensitive = regex.case_sensitive
    options.never_nl = options.never_capture = True
    options.log_errors = False
    try:
        return re2.compile(b"(?m)" + regex.source.encode(), options)
    except re2.error as error:
        reason = error.args[0]
        reason = reason.decode(errors="replace") if isinstance(reason, bytes) else reason
        raise bad_pattern(reason.replace("(?m)", "", 1)) from None
