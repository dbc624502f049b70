"""What a subagent of any kind is given, and what it gives back."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any

from acp_server.agent.agent import Agent
from acp_server.agent.tool import Tool
from acp_server.base.values import value_type
from acp_server.features.subagents.definition import Definition
from acp_server.features.subagents.progress import Progress


@value_type
class Task:
    definition: Definition
    prompt: str
    caller: Agent
    progress: Progress  # the way to the user
    built_in_tools: Collection[str]  # a definition may name any of them, even one that is switched off


@value_type
class Report:
    text: str
    cut_short: str = ""  # why, as words that can follow "it"


@value_type
class RemoteCard:
    """What a remote agent's card says of it, or why there is no usable card."""

    description: str = ""
    fault: str = ""


#: The tools of MCP servers, given as in `mcpServers`, that run until the block ends. Raises `ToolError`.
Connect = Callable[[Mapping[str, Mapping[str, Any]], Task], AbstractAsyncContextManager[Sequence[Tool]]]
