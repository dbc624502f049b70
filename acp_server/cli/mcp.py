"""`acp-server mcp`: add, remove, list, enable and disable servers."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import anyio

from acp_server.config.configuration import Configuration
from acp_server.config.editing import edit_json_file
from acp_server.config.files import ConfigError
from acp_server.config.jsonc_edit import remove_value, set_value
from acp_server.config.paths import gemini_dir, is_home
from acp_server.extensions.installed.roster import Roster
from acp_server.extensions.mcp.link import Link, Surroundings
from acp_server.extensions.mcp.servers import Spec, gather
from acp_server.extensions.mcp.switches import disabled_servers, switch

LIST_SECONDS = 15
_KEY = "mcpServers"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    verbs = parser.add_subparsers(dest="verb", required=True)
    adding = verbs.add_parser("add", help="add a server to settings, or replace it", allow_abbrev=False)
    removing = verbs.add_parser("remove", help="take a server out of settings")
    for verb in (adding, removing):
        verb.add_argument("name")
        verb.add_argument("-s", "--scope", choices=("user", "project"), default="project")
    add = adding.add_argument
    add("target", metavar="COMMAND_OR_URL")
    add("args", nargs=argparse.REMAINDER, help="all that follows the command goes to it")
    add("-t", "--transport", "--type", choices=("stdio", "sse", "http"))
    add("-e", "--env", action="append", default=[], metavar="NAME=VALUE")
    add("-H", "--header", action="append", default=[], metavar="'NAME: VALUE'")
    add("--timeout", type=int, metavar="MILLISECONDS")
    add("--trust", action="store_true", help="run its tools unasked")
    add("--description")
    for flag in ("--include-tools", "--exclude-tools"):
        add(flag, action="extend", type=lambda text: text.replace(",", " ").split(), metavar="TOOLS")
    verbs.add_parser("list", help="connect to each server, and say how that went")
    for name in ("enable", "disable"):
        verbs.add_parser(name, help=f"{name} a server, and leave its entry as it is").add_argument("name")


def run(arguments: argparse.Namespace) -> int:
    if arguments.verb == "list":
        return anyio.run(_list)
    name = arguments.name
    if arguments.verb in ("enable", "disable"):
        switch(name, on=arguments.verb == "enable")
        known = name.lower() in (spec.name.lower() for spec in _specs(Configuration(Path.cwd())))
        print(f"{name} is {arguments.verb}d." + ("" if known else " No settings or extensions here name it."))
        return 0
    root = Path.cwd()
    path = (gemini_dir() if arguments.scope == "user" or is_home(root) else root / ".gemini") / "settings.json"
    if arguments.verb == "add":
        entry = _entry(arguments)
        edit_json_file(path, lambda text: set_value(text, [_KEY, name], entry))
        print(f"Added {name} to {path}.")
    elif edit_json_file(path, lambda text: remove_value(text, [_KEY, name])):
        print(f"Removed {name} from {path}.")
    else:
        raise ConfigError(f"{path} has no server {name}. `--scope` chooses the file.")
    return 0


def _entry(arguments: argparse.Namespace) -> dict[str, Any]:
    is_url = arguments.target.lower().startswith(("http://", "https://"))
    args = list(arguments.args)
    if arguments.timeout is not None and arguments.timeout <= 0:
        raise ConfigError("--timeout must be above 0.")
    if arguments.transport and is_url == (arguments.transport == "stdio"):
        raise ConfigError("stdio takes a command, and sse and http take an address that starts with http.")
    if is_url and args:
        raise ConfigError("An address takes no arguments. Put the options before it.")
    if "--" in args:
        args.remove("--")
    where = {"url": arguments.target, "type": arguments.transport} if is_url else {"command": arguments.target}
    entry = where | {
        "args": args,
        "env": _pairs(arguments.env, "=", "--env"),
        "headers": _pairs(arguments.header, ":", "--header"),
        "timeout": arguments.timeout,
        "trust": arguments.trust,
        "description": arguments.description,
        "includeTools": arguments.include_tools,
        "excludeTools": arguments.exclude_tools,
    }
    return {key: value for key, value in entry.items() if value}


def _pairs(given: Sequence[str], separator: str, flag: str) -> dict[str, str]:
    parts = [text.partition(separator) for text in given]
    if not all(name.strip() and found for name, found, _ in parts):
        raise ConfigError(f"{flag} takes NAME{separator}VALUE.")
    return {name.strip(): value.strip() for name, _, value in parts}


def _specs(configuration: Configuration) -> list[Spec]:
    roster = Roster(configuration)
    roster.entries = roster.read()
    extensions = roster.switched_on()
    return gather(configuration.settings, extensions, {}, trusted=configuration.trusted, disabled=disabled_servers())


async def _list() -> int:
    configuration = Configuration(Path.cwd())
    links = [Link(spec, Surroundings(configuration.root, configuration.env)) for spec in _specs(configuration)]
    async with anyio.create_task_group() as tasks:
        for link in links:
            tasks.start_soon(link.run)
        with anyio.move_on_after(LIST_SECONDS):
            for link in links:
                await link.settled.wait()
        lines = [_line(link) for link in links]
        all_well = all(link.connection or link.spec.off for link in links)
        tasks.cancel_scope.cancel()
    if unaccepted := _KEY in configuration.snapshot.project_grants and (
        not configuration.trusted or _KEY in configuration.snapshot.unaccepted
    ):
        lines.append("This project's servers wait for your consent: run `/permissions trust` in a conversation.")
    print(*configuration.problems, *(lines or ["There are no MCP servers."]), sep="\n")
    return 0 if all_well and not unaccepted else 1


def _line(link: Link) -> str:
    """Without arguments or addresses, which can hold keys."""
    config = link.spec.config
    way = "remote" if config.address else os.path.basename(config.command or "")
    line = f"{link.spec.name} ({way}, from {link.spec.origin}): {link.state}"
    line += f", tools: {len(link.tools)}" if link.connection else ""
    return "".join(letter if letter.isprintable() else "?" for letter in line)
