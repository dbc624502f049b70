"""Anthropic's Messages API on loopback. It plays a script, and refuses what the real one is known to refuse."""

from tests.support.anthropic.replies import (
    BROKEN_OFF,
    REDACTED_THINKING,
    failure,
    search,
    stop,
    stream_error,
    text,
    thinking,
    tool_use,
)
from tests.support.anthropic.server import AnthropicServer

__all__ = [
    "BROKEN_OFF",
    "REDACTED_THINKING",
    "AnthropicServer",
    "failure",
    "search",
    "stop",
    "stream_error",
    "text",
    "thinking",
    "tool_use",
]
