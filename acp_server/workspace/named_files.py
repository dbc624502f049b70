"""Guesses which files a command line names. A wrong guess costs one read, so this need not parse the shell."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

MAX_NAMED_FILES = 64
MAX_WORDS = 500

_WORD = re.compile(r"""'([^']*)'|"([^"]*)"|((?:\\ |[^\s'";|&<>()=`])+)""")
_WILDCARD = re.compile(r"[*?\[]")


def named_files(line: str, cwd: Path) -> list[Path]:
    files = (Path(os.path.normpath(name)) for name in _candidates(line, cwd) if os.path.isfile(name))
    found: dict[Path, None] = {}  # an ordered set, since a file can be a candidate many times
    for file in files:
        found[file] = None
        if len(found) == MAX_NAMED_FILES:
            break
    return list(found)


def _candidates(line: str, cwd: Path) -> Iterator[Path]:
    previous = ""
    for word in islice(_words(line.replace("\0", " ")), MAX_WORDS):
        path = cwd / word
        if previous == "cd":
            cwd = path
        elif _WILDCARD.search(path.name) and not _WILDCARD.search(os.path.dirname(word)):  # one folder, never a tree
            with suppress(ValueError):  # a name that no folder can have
                yield from (path.parent / name for name in glob.iglob(path.name, root_dir=path.parent))
        yield path
        yield cwd / word.partition("::")[0]  # a test's id
        previous = word


def _words(line: str) -> Iterator[str]:
    for match in _WORD.finditer(line):
        quoted = match[1] or match[2]
        if quoted:
            yield quoted
            yield from _words(quoted)  # it may be a script
        elif match[3]:
            yield match[3].replace("\\ ", " ")
