"""`google_web_search`: one grounded request, with a mark after each claim that a source supports."""

from acp_server.agent.tool import CallContext, Invocation, Result, ToolError
from acp_server.base.display import Markdown
from acp_server.features.web.context import Web
from acp_server.features.web.grounded import ask_grounded
from acp_server.features.web.sources import linked, one_line, with_sources
from acp_server.models.errors import ModelError


class Search(Invocation):
    def __init__(self, web: Web, query: str) -> None:
        if not query.strip():
            raise ToolError("The 'query' parameter cannot be empty.")
        self._web, self._query = web, web.hide(query)
        self._tally = ""

    @property
    def title(self) -> str:
        return f"Search the web for {one_line(self._query)}{self._tally}"

    async def run(self, context: CallContext) -> Result:
        try:
            found = await ask_grounded(self._web, self._query, "googleSearch", "web_search")
        except ModelError as error:
            raise ToolError(f'The web search for "{self._query}" failed. {error}') from None
        if not found.text.strip():
            nothing = f'No search results or information found for query: "{self._query}"'
            return Result(nothing, [Markdown("Nothing found.")])
        count = len(found.sources)
        sources = f"{count or 'no'} source{'' if count == 1 else 's'}"
        self._tally = f" ({sources})"
        text = with_sources(f'Web search results for "{self._query}":\n\n{found.text}', found.sources)
        return Result(text, [Markdown(f"Found an answer with {sources}.\n\n"), *linked(found.sources)])
