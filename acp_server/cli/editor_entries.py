"""Where each editor lists its agents, and what our entry there looks like."""

import os
import sys
import sysconfig
from collections.abc import Callable, Mapping
from dataclasses import field
from pathlib import Path, PureWindowsPath
from typing import Any

from acp_server import NAME
from acp_server.base.installation import cache_folder
from acp_server.base.values import value_type
from acp_server.config.files import ConfigError, read_json_object
from sandbox.programs import find_program

AGENTS_KEY = "agent_servers"
ACP_FLAGS = ("--acp", "--experimental-acp")
_MODULE = "acp_server"


@value_type
class Editor:
    name: str
    title: str
    settings_path: Callable[[], Path]
    how_to_start: str
    required_fields: Mapping[str, str] = field(default_factory=dict)


@value_type
class Entry:
    """An agent as an editor's settings list it."""

    name: str
    command: str
    args: list[str]
    env: dict[str, str]

    @property
    def server_args(self) -> list[str]:
        """The arguments that reach the server, without those of a launcher such as `uv run` or `python -m`."""
        launcher = [] if names_us(self.command) else self.args
        flag = next((index for index, word in enumerate(launcher) if word in ACP_FLAGS), len(launcher))
        ours = [index for index, word in enumerate(launcher[:flag]) if names_us(word)]
        return self.args[ours[-1] + 1 :] if ours else self.args

    @property
    def speaks_acp(self) -> bool:
        return any(flag in self.server_args for flag in ACP_FLAGS)


def _zed_settings() -> Path:
    if sys.platform == "win32":
        return Path(os.environ.get("APPDATA") or Path.home() / "AppData/Roaming") / "Zed/settings.json"
    # On macOS Zed ignores these variables.
    variables = () if sys.platform == "darwin" else ("FLATPAK_XDG_CONFIG_HOME", "XDG_CONFIG_HOME")
    folders = (Path(os.environ.get(variable, "")) for variable in variables)
    return next(filter(Path.is_absolute, folders), Path.home() / ".config") / "zed/settings.json"


EDITORS = {
    editor.name: editor
    for editor in (
        Editor(
            "zed",
            "Zed",
            _zed_settings,
            how_to_start=f"Open Zed's agent panel, press +, and choose {NAME}.",
            required_fields={"type": "custom"},
        ),
        Editor(
            "jetbrains",
            "JetBrains",
            lambda: Path.home() / ".jetbrains/acp.json",
            how_to_start=f"Open the AI Chat tool window, and choose {NAME} from its list of agents.",
        ),
    )
}


def launch_command() -> list[str]:
    """Starts this install from any folder and with any PATH, since an editor shares neither with the shell."""
    # Links stay unresolved: `~/.local/bin/acp-server` outlives an upgrade that moves its target.
    for script in (Path(os.path.abspath(sys.argv[0])), Path(sysconfig.get_path("scripts"), NAME)):
        if script.stem == NAME and (found := find_program(script)):
            return [found]
    return [sys.executable, "-P", "-m", _MODULE]


def temporary_install_warning() -> str | None:
    cache = cache_folder()
    if cache is None:
        return None
    return (
        f"This copy lives in the cache {cache}, so an editor will lose it when that is cleared. "
        "Install it with `uv tool install`, and run setup from that copy."
    )


def read_entries(path: Path) -> list[Entry]:
    """The entries that start this program, under whatever name. Other agents' entries are not judged."""
    settings = read_json_object(path) or {}
    agents = settings.get(AGENTS_KEY)
    if not isinstance(agents, dict | None):
        raise ConfigError(f"{path}: {AGENTS_KEY} must be an object, in braces.")
    return [_entry(name, fields, path) for name, fields in (agents or {}).items() if _is_ours(name, fields)]


def _is_ours(name: str, fields: Any) -> bool:
    if name == NAME or not isinstance(fields, dict):
        return name == NAME
    args = fields.get("args")
    return any(names_us(str(word)) for word in [fields.get("command"), *(args if isinstance(args, list) else [])])


def names_us(word: str) -> bool:
    return PureWindowsPath(word).name.lower().removesuffix(".exe") in (NAME, _MODULE)  # splits on either slash


def _entry(name: str, fields: Any, path: Path) -> Entry:
    where = f"{path}: {AGENTS_KEY}.{name}"
    if not isinstance(fields, dict):
        raise ConfigError(f"{where} must be an object, in braces.")
    command, args, env = fields.get("command") or "", fields.get("args") or [], fields.get("env") or {}
    if not isinstance(command, str):
        raise ConfigError(f"{where}.command must be a string.")
    if not isinstance(args, list) or not all(isinstance(word, str) for word in args):
        raise ConfigError(f'{where}.args must be a list of strings, such as ["--acp"].')
    if not isinstance(env, dict) or not all(isinstance(value, str) for value in env.values()):
        raise ConfigError(f"{where}.env must be an object whose values are strings.")
    return Entry(name, command, args, env)
