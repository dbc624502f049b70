"""Files that are likely to hold secrets."""

import fnmatch
import functools
import os
import re
from collections.abc import Iterable
from pathlib import Path

from acp_server.policy.sources import default_text

_BYTES_SEARCHED = 1_000_000


def holds_secrets(path: Path) -> bool:
    names, samples, texts = _table()
    name = path.name.lower()
    if names.match(name):
        return not samples.match(name) and not os.path.isdir(path)  # `.env` is also a name for a virtual environment
    end = f"{path.parent.name}/{name}"
    return any(_holds(path, text) for glob, text in texts if glob.match(name) or glob.match(end))


def _holds(path: Path, text: str) -> bool:
    if not os.path.isfile(path):
        return False
    try:
        with path.open("rb") as file:
            return bool(re.search(text.encode(), file.read(_BYTES_SEARCHED)))
    except OSError:
        return True


@functools.cache
def _table() -> tuple[re.Pattern[str], re.Pattern[str], list[tuple[re.Pattern[str], str]]]:
    import tomllib

    table = tomllib.loads(default_text("secrets.toml"))
    texts = [(_any_of([glob]), text) for glob, text in table["texts"].items()]
    return _any_of(table["names"]), _any_of(table["samples"]), texts


def _any_of(globs: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, globs)))
