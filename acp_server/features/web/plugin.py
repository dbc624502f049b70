"""Offers the web tools: fetch always, and search while there is a Gemini model to do it."""

from collections.abc import Sequence

from acp_server.agent.plugin import Plugin
from acp_server.agent.tool import Tool
from acp_server.features.web.declarations import Web, fetch_tool, search_tool


class WebTools(Plugin):
    def __init__(self, web: Web) -> None:
        self._has_gemini = web.has_gemini
        self._search, self._fetch = search_tool(web), fetch_tool(web)

    def tools(self) -> Sequence[Tool]:
        return [self._search, self._fetch] if self._has_gemini() else [self._fetch]
