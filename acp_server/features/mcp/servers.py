"""Which servers a session has, from settings, extensions, the editor and the administrator. Pure."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from acp_server.base.command_lines import words_of
from acp_server.base.values import value_type
from acp_server.config.extension import Extension
from acp_server.config.sections.mcp import McpServer
from acp_server.config.settings import Settings
from acp_server.config.validation import explain

if TYPE_CHECKING:
    from acp_server.config.mcp_file import McpFile

MAX_SERVERS = 100
UNACCEPTED = "it waits for your consent; run `/permissions trust` in a conversation"
UNTRUSTED = "this folder is not trusted, and the server would run in it"
STORED_SECRET = re.compile(r"\$\{(MCP_SECRET_\w+)\}")  # see `entry_secrets`
_EDITOR = "the editor"
_UNSET_VARIABLE = re.compile(r"\$(?:[A-Z_][A-Z\d_]*|\{(?!MCP_SECRET_)\w+\})")


class ServerError(Exception):
    """Why a server cannot be used. The message goes after its name and a colon."""


@value_type
class Spec:
    name: str
    config: McpServer
    origin: str = "settings"
    off: str = ""  # why it is not to be started
    fault: str = ""  # what is wrong with its entry


def gather(
    settings: Settings,
    extensions: Sequence[Extension],
    from_editor: Mapping[str, Any],
    *,
    trusted: bool,
    disabled: Collection[str] = (),
    mcp_file: "McpFile | None" = None,
) -> list[Spec]:
    """`disabled` holds names in lower case."""
    specs: dict[str, Spec] = {}
    for extension in extensions:
        for name, entry in extension.mcp_servers.items():
            spec = _checked(name, entry, f"the extension {extension.name}")
            specs.setdefault(name, _with(spec, env={**extension.env, **spec.config.env}))
    for spec in _from_settings(settings):
        specs[spec.name] = _laid_over(specs[spec.name], spec.config) if spec.name in specs else spec
    if mcp_file:  # it takes over no other entry, whose name may carry the user's trust
        for name, server in mcp_file.servers.items():
            off = UNACCEPTED if name in mcp_file.waiting else ""
            specs.setdefault(name, Spec(name, server.config, mcp_file.path.name, off))
    specs = {name: _without_unset_variables(spec) for name, spec in specs.items()}
    specs |= {name: _checked(name, entry, _EDITOR) for name, entry in from_editor.items()}
    admin = settings.admin.mcp
    specs |= {name: _as_allowed(spec, admin.config[name]) for name, spec in specs.items() if name in admin.config}
    specs |= {name: Spec(name, config, "the administrator") for name, config in admin.required_config.items()}
    judged = [replace(spec, off=_why_off(spec, settings, trusted, disabled)) for spec in specs.values()]
    too_many = f"a session has at most {MAX_SERVERS} servers"
    return [*judged[:MAX_SERVERS], *(replace(spec, fault=too_many) for spec in judged[MAX_SERVERS:])]


def offers(config: McpServer, tool: str) -> bool:
    included = config.include_tools is None or tool in config.include_tools
    return included and tool not in config.exclude_tools


def _from_settings(settings: Settings) -> Iterator[Spec]:
    for name, config in settings.mcp_servers.items():
        yield Spec(name, config)
    if line := settings.mcp.server_command:
        try:
            command, *args = words_of(line)
            yield Spec("mcp", McpServer(command=command, args=tuple(args)))
        except ValueError:
            yield Spec("mcp", McpServer(), fault="`mcp.serverCommand` has a quote that is never closed")


def _checked(name: str, entry: Any, origin: str) -> Spec:
    try:
        return Spec(name, McpServer.model_validate(entry), origin)
    except ValidationError as error:
        return Spec(name, McpServer(), origin, fault=f"its entry from {origin} is not valid ({explain(error)})")


def _with(spec: Spec, **changes: Any) -> Spec:
    return replace(spec, config=spec.config.model_copy(update=changes))


def _laid_over(spec: Spec, own: McpServer) -> Spec:
    """The user's entry adjusts an extension's, and the stricter tool filter wins."""
    below = spec.config
    changes = {key: getattr(own, key) for key in own.model_fields_set}
    if own.command or own.address:
        changes = {"type": None, "url": None, "http_url": None} | changes
    if below.include_tools is not None:
        changes["include_tools"] = tuple(tool for tool in below.include_tools if offers(own, tool))
    changes |= {"env": {**below.env, **own.env}, "exclude_tools": (*below.exclude_tools, *own.exclude_tools)}
    return _with(spec, **changes)


def _without_unset_variables(spec: Spec) -> Spec:
    """A server should see that it has no token, and not take `$TOKEN` for one."""
    return _with(spec, env={k: "" if _UNSET_VARIABLE.fullmatch(v) else v for k, v in spec.config.env.items()})


def _as_allowed(spec: Spec, allowed: McpServer) -> Spec:
    """The administrator says where the server is. The user's entry keeps only its sign-in and timeout."""
    keys = ["type", "command", "args", "env", "cwd", "url", "http_url"]
    if allowed.include_tools is not None or allowed.exclude_tools:
        keys += ["include_tools", "exclude_tools"]
    return _with(spec, **{key: getattr(allowed, key) for key in keys})


def _why_off(spec: Spec, settings: Settings, trusted: bool, disabled: Collection[str]) -> str:
    admin, mcp = settings.admin.mcp, settings.mcp

    def among(names: Collection[str]) -> bool:
        return any(name.casefold() in ("*", spec.name.casefold()) for name in names)

    if not admin.enabled:
        return "the administrator has switched MCP off"
    if spec.name not in admin.required_config:
        if admin.config and spec.name not in admin.config:
            return "the administrator does not allow it"
        if among(mcp.excluded):
            return "`mcp.excluded` names it"
        if mcp.allowed is not None and not among(mcp.allowed):
            return "`mcp.allowed` does not name it"
        if spec.name.lower() in disabled:
            return "you have disabled it"
        if spec.config.disabled:
            return "its entry says `disabled`"
    # `npx` and `python -m` prefer code from the folder that they start in. An editor has its own idea of trust.
    return spec.off or ("" if trusted or spec.config.address or spec.origin == _EDITOR else UNTRUSTED)
