"""The flags that start the agent. They are Gemini CLI's."""

import argparse
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from acp_server import NAME, VERSION
from acp_server.policy.modes import Mode

#: Each is a module of this package, with `add_arguments` and `run`, and is imported only when named.
SUBCOMMANDS = {
    "setup": "add the agent to an editor",
    "auth": "sign in, or out",
    "doctor": "check the install, the model and the editors",
    "config": "show each setting and where it comes from",
    "policy": "explain what the rules decide",
    "lsp": "share an editor's unsaved text, as its language server",
    "mcp": "add, remove, list, enable or disable MCP servers",
    "sessions": "list, delete or import conversations",
    "extensions": "install and manage extensions",
    "skills": "list, install or switch skills",
    "a2a": "serve this folder to other agents, over A2A",
    "demo": "watch a turn, with no account or editor",
}
_LIST_FLAGS = [
    ("--policy", "PATHS", "more policy files or folders"),
    ("--admin-policy", "PATHS", "more policy files or folders, at the admin tier"),
    ("--allowed-tools", "TOOLS", "tools that run unasked"),
    ("--allowed-mcp-server-names", "NAMES", "the MCP servers that may be used"),
    ("--include-directories", "FOLDERS", "more folders for the workspace"),
]
_NAMED_SANDBOX = "--sandbox-name"


class _AgentParser(argparse.ArgumentParser):
    """`--sandbox` takes a value only after `=`, so the word after it can be a prompt. argparse has no such flag."""

    def parse_known_args(self, args: Iterable[str] | None = None, namespace: Any = None) -> Any:
        words = list(sys.argv[1:] if args is None else args)
        end = words.index("--") if "--" in words else len(words)
        flags = [re.sub(r"^(--sandbox|-s)=", f"{_NAMED_SANDBOX}=", word) for word in words[:end]]
        return super().parse_known_args([*flags, *words[end:]], namespace)


def agent_parser() -> argparse.ArgumentParser:
    commands = "\n".join(f"  {name:<12}{what}" for name, what in SUBCOMMANDS.items())
    parser = _AgentParser(
        prog=NAME,
        usage=f"{NAME} (--acp | -p PROMPT) [options]\n       {NAME} COMMAND [--help]",
        description="A coding agent that sees what you see, unsaved text included.",
        epilog=f"commands:\n{commands}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--acp", "--experimental-acp", action="store_true", help="serve an editor over stdin and stdout")
    add("--experimental-acp-v2", action="store_true", help="with --acp: also offer the draft of ACP v2")
    add("-p", "--prompt", help="run one prompt in this folder, and print the answer")
    add("-m", "--model", help="a model's id, or pro, flash or flash-lite")
    modes = parser.add_mutually_exclusive_group().add_argument
    modes("--approval-mode", type=_mode, metavar="MODE", help="default, auto_edit, yolo or plan")
    modes("-y", "--yolo", dest="approval_mode", action="store_const", const=Mode.YOLO, help="ask nothing")
    add("-s", "--sandbox", action="store_const", const=True, help="insist on a sandbox; --sandbox=NAME picks one")
    add(_NAMED_SANDBOX, dest="sandbox", help=argparse.SUPPRESS)
    add("--no-sandbox", dest="sandbox", action="store_const", const=False, help="run commands unconfined")
    add_configuration_flags(parser)
    add("-l", "--list-extensions", action="store_true", help="list the extensions, and exit")
    add("--record-responses", type=Path, metavar="FILE", help="append the model's replies to a file")
    add("--fake-responses", type=Path, metavar="FILE", help="replay recorded replies instead of asking a model")
    add("-d", "--debug", action="store_true", help="log more")
    add("-v", "--version", action="version", version=f"{NAME} {VERSION}")
    return parser


def add_configuration_flags(parser: argparse.ArgumentParser) -> None:
    """Shared with the subcommands that explain what a session would do. A list flag that is absent gives []."""
    for flag, metavar, what in _LIST_FLAGS:
        parser.add_argument(flag, action="extend", type=_items, default=[], metavar=metavar, help=what)
    only = "the only extensions to use, or none"
    parser.add_argument("-e", "--extensions", action="extend", type=_items, default=[], metavar="NAMES", help=only)
    parser.add_argument("--skip-trust", action="store_true", help="trust the folder, for this run only")


def _items(text: str) -> list[str]:
    """Split at commas, except inside the brackets of `run_shell_command(cut -d,)`."""
    return [item.strip() for item in re.findall(r"(?:\([^()]*\)|[^,])+", text) if item.strip()]


def _mode(name: str) -> Mode:
    try:
        return Mode(name)
    except ValueError:
        raise argparse.ArgumentTypeError(f"there is no mode {name!r}; use default, auto_edit, yolo or plan") from None
