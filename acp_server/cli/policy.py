"""`acp-server policy check`: what a session in this folder would decide about a call, and why."""

import argparse
import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from acp_server.app.project import configuration_for, rules_and_places
from acp_server.cli.arguments import add_configuration_flags, session_options
from acp_server.config.files import ConfigError
from acp_server.config.paths import state_dir
from acp_server.policy.engine import PolicyEngine
from acp_server.policy.explain import explain_ruling
from acp_server.policy.modes import Mode
from acp_server.policy.places import Places
from acp_server.policy.tool_names import EDIT_TOOLS, MCP_PREFIX, READ_FILE, SHELL, canonical, suggestion
from acp_server.policy.verdicts import Action

_READERS = (READ_FILE, "read_many_files", "list_directory", "glob", "grep_search")
#: What ARGS stands for when it is not JSON.
_MOVERS = ("move_file", "delete_file")
_MAIN_ARGUMENT = {SHELL: "command", **dict.fromkeys([READ_FILE, *EDIT_TOOLS, "delete_file"], "file_path")}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    check = parser.add_subparsers(required=True, metavar="check").add_parser("check", help="judge one call")
    add = check.add_argument
    add("tool", metavar="TOOL")
    add("args", metavar="ARGS", nargs="?", default="{}", help="a JSON object, or just the command or file")
    add(
        "--approval-mode",
        "--mode",
        type=Mode,
        metavar="MODE",
        help="default, auto_edit, sandboxed, draft, yolo or plan",
    )
    add("--mcp-server", metavar="NAME", help="the server that TOOL belongs to")
    add("--subagent", metavar="NAME", help="the subagent that makes the call")
    add("--non-interactive", action="store_true", help="with nobody to ask")
    add_configuration_flags(check)


def run(arguments: argparse.Namespace) -> int:
    options = session_options(arguments)
    configuration = configuration_for(Path.cwd(), options)
    live_rules, places = rules_and_places(configuration, options, state_dir() / "scratch")
    mode = arguments.approval_mode or Mode(configuration.settings.general.default_approval_mode)
    action = _action(arguments, mode, places, configuration.settings.mcp_servers)
    engine = PolicyEngine(live_rules, places, interactive=lambda: not arguments.non_interactive)
    print(*explain_ruling(engine.rule_on(action)), sep="\n")

    remarks = [*live_rules.faults, *live_rules.current.warnings]
    if not action.mcp_server and (meant := suggestion(action.tool, live_rules.built_in_tools)):
        remarks.append(f"There is no tool named {action.tool!r}. Did you mean {meant}?")
    if (places.root / ".gemini/policies").is_dir() and not configuration.project_policies_trusted:
        remarks.append("This folder's policies are not trusted, so they can only restrict. See --skip-trust.")
    for remark in remarks:
        print(remark, file=sys.stderr)
    return 1 if live_rules.faults else 0


def _action(arguments: argparse.Namespace, mode: Mode, places: Places, servers: Iterable[str]) -> Action:
    name, server = arguments.tool, arguments.mcp_server
    server = server or max((s for s in servers if name.startswith(f"{MCP_PREFIX}{s}_")), key=len, default=None)
    if server:
        own_name = name.removeprefix(head := f"{MCP_PREFIX}{server}_")
        args = _parse(arguments.args, head + own_name)
        return Action(head + own_name, mode, args, mcp_server=server, mcp_tool=own_name, subagent=arguments.subagent)
    tool = canonical(name)
    if tool == "apply_patch":
        raise ConfigError("A patch is judged file by file. Check replace, write_file, move_file or delete_file.")
    args = _parse(arguments.args, tool)
    included = args.get("include") if tool == "read_many_files" else None
    names = [args.get("file_path"), args.get("dir_path"), *(included if isinstance(included, list) else ())]
    names += [args.get("source"), args.get("destination")] if tool in _MOVERS else []
    paths = [places.resolve(name) for name in names if isinstance(name, str)]
    edits = paths if tool in _MOVERS else []
    return Action(tool, mode, args, paths, tool in _READERS, subagent=arguments.subagent, edits=edits, reads=edits[:-1])


def _parse(text: str, tool: str) -> dict[str, Any]:
    if tool in _MAIN_ARGUMENT and not text.lstrip().startswith("{"):
        return {_MAIN_ARGUMENT[tool]: text}
    advice = """Give an object, such as '{"file_path": "a.txt"}'."""
    try:
        args = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"ARGS is not valid JSON ({error}). {advice}") from None
    if not isinstance(args, dict):
        raise ConfigError(f"ARGS is not a JSON object. {advice}")
    return args
