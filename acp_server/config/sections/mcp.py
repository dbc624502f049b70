"""`mcp`, and the entries of `mcpServers`."""

from typing import Annotated

from pydantic import ConfigDict

from acp_server.config.sections.base import Mark, Section, Strings
from acp_server.config.validation import CamelModel


class McpServer(CamelModel):
    model_config = ConfigDict(extra="allow")

    trust: bool = False


class Mcp(Section):
    allowed: Annotated[Strings | None, Mark.GUARD] = None
    excluded: Annotated[Strings, Mark.GUARD] = ()
