"""The agent as a library. The names in `__all__` are public and stable; docs/sdk.md describes them."""

import logging

from acp_server.sdk.conversation import Conversation
from acp_server.sdk.errors import AccessError, Error
from acp_server.sdk.events import Approval, Done, Event, Notice, Text, Thought, ToolCall, ToolResult
from acp_server.sdk.functions import Hook, Tool
from acp_server.sdk.opening import open_conversation

__all__ = [
    "AccessError",
    "Approval",
    "Conversation",
    "Done",
    "Error",
    "Event",
    "Hook",
    "Notice",
    "Text",
    "Thought",
    "Tool",
    "ToolCall",
    "ToolResult",
    "open_conversation",
]

# Without this, Python prints our warnings on the stderr of a program that has set up no logging.
logging.getLogger("acp_server").addHandler(logging.NullHandler())
