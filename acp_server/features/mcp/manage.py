"""`/mcp`."""

import importlib
import json
from collections.abc import Iterator
from functools import partial

import anyio

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Command, CommandError
from acp_server.base.markdown import code, fenced, inert
from acp_server.features.mcp.link import ServerLink
from acp_server.features.mcp.plugin import McpServers
from acp_server.features.mcp.servers import ServerError
from acp_server.features.mcp.switches import switch

_HINT = "list | desc | schema | reload | auth NAME | logout NAME | enable NAME | disable NAME"
_USAGE = "Use `/mcp` with list, desc, schema or reload, or with auth, logout, enable or disable and a server's name."


def mcp_command(servers: McpServers) -> Command:
    return Command("mcp", "Show and manage MCP servers", partial(_manage, servers), _HINT)


async def _manage(servers: McpServers, agent: Agent, text: str) -> str:
    verb, *words = text.split() or ["list"]
    verb, name = verb.lower(), " ".join(word for word in words if word != "--session")
    match verb:
        case "list" | "ls" | "desc" | "schema":
            return _overview(servers, verb)
        case "reload" | "refresh":
            for link in [_find(servers, name)] if name else list(servers.links.values()):
                servers.start(link.spec)
        case "enable" | "disable" if name:
            key = _find(servers, name).spec.name.lower()
            if "--session" in words:
                servers.session_switches[key] = verb == "enable"
            else:
                switch(key, on=verb == "enable")
                servers.session_switches.pop(key, None)
            servers.sync()
        case "auth" if not name:
            remote = [code(name) for name, link in servers.links.items() if link.spec.config.address]
            return f"Run `/mcp auth NAME` for one of: {', '.join(remote)}." if remote else "No MCP server is remote."
        case "auth":
            await _sign_in(servers, agent, _find(servers, name))
        case "logout" if name:
            from acp_server.features.mcp.tokens import forget_grant

            link = _find(servers, name)
            await anyio.to_thread.run_sync(forget_grant, link.config.address)
            servers.start(link.spec)
        case _:
            raise CommandError(_USAGE)
    await servers.settle()
    return _overview(servers, "list")


def _find(servers: McpServers, name: str) -> ServerLink:
    alike = [link for known, link in servers.links.items() if known.lower() == name.lower()]
    if not alike:
        raise CommandError(f"There is no MCP server {code(name[:100])}. `/mcp` lists them.")
    return servers.links.get(name, alike[0])


async def _sign_in(servers: McpServers, agent: Agent, link: ServerLink) -> None:
    spec = link.spec
    if spec.off:
        raise CommandError(f"{code(spec.name)} is off: {spec.off}.")
    if not spec.config.address or spec.config.auth_provider_type != "dynamic_discovery":
        raise CommandError(f"{code(spec.name)} does not use OAuth.")
    if spec.config.oauth.is_unattended:
        raise CommandError(f"{code(spec.name)} gets its tokens without a sign-in, by its `oauth.grantType`.")
    # A link may still be importing `connection`, and two threads that enter the SDK by different modules deadlock.
    for module in ("connection", "oauth"):
        await anyio.to_thread.run_sync(importlib.import_module, f"{__package__}.{module}", abandon_on_cancel=True)
    from acp_server.features.mcp.oauth import sign_in_with_browser

    try:
        await sign_in_with_browser(spec.name, link.config, servers.context, agent.notice)
    except ServerError as error:
        raise CommandError(f"Signing in to {code(spec.name)} failed: {error}.") from None
    servers.start(spec)


def _overview(servers: McpServers, detail: str) -> str:
    if not servers.links:
        return "There are no MCP servers. Add one with `acp-server mcp add`, or in your editor's settings."
    return "\n\n".join(part for link in servers.links.values() for part in _describe(servers, link, detail))


def _describe(servers: McpServers, link: ServerLink, detail: str) -> Iterator[str]:
    spec = link.spec
    yield f"{code(spec.name)}, from {inert(spec.origin)}, is {inert(link.state).rstrip('.')}."
    if spec.config.description:
        yield inert(spec.config.description)
    if not (server := link.connection):
        return
    tools = [tool for tool in servers.tools() if tool.mcp_server == spec.name]
    if detail in ("desc", "schema"):
        for tool in tools:
            declared = tool.declare()
            yield f"- {code(tool.name)}: {inert(' '.join(declared['description'].split()))}"
            if detail == "schema":
                yield fenced(json.dumps(declared["parametersJsonSchema"], indent=2), "json")
    else:
        yield f"- Tools: {', '.join(code(tool.name) for tool in tools) or 'none'}"
    if server.prompts:
        yield f"- Prompts: {', '.join(code(prompt['name']) for prompt in server.prompts)}"
    if server.has_resources:
        yield "- It has resources, which the model can list and read."
    yield from (f"- Note: {inert(problem)}." for problem in server.problems)
