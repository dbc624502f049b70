"""Rules out whole folders, and most names, by the plain text in some globs, far sooner than matching each path. Pure.

It may let too much through, and never too little: `Globs.match` has the last word.
"""

import itertools
import re
from collections.abc import Sequence

from acp_server.base.values import value_type

_WILDCARDS = re.compile(r"[*?]+")
_INTRICATE = re.compile(r"[\[(\\]")  # after a class, a group or an escape begins, even a slash may mean something else


@value_type
class _Clues:
    """What every match of one glob has, in lower case."""

    start: str  # the folders that it begins with, each with its slash
    in_folders: Sequence[str]
    in_name: str  # the longest piece


class Sieve:
    """Takes a folder's name relative to the search, with a slash at its end unless it is empty."""

    def __init__(self, globs: Sequence[str]) -> None:
        self._clues = list(dict.fromkeys(map(_clues, globs)))
        self._starts = tuple({clues.start for clues in self._clues})

    def leads_to_a_match(self, folder: str) -> bool:
        if "" in self._starts or not folder.isascii():
            return True
        folder = folder.lower()
        return folder.startswith(self._starts) or any(start.startswith(folder) for start in self._starts)

    def candidates(self, folder: str, files: str) -> list[str]:
        """Those of a folder's files, given joined by slashes, that may match."""
        lower_files, wanted = _lower(files), set()
        for clues in self._clues:
            if clues.in_name in lower_files:
                lower_folder = _lower(folder)
                if lower_folder.startswith(clues.start) and all(text in lower_folder for text in clues.in_folders):
                    wanted.add(clues.in_name)
        if not (wanted and files):
            return []
        names = files.split("/")
        if "" in wanted:
            return names
        pairs = list(zip(names, lower_files.split("/"), strict=True))
        return list({name for text in wanted for name, lower in pairs if text in lower})


def _clues(glob: str) -> _Clues:
    plain, *rest = _INTRICATE.split(glob, maxsplit=1)
    *folders, name = plain.split("/")
    fixed = itertools.takewhile(lambda part: part.isascii() and not _WILDCARDS.search(part), folders)
    start = "".join(f"{part.lower()}/" for part in fixed)
    return _Clues(start, _texts(folders), "" if rest else max(_texts([name]), key=len, default=""))


def _texts(parts: Sequence[str]) -> tuple[str, ...]:
    return tuple(text.lower() for part in parts for text in _WILDCARDS.split(part) if text and text.isascii())


def _lower(text: str) -> str:
    """With the letters that `re` takes for ASCII ones when it ignores case: dotted and dotless i, and long s."""
    if not text.isascii():
        text = text.replace("\u0130", "i").replace("\u0131", "i").replace("\u017f", "s")
    return text.lower()
