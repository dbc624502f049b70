"""What makes each editor start `acp-server lsp`."""

import os
import shlex
import sys
from pathlib import Path
from typing import Any

from acp_server import NAME
from acp_server.cli.editor_entries import ACP_FLAGS, launch_command, names_us
from acp_server.config.files import ConfigError
from acp_server.config.jsonc_edit import set_value

#: Zed's settings cannot add a language server, only change the program of a known one. This one is off by default.
ZED_SERVER = "pylsp"
NEOVIM_MARK = f"-- Written by `{NAME} setup neovim`."

_OTHERS = "..."
# Zed 0.226's built-in languages that have a list of their own, which ours would replace.
_ZED_DEFAULTS = {
    "Python": ["basedpyright", "ruff", "!ty", "!pyrefly", "!pyright", _OTHERS],
    **{name: ["!typescript-language-server", "vtsls", _OTHERS] for name in ("JavaScript", "TypeScript", "TSX")},
}

_NEOVIM_PLUGIN = """\
{mark}
-- Shares unsaved text with the agent. An ACP plug-in starts the agent as: {agent}
vim.lsp.config("{name}", {{
  cmd = {{ {command} }},
  root_dir = function(buffer, start)
    if vim.api.nvim_buf_get_name(buffer) ~= "" then
      start(vim.fn.getcwd())
    end
  end,
  flags = {{ debounce_text_changes = 0 }},
}})
vim.lsp.enable("{name}")
"""


def bridge_command() -> list[str]:
    return [*launch_command(), "lsp"]


def zed_has_bridge(settings: dict[str, Any]) -> bool:
    binary = _object(settings, "lsp", ZED_SERVER, "binary")
    arguments = binary.get("arguments")
    return any(
        names_us(str(word)) for word in [binary.get("path"), *(arguments if isinstance(arguments, list) else [])]
    )


def with_zed_bridge(text: str, settings: dict[str, Any]) -> str:
    """`settings` is what `text` says. The bridge goes last, since Zed formats with a language's first server."""
    languages = {
        name: _object(settings, "languages", name) for name in [*_ZED_DEFAULTS, *_object(settings, "languages")]
    }
    lists: dict[tuple[str, ...], Any] = {
        ("language_servers",): settings.get("language_servers", [_OTHERS]),
        **{
            ("languages", name, "language_servers"): language.get("language_servers", _ZED_DEFAULTS.get(name))
            for name, language in languages.items()
        },
    }
    servers = {keys: names for keys, names in lists.items() if isinstance(names, list)}
    in_use = _object(settings, "lsp", ZED_SERVER) or any(ZED_SERVER in names for names in servers.values())
    if in_use and not zed_has_bridge(settings):
        raise ConfigError(
            f"Your Zed settings use {ZED_SERVER}, whose name the bridge borrows. Nothing was changed. "
            f"`{NAME} setup zed --bridge` prints the settings; add them by hand, with another unused server's name."
        )
    command, *arguments = bridge_command()
    text = set_value(text, ["lsp", ZED_SERVER, "binary"], {"path": command, "arguments": arguments})
    for keys, names in servers.items():
        if ZED_SERVER not in names:
            text = set_value(text, keys, [*(name for name in names if name != f"!{ZED_SERVER}"), ZED_SERVER])
    return text


def jetbrains_steps() -> str:
    return (
        "JetBrains IDEs start a language server only through a plug-in. Install LSP4IJ, add a server under "
        "Settings > Languages & Frameworks > Language Servers, map it to the file name pattern *, and give it "
        f"this command:\n\n{shlex.join(bridge_command())}"
    )


def neovim_plugin_path() -> Path:
    default = Path(os.environ.get("LOCALAPPDATA", "")) if sys.platform == "win32" else Path.home() / ".config"
    given = Path(os.environ.get("XDG_CONFIG_HOME", ""))
    return (
        (given if given.is_absolute() else default) / (os.environ.get("NVIM_APPNAME") or "nvim") / f"plugin/{NAME}.lua"
    )


def neovim_plugin() -> str:
    return _NEOVIM_PLUGIN.format(
        mark=NEOVIM_MARK,
        name=NAME,
        agent=", ".join(map(_lua_string, [*launch_command(), ACP_FLAGS[0]])),
        command=", ".join(map(_lua_string, bridge_command())),
    )


def _lua_string(text: str) -> str:
    plain = set(range(32, 127)) - set(b'"\\')
    return '"' + "".join(chr(byte) if byte in plain else f"\\{byte:03d}" for byte in os.fsencode(text)) + '"'


def _object(value: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
