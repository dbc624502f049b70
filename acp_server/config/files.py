"""Reading the files that people write by hand: text, JSON with comments, and TOML."""

import functools
import json
import re
import stat
import tomllib
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Any

import webencodings

from acp_server.base.errors import ExplainedError
from acp_server.config.jsonc_edit import as_plain_json

MAX_CONFIG_BYTES = 5_000_000


class ConfigError(ExplainedError):
    """A file or setting that cannot be used."""


def read_text(path: Path, *, limit: int = MAX_CONFIG_BYTES) -> str | None:
    """The file's text with LF line ends, whatever its BOM, or None if there is no such file."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ConfigError(f"{path}: not a regular file.")
        if status.st_size > limit:
            raise ConfigError(f"{path}: larger than the limit of {limit // 1_000_000} MB.")
        text: str = webencodings.decode(path.read_bytes(), "utf-8")[0]
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}.") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_json_object(path: Path) -> dict[str, Any] | None:
    """The JSON object in a file that may hold comments and trailing commas. An empty file is an empty object."""
    text = read_text(path)
    return None if text is None else parse_json_object(text, path)


def parse_json_object(text: str, path: Path, repeated: list[str] | None = None) -> dict[str, Any]:
    """The object in a text. Of two members with one name the last counts, and the name is added to `repeated`."""

    def as_object(members: list[tuple[str, Any]]) -> dict[str, Any]:
        if repeated is not None:
            repeated.extend(name for name, count in Counter(name for name, _ in members).items() if count > 1)
        return dict(members)

    try:
        value = json.loads(as_plain_json(text), object_pairs_hook=as_object)
    except json.JSONDecodeError as error:
        if not error.doc.strip():
            return {}
        hint = _look_alike(error.doc, error.lineno, error.colno)
        raise ConfigError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).{hint}") from error
    except ValueError as error:  # Python's limit on the digits of an integer
        raise ConfigError(f"{path}: holds a number that is too long.") from error
    except RecursionError as error:
        raise ConfigError(f"{path}: nested too deeply.") from error
    if not isinstance(value, dict):
        raise ConfigError(f"{path}: expected a JSON object, in braces.")
    return value


def parse_toml(text: str, path: Path | str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except ValueError as error:
        cause = str(error).replace("end of document", f"line {len(text.splitlines())}, the end")
        place = re.search(r"line (\d+), column (\d+)\)$", cause)  # only in the message before Python 3.14
        hint = _look_alike(text, int(place[1]), int(place[2])) if place else ""
        raise ConfigError(f"{path}: not valid TOML: {cause}.{hint}") from error
    except RecursionError as error:
        raise ConfigError(f"{path}: nested too deeply.") from error


def packaged_text(module_file: str, name: str) -> str:
    """A file of ours, named from the folder of the module whose `__file__` is given."""
    return (Path(module_file).parent / name).read_text(encoding="utf-8")


@functools.cache
def packaged_table(module_file: str, name: str) -> dict[str, Any]:
    return tomllib.loads(packaged_text(module_file, name))


def _look_alike(text: str, line: int, column: int) -> str:
    """Names a no-break space, curly quote or the like where a parser stopped: the file looks right to its user."""
    char = text.split("\n")[line - 1][column - 1 : column]
    if char.isascii() or char.isalnum():
        return ""
    name = unicodedata.name(char, "special character").lower()
    return f" Column {column} holds U+{ord(char):04X} ({name}), as pasted text may. Type it again."
