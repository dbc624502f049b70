"""Changing a JSON file that a person keeps, leaving its comments, encoding and line ends as they are."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import webencodings

from acp_server.base.private_files import write_atomically
from acp_server.config.files import ConfigError, read_json_object


def edit_json_file(path: Path, edit: Callable[[str], str]) -> bool:
    """Apply an edit from `jsonc_edit`, and say if it changed the file. Raises `ConfigError` if that cannot be."""
    try:
        before = b"" if read_json_object(path) is None else path.read_bytes()
        text, encoding = webencodings.decode(before, "utf-8", errors="surrogateescape")
        edited = edit(text)
        if edited == text:
            return False
        if path.exists() and not os.access(path, os.W_OK):  # replacing the file would get round its mode
            raise ConfigError(f"{path}: The file is read-only.")
        mark = webencodings.encode("\N{BYTE ORDER MARK}", encoding)
        after = webencodings.encode(edited, encoding, errors="surrogateescape")
        write_atomically(path, mark + after if before.startswith(mark) else after)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}.") from error
    except ValueError as error:
        raise ConfigError(f"{path} was not changed: {error}") from error
    return True


def disabled_in(path: Path, section: str) -> list[Any]:
    """The section's `disabled` list as this one file has it, for an edit of it. Raises `ConfigError`."""
    fields = (read_json_object(path) or {}).get(section)
    written = (fields.get("disabled") if isinstance(fields, dict) else None) or []
    return written if isinstance(written, list) else [written]
