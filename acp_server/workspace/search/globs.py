"""Glob patterns as a test on names within one folder. They select from a walk, so none can lead out of it. Pure."""

import os
import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

from acp_server.workspace.errors import FileError

MAX_GLOB_LENGTH = 4_096
MAX_ALTERNATIVES = 1_000

_PLAIN_ENDING = re.compile(r"[A-Za-z0-9._-]{0,32}\Z")


class Globs:
    """With `anywhere`, a pattern without a slash matches at any depth, and one that names a folder covers its files."""

    def __init__(
        self, folder: Path, patterns: Sequence[str], *, case_sensitive: bool = False, anywhere: bool = False
    ) -> None:
        from wcmatch import glob

        globs = [_within(folder, choice) for pattern in patterns for choice in _alternatives(pattern)]
        if anywhere:
            globs = [one if "/" in one else f"**/{one}" for one in globs]
            globs += [f"{one}/**" for one in globs if not one.rpartition("/")[2].startswith("*.")]
        # Web frameworks name folders like `[id]`, so brackets also stand for themselves.
        globs += [one.replace("[", "[[]") for one in globs if "[" in one]

        flags = glob.GLOBSTAR | glob.DOTGLOB | glob.EXTGLOB | glob.FORCEUNIX
        try:
            regexes, _ = glob.translate(
                globs, flags=flags | (glob.CASE if case_sensitive else glob.IGNORECASE), limit=0
            )
            self._regex = re.compile("|".join(regexes) or "(?!)")
        except (re.error, RecursionError) as error:
            raise FileError(f"Cannot use the glob {', '.join(patterns)}: {error}. Write a simpler one.") from None

        #: Relative to the folder, with their braces expanded.
        self.patterns = globs
        endings = {match[0].lower() for one in globs if (match := _PLAIN_ENDING.search(one))}
        #: Every match ends in one of these, in either case. Empty if that cannot be said.
        self.endings = () if "" in endings else tuple(sorted(endings))
        #: No match lies deeper, where 1 is the folder's own files.
        self.depth = None if any("**" in one for one in globs) else 1 + max((g.count("/") for g in globs), default=0)

    def match(self, name: str) -> bool:
        if self.endings and not name.lower().endswith(self.endings):
            return False
        return self._regex.match(name) is not None


def _alternatives(pattern: str) -> list[str]:
    import bracex

    if len(pattern) > MAX_GLOB_LENGTH:
        raise FileError(f"The glob is longer than {MAX_GLOB_LENGTH:,} characters. Write a shorter one.")
    if os.sep != "/":  # so a backslash escapes nothing; brackets still do
        pattern = pattern.replace(os.sep, "/")
    try:
        return bracex.expand(pattern, keep_escapes=True, limit=MAX_ALTERNATIVES)
    except (bracex.ExpansionLimitException, RecursionError):
        raise FileError(
            f"The braces of {pattern} give over {MAX_ALTERNATIVES:,} alternatives. Use * instead."
        ) from None


def _within(folder: Path, pattern: str) -> str:
    base = folder.as_posix().rstrip("/") + "/"
    whole = pattern + "**" if pattern.endswith("/") else pattern
    relative = posixpath.normpath(whole if Path(whole).is_absolute() else base + whole)
    if not os.path.normcase(relative + "/").startswith(os.path.normcase(base)) or pattern.startswith("~/"):
        raise FileError(
            f"The glob {pattern} leads out of {folder}. Name the other folder as the place to search, "
            "and make the glob relative to it."
        )
    return relative[len(base) :] or "**"
