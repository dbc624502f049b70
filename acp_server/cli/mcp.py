"""`acp-server mcp`: add, remove, list, enable and disable servers."""

import argparse
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import anyio

from acp_server import NAME
from acp_server.config.configuration import Configuration
from acp_server.config.editing import edit_json_file
from acp_server.config.files import ConfigError
from acp_server.config.jsonc_edit import remove_value, set_value
from acp_server.config.paths import gemini_dir, is_home
from acp_server.config.secret_variables import SecretFile
from acp_server.features.extensions.active import ActiveExtensions
from acp_server.features.mcp.context import McpContext
from acp_server.features.mcp.entry_secrets import secrets_file, without_secrets
from acp_server.features.mcp.link import ServerLink
from acp_server.features.mcp.servers import STORED_SECRET, Spec, gather
from acp_server.features.mcp.switches import disabled_servers, switch
from acp_server.models.headers import checked

LIST_SECONDS = 15
_KEY = "mcpServers"
_SCOPES = ("user", "project")
_DASHES = "\0"  # stands for `--`, and is in no real argument


class _VerbParser(argparse.ArgumentParser):
    """Some versions of argparse drop a `--`, and then a server's own `--trust` would be taken for ours."""

    def parse_known_args(self, args: Iterable[str] | None = None, namespace: Any = None) -> Any:
        words = list(args or ())
        if self.prog.endswith(" add") and "--" in words:
            words[words.index("--")] = _DASHES
        return super().parse_known_args(words, namespace)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    verbs = parser.add_subparsers(dest="verb", required=True, parser_class=_VerbParser)
    adding = verbs.add_parser("add", help="add a server to settings, or replace it", allow_abbrev=False)
    removing = verbs.add_parser("remove", help="take a server out of settings")
    removing.add_argument("name")
    removing.add_argument("-s", "--scope", choices=_SCOPES, default="project")
    adding.add_argument(
        "words",
        nargs=argparse.PARSER,
        metavar="NAME COMMAND_OR_URL",
        help="and the command's arguments. Put `--` before any that is also one of our long options",
    )
    _add_entry_options(adding)
    verbs.add_parser("list", help="connect to each server, and say how that went")
    for name in ("enable", "disable"):
        verbs.add_parser(name, help=f"{name} a server, and leave its entry as it is").add_argument("name")


def _add_entry_options(parser: argparse.ArgumentParser, *, short: bool = True) -> None:
    def add(*flags: str, **how: Any) -> None:
        parser.add_argument(*(flag for flag in flags if short or flag.startswith("--")), **how)

    add("-s", "--scope", choices=_SCOPES, default="project")
    add("-t", "--transport", "--type", choices=("stdio", "sse", "http"))
    add("-e", "--env", action="append", default=[], metavar="NAME=VALUE")
    add("-H", "--header", action="append", default=[], metavar="'NAME: VALUE'")
    add("--timeout", type=int, metavar="MILLISECONDS")
    add("--trust", action="store_true", help="run its tools unasked")
    add("--description")
    for flag in ("--include-tools", "--exclude-tools"):
        add(flag, action="extend", type=lambda text: text.replace(",", " ").split(), metavar="TOOLS")


def _take_later_options(arguments: argparse.Namespace) -> None:
    """Gemini CLI's manual puts options after the command too. Short ones there are the command's: `docker run -e`."""
    before, after = (argparse.ArgumentParser(f"{NAME} mcp add", add_help=False, allow_abbrev=False) for _ in range(2))
    rest = list(arguments.words)
    if rest == [_DASHES]:
        before.error("the following arguments are required: NAME")
    arguments.name = rest.pop(1 if rest[0] == _DASHES else 0)
    _add_entry_options(before)
    before.add_argument("words", nargs=argparse.PARSER, metavar="COMMAND_OR_URL")
    words = before.parse_args(rest, arguments).words
    end = words.index(_DASHES) if _DASHES in words else len(words)
    _add_entry_options(after, short=_is_url(words[0]))
    line = [*after.parse_known_args(words[:end], arguments)[1], *words[end + 1 :]]
    if not line:
        before.error("the following arguments are required: COMMAND_OR_URL")
    arguments.target, arguments.args = line[0], line[1:]


def _is_url(target: str) -> bool:
    return target.lower().startswith(("http://", "https://"))


def run(arguments: argparse.Namespace) -> int:
    if arguments.verb == "list":
        return anyio.run(_list)
    if arguments.verb == "add":
        _take_later_options(arguments)
    name = arguments.name
    if arguments.verb in ("enable", "disable"):
        switch(name, on=arguments.verb == "enable")
        known = name.lower() in (spec.name.lower() for spec in _specs(Configuration(Path.cwd())))
        print(f"{name} is {arguments.verb}d." + ("" if known else " No settings or extensions here name it."))
        return 0
    root = Path.cwd()
    in_project = arguments.scope == "project" and not is_home(root)
    path = (root / ".gemini" if in_project else gemini_dir()) / "settings.json"
    if arguments.verb == "add":
        entry, secrets = without_secrets(name, _entry(arguments)) if in_project else (_entry(arguments), {})
        edit_json_file(path, lambda text: set_value(text, [_KEY, name], entry))
        print(f"Added {name} to {path}.")
        if in_project:
            _keep_secrets(secrets_file(root, name), secrets, entry)
    elif edit_json_file(path, lambda text: remove_value(text, [_KEY, name])):
        if in_project:
            secrets_file(root, name).forget()
        print(f"Removed {name} from {path}.")
    else:
        raise ConfigError(f"{path} has no server {name}. `--scope` chooses the file.")
    return 0


def _keep_secrets(file: SecretFile, secrets: Mapping[str, str], entry: Mapping[str, Any]) -> None:
    for variable, value in secrets.items():
        place = file.store(variable, value, None)
        print(f"A secret is kept in {place}, and the file has ${{{variable}}}. Others can set that variable.")
    for variable in file.variables() - set(STORED_SECRET.findall(str(entry))):
        file.store(variable, "", None)


def _entry(arguments: argparse.Namespace) -> dict[str, Any]:
    is_url, args = _is_url(arguments.target), arguments.args
    if arguments.timeout is not None and arguments.timeout <= 0:
        raise ConfigError("--timeout must be above 0.")
    if arguments.transport and is_url == (arguments.transport == "stdio"):
        raise ConfigError("stdio takes a command, and sse and http take an address that starts with http.")
    if is_url and args:
        raise ConfigError(f"An address takes no arguments, and {args[0]} is no option.")
    where = {"url": arguments.target, "type": arguments.transport} if is_url else {"command": arguments.target}
    entry = where | {
        "args": args,
        "env": _pairs(arguments.env, "=", "--env"),
        "headers": dict(checked(_pairs(arguments.header, ":", "--header").items(), "--header")),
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
    extensions = ActiveExtensions(configuration).load().switched_on()
    trusted, file = configuration.trusted, configuration.snapshot.mcp_file
    return gather(configuration.settings, extensions, {}, trusted=trusted, disabled=disabled_servers(), mcp_file=file)


async def _list() -> int:
    configuration = Configuration(Path.cwd())
    links = [ServerLink(spec, McpContext(configuration.root, configuration.env)) for spec in _specs(configuration)]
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


def _line(link: ServerLink) -> str:
    """Without arguments or addresses, which can hold keys."""
    config = link.spec.config
    way = "remote" if config.address else os.path.basename(config.command or "")
    line = f"{link.spec.name} ({way}, from {link.spec.origin}): {link.state}"
    line += f", tools: {len(link.tools)}" if link.connection else ""
    return "".join(letter if letter.isprintable() else "?" for letter in line)
