"""Offering the user a wider sign-in when a server refuses a request for lack of a scope."""

import anyio

from acp_server.agent.events import Notice
from acp_server.agent.user import Option, ask
from acp_server.base.display import Markdown
from acp_server.base.markdown import code
from acp_server.features.mcp.bearer import ScopeRefusal
from acp_server.features.mcp.context import McpContext
from acp_server.features.mcp.oauth import sign_in_with_browser
from acp_server.features.mcp.servers import Spec

_SIGN_IN = Option("allow", "Sign in again")
_NOT_NOW = Option("not-now", "Not now", allows=False)


class StepUp:
    def __init__(self, spec: Spec, context: McpContext) -> None:
        self._spec, self._context = spec, context
        self._granted: dict[str, bool] = {}  # by the scopes that were asked about
        self._lock = anyio.Lock()

    async def widen(self, refusal: ScopeRefusal) -> bool:
        """Whether the request is worth sending again. The same scopes are asked about once. Raises `ServerError`."""
        user, name, scopes = self._context.user, self._spec.name, refusal.scopes
        if not (user and scopes and refusal.of_stored_token):
            return False
        async with self._lock:  # calls that are refused together share one sign-in
            if scopes not in self._granted:
                text = f"The MCP server {code(name)} wants more access for this request: {code(scopes)}."
                chosen = await ask(user, "Give this server more access?", [Markdown(text)], [_SIGN_IN, _NOT_NOW])
                if chosen == _SIGN_IN:
                    await sign_in_with_browser(name, self._spec.config, self._context, lambda t: user.emit(Notice(t)))
                if chosen:
                    self._granted[scopes] = chosen.allows
            return self._granted.get(scopes, False)
