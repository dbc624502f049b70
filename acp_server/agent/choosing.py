"""Which of the changed files the words after a command name."""

import difflib
import fnmatch
import os
import re
from collections.abc import Sequence
from pathlib import Path

from acp_server.agent.plugin import CommandError
from acp_server.base.markdown import code, some_of
from acp_server.workspace.workspace import Workspace

MAX_WORDS_IN_A_PATH = 12
_WORD = re.compile(r"""\S*?(?:"[^"]+"|'[^']+'|`[^`]+`)(?!\S)|(?:\\ |\S)+""")


def chosen(files: Sequence[Sequence[Path]], argument: str, workspace: Workspace, who: str) -> list[int]:
    """The places of those files, each of which is given as its name and any former one. `who` has changed them.

    A path may be a folder or a pattern, and its spaces need no quotes. Raises `CommandError` for a wrong one.
    """
    words = list(_WORD.finditer(argument))
    picked: set[int] = set()
    while words:
        for count in range(min(len(words), MAX_WORDS_IN_A_PATH), 0, -1):
            if found := _named(files, argument[words[0].start() : words[count - 1].end()], workspace):
                break
        else:
            raise CommandError(_complaint(files, [argument[words[0].start() :], words[0][0]], workspace, who))
        picked |= found
        del words[:count]
    return sorted(picked)


def _named(files: Sequence[Sequence[Path]], typed: str, workspace: Workspace) -> set[int]:
    names = [(index, name) for index, file in enumerate(files) for name in file]
    for spelling in dict.fromkeys([typed, _bare(typed)]):
        path = workspace.resolve(spelling)
        if "\0" in spelling:
            break
        tops = {path, workspace.entry(path), workspace.entry(path / "_").parent}
        found = {index for index, name in names if any(map(name.is_relative_to, tops))}
        if not found and "*" in spelling:
            found = {index for index, name in names if fnmatch.fnmatch(str(name), str(path))}
        if found:
            return found
    return set()


def _bare(typed: str) -> str:
    return typed.removeprefix("@").rstrip(",").strip("\"'`").replace("\\ ", " ") or typed


def _complaint(files: Sequence[Sequence[Path]], readings: Sequence[str], workspace: Workspace, who: str) -> str:
    """`readings` are the rest of the line and its first word, since either may be the path."""
    paths = [file[0] for file in files]
    folders = (folder for path in paths for folder in path.parents if workspace.root in folder.parents)
    names = {workspace.display(path).lower(): workspace.display(path) for path in (*folders, *paths)}
    for typed in (_bare(reading)[:300] for reading in readings):
        if os.path.lexists(workspace.resolve(typed)):
            return f"{who} has no change in {code(typed)}. It has changed {workspace.display_all(paths, code)}."
    for typed in (_bare(reading)[:300] for reading in readings):
        near = [name for name in names if Path(name).name == Path(typed.lower()).name]
        if near := near or difflib.get_close_matches(typed.lower(), names, n=1, cutoff=0.7):
            meant = some_of([names[name] for name in near], mark=code)
            return f"{who} has changed no {code(typed)}. Did you mean {meant}?"
    return f"{who} has changed no {code(typed)}. It has changed {workspace.display_all(paths, code)}."
