"""Signs that a change during a command was not the command's, for files whose buffers nobody saw. Pure."""

import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from acp_server.policy.shell import analyse, command_only_looks

APART_SECONDS = 0.5

_WRITE_ONLY_WHAT_THEY_NAME = {"[", "cat", "chmod", "cp", "echo", "ln", "mkdir", "mv", "printf", "rm", "rmdir", "sed"}
_WRITE_ONLY_WHAT_THEY_NAME |= {"sleep", "tee", "test", "touch", "true", "truncate"}
#: A pattern, an expansion, an escape, or `.` and `..`.
_NAMES_UNSEEN = re.compile(r"""[*?{$`~\\]|\[\S|(?<![\w.])\.\.?(?![\w.])(?!/\w)|\w['"]+\w""")
_LOCK_FILE = re.compile(r".*[.-]lock(b|\.\w+)?|go\.sum")


def out_of_reach(line: str, paths: Iterable[Path]) -> set[Path]:
    """If the line runs only programs that write where they are told to, the paths that it does not name."""
    analysis = analyse(line, powershell=sys.platform == "win32")
    if analysis.doubt or _NAMES_UNSEEN.search(line):
        return set()
    others = (command for command in analysis.commands if not command_only_looks(command))
    if any(command.words and command.words[0] not in _WRITE_ONLY_WHAT_THEY_NAME for command in others):
        return set()
    return {path for path in paths if not _is_named(path, line)}


def written_alone(line: str, times: Mapping[Path, float], started: float, ended: float) -> set[Path]:
    """A person saves one file, at any moment. A program writes several together, or as it starts or ends."""
    moments = sorted([started, ended, *times.values()])
    neighbours = zip(moments, moments[1:], moments[2:], strict=False)
    lonely = {at for last, at, following in neighbours if min(at - last, following - at) > APART_SECONDS}
    alone = (path for path, at in times.items() if at in lonely and started < at < ended)
    return {path for path in alone if not (_LOCK_FILE.fullmatch(path.name) or path.name in line)}


def _is_named(path: Path, line: str) -> bool:
    """Itself or a folder above it. The stem is for a backup, as from `sed -i.bak`."""
    names = [name for name in (*path.parts[1:], path.stem) if name in line]
    return any(re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.-])", line) for name in names)
