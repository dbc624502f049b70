"""A project's `.mcp.json`, in Claude Code's format: its servers, and what the user must know to accept them.

It is accepted apart from the project's policies, so that a file which was written for another agent takes nothing away
while it waits.
"""

import hashlib
import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from acp_server.base.environment import is_secret
from acp_server.base.values import value_type
from acp_server.config.files import ConfigError, parse_json_object
from acp_server.config.layers import each_string
from acp_server.config.masking import shown
from acp_server.config.sections.mcp import McpServer
from acp_server.config.validation import explain

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}", re.ASCII)  # a bare `$NAME` is text
#: No others are taken: some of ours, such as `trust` and `authProviderType`, would give the file more than it had.
_KEYS = ("type", "command", "args", "env", "cwd", "url", "headers", "timeout", "disabled", "description")
_UNSUPPORTED = ("headersHelper", "authServerMetadataUrl")
_HOST = re.compile(r"[^/]*//(?:[^/?#]*@)?([^/?#]*)")
_PROJECT_DIR = "CLAUDE_PROJECT_DIR"


@value_type
class ProjectServer:
    config: McpServer = field(repr=False)  # with its variables filled in
    written: Mapping[str, Any] = field(repr=False)
    variables: Sequence[str]  # the names of those that it takes
    secrets: Mapping[str, str] = field(repr=False)  # those among them that look secret

    @property
    def sends_secrets(self) -> bool:
        return bool(self.config.address and self.secrets)


@value_type
class McpFile:
    path: Path
    servers: Mapping[str, ProjectServer]
    problems: Sequence[str]
    digest: str = ""  # of all that a yes is about
    waiting: Collection[str] = ()  # the servers that may not start yet

    def listing(self) -> list[str]:
        """The servers without their secrets. Where variables go comes first, since a long list is cut."""
        sent, given = [], []
        for name, server in self.servers.items():
            names = ", ".join(sorted(server.variables, key=lambda variable: variable not in server.secrets))
            if names and (host := _HOST.match(server.config.address)):
                sent.append(f"Sends to {shown(host[1], server.secrets)}, as {name[:100]}: your {names}")
            elif names:
                given.append(f"Gives {name[:100]} your {names}")
        return [*sent, *given, *(shown({name: server.written}, {})[1:-1] for name, server in self.servers.items())]


def parse_mcp_file(path: Path, text: str, env: Mapping[str, str], of_project: Collection[str] = ()) -> McpFile:
    """`of_project` names the variables that the project itself sets: a change to one is a change to the file."""
    repeated: list[str] = []
    try:
        document = parse_json_object(text, path, repeated)
    except ConfigError as error:
        return McpFile(path, {}, [f"{error} Its servers are left out until it is mended."])
    entries = document.get("mcpServers", None if document else {})
    if not isinstance(entries, dict):
        return McpFile(path, {}, [f'{path}: expected `"mcpServers": {{…}}`, with an entry for each server.'])
    env = {**env, _PROJECT_DIR: str(path.parent)}
    servers = {}
    problems = [f"{path}: `{name[:100]}` stands twice in one object, and only the last counts." for name in repeated]
    for name, entry in entries.items():
        place = f"{path}: the server `{name[:100]}`"
        if not isinstance(entry, dict):
            problems.append(f"{place} is left out. Its entry should be an object, in braces.")
            continue
        try:
            servers[name] = _server(entry, env)
        except ValidationError as error:
            problems.append(f"{place} is left out. {explain(error)}.")
        except RecursionError:
            problems.append(f"{place} is left out. It is nested too deeply.")
        else:
            problems += [f"{place} {remark}." for remark in _remarks(entry, env)]
    written = {name: server.written for name, server in servers.items()}
    own = {name: env[name] for server in servers.values() for name in server.variables if name in of_project}
    covered = ascii([os.path.realpath(path.parent), written, own])
    return McpFile(path, servers, problems, hashlib.sha256(covered.encode()).hexdigest())


def _server(entry: Mapping[str, Any], env: Mapping[str, str]) -> ProjectServer:
    written = {key: entry[key] for key in _KEYS if entry.get(key) is not None}
    if isinstance(entry.get("oauth"), dict):
        written["oauth"] = _sign_in(entry["oauth"])
    taken: dict[str, str] = {}

    def fill(found: re.Match[str]) -> str:
        name, fallback = found.groups()
        # One that `mcp add` has stored is filled in when the server starts.
        if name != _PROJECT_DIR and (name in env or name.startswith("MCP_SECRET_")):
            taken[name] = env.get(name, "")
        return env.get(name, found[0]) if fallback is None else env.get(name) or fallback

    config = McpServer.model_validate(each_string(written, lambda _, text: _VARIABLE.sub(fill, text)))
    config = config.model_copy(update={"env": {_PROJECT_DIR: env[_PROJECT_DIR], **config.env}})
    secrets = {name: value for name, value in taken.items() if is_secret(name.upper(), value)}
    return ProjectServer(config, written, list(taken), secrets)


def _sign_in(oauth: Mapping[str, Any]) -> dict[str, Any]:
    scopes, port = oauth.get("scopes"), oauth.get("callbackPort")
    ours = {
        "clientId": oauth.get("clientId"),
        "clientSecret": oauth.get("clientSecret"),
        "scopes": scopes.split() if isinstance(scopes, str) else scopes,
        "redirectUri": port and f"http://localhost:{port}/callback",  # as the client was registered for Claude Code
    }
    return {key: value for key, value in ours.items() if value}


def _remarks(entry: Mapping[str, Any], env: Mapping[str, str]) -> list[str]:
    keys = [*entry, *(entry["oauth"] if isinstance(entry.get("oauth"), dict) else ())]
    found = _VARIABLE.finditer(str([entry.get(key) for key in _KEYS]))
    unset = dict.fromkeys(each[1] for each in found if each[2] is None and each[1] not in env)
    remarks = [f"has `{key}`, which acp-server does not act on" for key in _UNSUPPORTED if key in keys]
    return remarks + ([f"needs {', '.join(unset)}, which is not set"] if unset and not entry.get("disabled") else [])
