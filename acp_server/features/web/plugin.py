"""Offers the web tools: fetch always, and search while there is a provider to do it."""

from collections.abc import Callable, Sequence

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Call, Plugin
from acp_server.agent.services import Services
from acp_server.agent.tool import Invocation, Params, Tool, define
from acp_server.base.display import Kind
from acp_server.base.markdown import code
from acp_server.features.web.citations import Citations
from acp_server.features.web.context import Web
from acp_server.models.wire import PAGE_REQUEST, WEB_REQUEST
from acp_server.policy.verdicts import Grant
from acp_server.workspace.view import View


class WebTools(Plugin):
    def __init__(self, web: Web, may_last: Callable[[], bool] = lambda: True) -> None:
        """`may_last` says whether the settings let an approval outlast its call."""
        self._web, self._may_last = web, may_last
        self._search, self._fetch = search_tool(web), fetch_tool(web)
        self._local_servers: set[str] = set()  # that the user has allowed for the conversation

    def tools(self) -> Sequence[Tool]:
        return [self._search, self._fetch] if self._web.has_gemini() or self._web.has_own_search() else [self._fetch]

    async def before_call(self, agent: Agent, call: Call) -> None:
        if call.tool.name != self._fetch.name or not agent.user.present:
            return
        from acp_server.features.web.fetch import Fetch

        if not isinstance(call.invocation, Fetch):  # a program's own tool of that name
            return
        if new := [server for server in call.invocation.open_local_servers() if server not in self._local_servers]:
            grant = Grant("conversation", ", ".join(new), lambda: self._local_servers.update(new))
            call.ask(
                f"This reads from a server on your own machine: {', '.join(map(code, new))}", [grant] * self._may_last()
            )


class SearchParams(Params):
    query: str


class FetchParams(Params):
    prompt: str


def search_tool(web: Web) -> Tool:
    def invoke(params: SearchParams, view: View) -> Invocation:
        from acp_server.features.web.grounded import Search

        return Search(web, params.query)

    return define("google_web_search", Kind.SEARCH, SearchParams, invoke)


def fetch_tool(web: Web) -> Tool:
    def invoke(params: FetchParams, view: View) -> Invocation:
        from acp_server.features.web.fetch import Fetch

        return Fetch(web, params.prompt)

    return define("web_fetch", Kind.FETCH, FetchParams, invoke)


def build(services: Services) -> list[Plugin]:
    configuration, models = services.configuration, services.models
    web = Web(
        services.model,
        models.available_models.has_gemini,
        services.redactor.hide,
        services.configuration.env,
        lambda: configuration.settings.acp_server.web_fetch.allowed_hosts,
        lambda: configuration.settings.experimental.direct_web_fetch or not models.destinations.allows(PAGE_REQUEST),
        has_own_search=lambda: models.available_models.answering_own(WEB_REQUEST) is not None,
    )
    return [WebTools(web, lambda: not configuration.settings.always_allow_disabled), Citations()]
