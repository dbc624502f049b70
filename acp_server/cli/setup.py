"""`acp-server setup`: print an editor's entry for this install, or put it in the editor's settings."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

import webencodings

from acp_server import NAME
from acp_server.cli.editor_entries import (
    ACP_FLAGS,
    AGENTS_KEY,
    EDITORS,
    Editor,
    Entry,
    launch_command,
    read_entries,
    temporary_install_warning,
)
from acp_server.config.files import ConfigError, write_atomically
from acp_server.config.jsonc_edit import set_value


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("editor", type=str.lower, choices=list(EDITORS), help="the editor to set up")
    parser.add_argument(
        "--write", action="store_true", help="add the entry to the editor's settings, keeping all else in the file"
    )


def run(arguments: argparse.Namespace) -> int:
    editor = EDITORS[arguments.editor]
    if arguments.write:
        _write_entry(editor)
    else:
        _print_entry(editor)
    if warning := temporary_install_warning():
        print(warning, file=sys.stderr)
    return 0


def _print_entry(editor: Editor) -> None:
    # Only the JSON goes to stdout, so that it can be piped to the clipboard.
    print(f"Add this to {editor.settings_path()}, or run `{NAME} setup {editor.name} --write`:\n", file=sys.stderr)
    print(_with_entry("", editor, None), end="")


def _write_entry(editor: Editor) -> None:
    path = editor.settings_path()
    try:
        old = next((entry for entry in read_entries(path) if entry.name == NAME), None)
    except ConfigError as error:
        raise ConfigError(f"{error} Nothing was changed; mend that and run this again.") from error
    try:
        changed = _update_file(path, editor, old)
    except OSError as error:
        raise ConfigError(
            f"{path}: {error.strerror}. `{NAME} setup {editor.name}` prints the entry, to add by hand."
        ) from error
    if not changed:
        print(f"{path} already has the entry.")
    else:
        print(f"{'Updated' if old else 'Added'} {NAME} in {path}.")
    print(f"{editor.how_to_start} `{NAME} doctor` checks the setup.")


def _update_file(path: Path, editor: Editor, old: Entry | None) -> bool:
    before = path.read_bytes() if path.exists() else b""
    text, encoding = webencodings.decode(before, "utf-8", errors="surrogateescape")
    edited = _with_entry(text, editor, old)
    if edited == text:
        return False
    if path.exists() and not os.access(path, os.W_OK):  # replacing the file would get round its mode
        raise PermissionError(None, "The file is read-only")
    mark = webencodings.encode("\N{BYTE ORDER MARK}", encoding)
    after = webencodings.encode(edited, encoding, errors="surrogateescape")
    write_atomically(path, mark + after if before.startswith(mark) else after)
    return True


def _with_entry(text: str, editor: Editor, old: Entry | None) -> str:
    """An existing entry changes field by field, so that the user's own fields and comments in it stay."""
    command, *args = launch_command()
    args += old.server_args if old else []
    if not (old and old.speaks_acp):
        args.append(ACP_FLAGS[0])
    fields: dict[str, Any] = {**editor.required_fields, "command": command, "args": args}
    if old is None:
        return set_value(text, [AGENTS_KEY, NAME], {**fields, "env": {}})
    for key, value in fields.items():
        text = set_value(text, [AGENTS_KEY, NAME, key], value)
    return text
