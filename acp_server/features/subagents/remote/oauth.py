"""OAuth for a remote agent, with the sign-in and the token store that MCP servers use."""

import anyio
from a2a.types import AgentCard, AuthorizationCodeOAuthFlow

from acp_server.agent.agent import Agent
from acp_server.base.markdown import code
from acp_server.base.network import Network
from acp_server.config.files import ConfigError
from acp_server.config.sections.mcp import McpServer
from acp_server.features.mcp.context import McpContext
from acp_server.features.mcp.endpoints import check_endpoint
from acp_server.features.mcp.oauth import StoredTokens, open_browser, sign_in
from acp_server.features.mcp.servers import ServerError
from acp_server.features.subagents.remote.schemes import OAuth
from acp_server.features.subagents.remote.values import resolve


async def oauth_token(
    scheme: OAuth, address: str, card: AgentCard | None, refused: str | None, caller: Agent, context: McpContext
) -> str | None:
    """The stored one for `address`, refreshed if need be, or else one from a new sign-in. Raises `ServerError`."""

    async def visit(url: str) -> None:
        caller.notice(f"Sign in for {code(address)} in your browser. If it has not opened, go to {url}")
        await anyio.to_thread.run_sync(open_browser, url, context.child_environment())

    network = Network.of(context.env)
    stored = StoredTokens(address, network)
    try:
        if token := await stored.token(refused):
            return token
        if not caller.user.present:
            raise ServerError("it needs a sign-in, and there is nobody to ask; call it once from a chat")
        await sign_in(
            await _as_server(scheme, address, card or AgentCard(), context), network, visit, names_resource=False
        )
    except ConfigError as error:
        raise ServerError(str(error).rstrip(".")) from None
    return await stored.token()


async def _as_server(scheme: OAuth, address: str, card: AgentCard, context: McpContext) -> McpServer:
    flows = (each.oauth2_security_scheme.flows.authorization_code for each in card.security_schemes.values())
    flow = next((each for each in flows if each.authorization_url), AuthorizationCodeOAuthFlow())
    endpoints = {}
    for name in ("authorization_url", "token_url"):
        endpoints[name] = getattr(scheme, name) or getattr(flow, name)
        if not endpoints[name]:
            raise ServerError(f"its card does not say where to sign in; set `auth.{name}`")
        if not getattr(scheme, name):
            try:
                await check_endpoint(endpoints[name], address, allow_private=False)
            except ServerError:
                raise ServerError(f"its card's {name} is not public https; to trust it, set `auth.{name}`") from None
    secret = await resolve(scheme.client_secret, context)
    context.redactor.learn(secret)
    client = {"client_id": scheme.client_id, "client_secret": secret or None}
    scopes = list(scheme.scopes) or sorted(flow.scopes)
    return McpServer.model_validate({"url": address, "oauth": {**endpoints, **client, "scopes": scopes}})
