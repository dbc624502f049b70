"""What makes Neovim and JetBrains start `acp-server lsp`."""

import os
import shlex
import sys
from pathlib import Path

from acp_server import NAME
from acp_server.cli.editor_entries import ACP_FLAGS, launch_command
from ide_companion.protocol import SAVE_REQUEST

NEOVIM_MARK = f"-- Written by `{NAME} setup neovim`."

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
  -- Saves a buffer for a command that needs it on disk.
  capabilities = {{ experimental = {{ ["{save}"] = true }} }},
  handlers = {{
    ["{save}"] = function(_, document)
      local buffer = vim.uri_to_bufnr(document.uri)
      if vim.lsp.util.buf_versions[buffer] ~= document.version then
        return {{ saved = false }}
      end
      local saved, failure = pcall(vim.api.nvim_buf_call, buffer, function()
        vim.cmd("silent update")
      end)
      if not saved or vim.bo[buffer].modified then
        return nil, vim.lsp.rpc.rpc_response_error(-32603, saved and "it is still modified" or tostring(failure))
      end
      return {{ saved = true }}
    end,
  }},
}})
vim.lsp.enable("{name}")
"""


def bridge_command() -> list[str]:
    return [*launch_command(), "lsp"]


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
        save=SAVE_REQUEST,
        agent=", ".join(map(_lua_string, [*launch_command(), ACP_FLAGS[0]])),
        command=", ".join(map(_lua_string, bridge_command())),
    )


def _lua_string(text: str) -> str:
    plain = set(range(32, 127)) - set(b'"\\')
    return '"' + "".join(chr(byte) if byte in plain else f"\\{byte:03d}" for byte in os.fsencode(text)) + '"'
