"""The secret files that a line visibly shows, copies or moves, whether or not the rest of it is understood."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from acp_server.config.paths import real_path
from acp_server.config.place_names import names_in
from acp_server.config.secret_files import may_hold_secrets
from acp_server.policy.places import Places
from acp_server.policy.shell.analysis import Analysis, LinePart
from acp_server.policy.shell.looks import look_of
from acp_server.policy.shell.programs import programs
from acp_server.workspace.tree_scan import TreeScan

MAX_PATHS = 20_000  # that one line's words stand for
_OWN_FILES_TRIED = 50
_MOVERS = {"mv", "git mv", "rename"}
_COPIERS = {"cp", "ln", "install", "rsync", "scp"}
#: These show a file, and can do too much else to count as looks.
_OTHER_VIEWERS = {"awk", "base64", "bat", "egrep", "fgrep", "hexdump", "less", "more", "paste", "strings", "xxd", "yq"}


def named_secrets(analysis: Analysis, start: Path, places: Places, *, only_moves: bool) -> str:
    """A reason to ask, or nothing."""
    reached = ((verb, path) for verb, path in _reached(analysis, start) if verb == "moves" or not only_moves)
    for count, (verb, path) in enumerate(reached):
        if count == MAX_PATHS:
            return f"It {verb} more than {MAX_PATHS:,} files, which is too many to check for secrets."
        if places.secret_files.secrecy(path):
            shown = path.relative_to(places.root) if path.is_relative_to(places.root) else path
            return f"It {verb} {shown}, which may hold secrets."
    return ""


def _reached(analysis: Analysis, start: Path) -> Iterator[tuple[str, Path]]:
    folders = [start]  # a `cd` may fail, or be in a subshell
    for command in analysis.commands:
        if command.words[:1] == ("cd",):
            folders = [*folders, *_paths(command.words[1:2], [start, folders[-1]])][-8:]
        for verb, words in _uses(command):
            for path in _paths(words, folders):
                yield verb, path
                if verb == "moves" and not os.path.islink(path):
                    yield from ((verb, file) for file in _secret_names_below(path))


def _secret_names_below(folder: Path) -> list[Path]:
    """By name, and the folder's own files, which are secret if it is such as `~/.ssh`."""
    scan = TreeScan(lambda entry: entry.is_file() and may_hold_secrets(entry.name), MAX_PATHS)
    return [*scan.found([folder]), *(folder / name for name in sorted(names_in(folder))[:_OWN_FILES_TRIED])]


def _uses(command: LinePart) -> Iterator[tuple[str, Sequence[str]]]:
    if look := look_of(command):
        if look.program.operands == "contents":
            yield "reads", [word.value for word in look.paths]
        forms = []
    else:
        forms = [command.words, *(form.split() for form in command.disguises)]
    for words in filter(None, forms):
        size = 2 if words[0] == "git" else 1
        name, operands = " ".join(words[:size]), [word for word in words[size:] if not word.startswith("-")]
        if name in _MOVERS or name in _COPIERS:
            has_target = any(re.match("-t|--target", word) for word in words)
            yield "moves" if name in _MOVERS else "copies", operands if has_target else operands[:-1]
        elif name in _OTHER_VIEWERS or (name in programs() and programs()[name].operands == "contents"):
            yield "reads", operands
    if look or _OTHER_VIEWERS.intersection(command.words[:1]) or not command.words:
        yield "reads", [word.value for word in command.inputs]


def _paths(words: Sequence[str], folders: Sequence[Path]) -> Iterator[Path]:
    """Only those that exist."""
    for word in (word for word in words if "\0" not in word):
        name = os.path.expanduser(re.sub(r"^\$(HOME\b|\{HOME\})", "~", word))
        for folder in dict.fromkeys(folders):
            names = [name] if os.path.lexists(folder / name) else glob.iglob(name, root_dir=folder)
            yield from (real_path((folder / each).parent) / Path(each).name for each in names)
