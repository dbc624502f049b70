"""`acp-server setup`: print an editor's entry for this install, or put it in the editor's settings."""

import argparse
import contextlib
import sys
from typing import Any

from acp_server import NAME
from acp_server.base.private_files import write_atomically
from acp_server.cli import bridge_entries, zed_bridge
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
from acp_server.cli.vscode_setup import set_up_vscode
from acp_server.config.editing import edit_json_file
from acp_server.config.files import ConfigError, read_json_object, read_text
from acp_server.config.jsonc_edit import set_value


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "For vscode, it installs the extension."
    parser.add_argument("editor", type=str.lower, choices=[*EDITORS, "neovim", "vscode"], help="the editor to set up")
    parser.add_argument("--program", help="for vscode: the command of the editor or fork, such as cursor, or its path")
    parser.add_argument(
        "--write", action="store_true", help="add the entry to the editor's settings, keeping all else in the file"
    )
    parser.add_argument(
        "--bridge",
        action=argparse.BooleanOptionalAction,
        help=f"add `{NAME} lsp` too, which shows the agent every unsaved file (default for Zed)",
    )


def run(arguments: argparse.Namespace) -> int:
    if arguments.program and arguments.editor != "vscode":
        raise ConfigError(f"--program is only for `{NAME} setup vscode`.")
    if arguments.editor == "vscode":
        set_up_vscode(arguments.program)
    elif arguments.editor == "neovim":
        _set_up_neovim(write=arguments.write)
    else:
        editor = EDITORS[arguments.editor]
        in_settings = editor.name == "zed" and arguments.bridge is not False
        (_write_entry if arguments.write else _print_entry)(editor, bridge=in_settings)
        if arguments.bridge and not in_settings:
            print(bridge_entries.jetbrains_steps(), file=sys.stderr)
        elif not in_settings:
            print(f"With --bridge, `{NAME} lsp` shows the agent unsaved files that nobody mentioned.", file=sys.stderr)
    if warning := temporary_install_warning():
        print(warning, file=sys.stderr)
    return 0


def _set_up_neovim(*, write: bool) -> None:
    """Neovim has no ACP client of its own, so its setup is the bridge alone."""
    path, plugin = bridge_entries.neovim_plugin_path(), bridge_entries.neovim_plugin()
    if not write:
        print(f"Save this as {path}, or run `{NAME} setup neovim --write`:\n", file=sys.stderr)
        print(plugin, end="")
        return
    if not (read_text(path) or plugin).startswith(bridge_entries.NEOVIM_MARK):
        raise ConfigError(f"{path} is a file of your own, so it was left alone. Move it, and run this again.")
    try:
        write_atomically(path, plugin.encode())
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}. `{NAME} setup neovim` prints it, to add by hand.") from error
    print(f"Wrote {path}. Restart Neovim (0.11 or later); `{NAME} doctor` in its folder checks the connection.")


def _print_entry(editor: Editor, *, bridge: bool) -> None:
    # Only the JSON goes to stdout, so that it can be piped to the clipboard.
    flags = "--no-bridge --write" if editor.name == "zed" and not bridge else "--write"
    print(f"Add this to {editor.settings_path()}, or run `{NAME} setup {editor.name} {flags}`:\n", file=sys.stderr)
    text = _with_entry("", editor, None)
    if bridge:
        settings: dict[str, Any] = {}
        with contextlib.suppress(ConfigError):
            settings = read_json_object(editor.settings_path()) or {}
        text = _with_zed_bridge(text, settings)
    print(text, end="")


def _write_entry(editor: Editor, *, bridge: bool) -> None:
    path = editor.settings_path()
    try:
        old = next((entry for entry in read_entries(path) if entry.name == NAME), None)
    except ConfigError as error:
        raise ConfigError(f"{error} Nothing was changed; mend that and run this again.") from error

    def edit(text: str) -> str:
        text = _with_entry(text, editor, old)
        return _with_zed_bridge(text, read_json_object(path) or {}) if bridge else text

    try:
        changed = edit_json_file(path, edit)
    except ConfigError as error:
        raise ConfigError(f"{error} `{NAME} setup {editor.name}` prints the entry, to add by hand.") from error
    if not changed:
        print(f"{path} already has the entry.")
    else:
        print(f"{'Updated' if old else 'Added'} {NAME} in {path}.")
    print(f"{editor.how_to_start} `{NAME} doctor` checks the setup.")


def _with_zed_bridge(text: str, settings: dict[str, Any]) -> str:
    """The agent works without the bridge, so whatever keeps that out is only reported."""
    try:
        if not (name := zed_bridge.name_to_borrow(settings)):
            raise ValueError("your settings use every server whose name it could borrow")
        text = zed_bridge.with_bridge(text, settings, name)
    except ValueError as error:
        print(f"`{NAME} lsp` was not added: {error}. {zed_bridge.WITHOUT_IT}", file=sys.stderr)
        return text
    print(f"`{NAME} lsp` shows the agent your unsaved text. Zed lists it as {name}.", file=sys.stderr)
    if off := zed_bridge.turned_off(settings):
        print(f"But enable_language_server is false for {', '.join(off)}. {zed_bridge.WITHOUT_IT}", file=sys.stderr)
    return text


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
