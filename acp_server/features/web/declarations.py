"""The declarations, and what the calls need from the session."""

from collections.abc import Awaitable, Callable, Mapping, Sequence

import anyio

from acp_server.agent.tool import Invocation, Params, Tool, define
from acp_server.base.display import Kind
from acp_server.base.values import value_type
from acp_server.models.wire import Model
from acp_server.workspace.view import View

#: Gives a name's addresses. Raises `OSError`.
Resolver = Callable[[str], Awaitable[Sequence[str]]]


async def look_up(host: str) -> Sequence[str]:
    return list(dict.fromkeys(address for *_, (address, _) in await anyio.getaddrinfo(host, None)))


@value_type
class Web:
    model: Model
    has_gemini: Callable[[], bool]  # only Gemini can search, or read a page for us
    hide: Callable[[str], str]  # masks secrets
    env: Mapping[str, str]
    allowed_hosts: Callable[[], Sequence[str]]
    prefers_direct: Callable[[], bool]
    resolve: Resolver = look_up


class SearchParams(Params):
    query: str


class FetchParams(Params):
    prompt: str


def search_tool(web: Web) -> Tool:
    def invoke(params: SearchParams, view: View) -> Invocation:
        from acp_server.features.web.search import Search

        return Search(web, params.query)

    return define("google_web_search", Kind.SEARCH, SearchParams, invoke)


def fetch_tool(web: Web) -> Tool:
    def invoke(params: FetchParams, view: View) -> Invocation:
        from acp_server.features.web.fetch import Fetch

        return Fetch(web, params.prompt)

    return define("web_fetch", Kind.FETCH, FetchParams, invoke)
