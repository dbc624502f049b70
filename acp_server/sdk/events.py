"""What a program hears from a conversation. These are apart from the agent's own events, which are free to change."""

from collections.abc import Mapping
from typing import Any, Literal

from acp_server.base.values import value_type


@value_type
class Text:
    """A piece of the answer, in Markdown."""

    text: str


@value_type
class Thought:
    """A piece of the model's reasoning."""

    text: str


@value_type
class Notice:
    """Words from the agent and not the model, such as a retry or a setting that cannot be used."""

    text: str


@value_type
class ToolCall:
    id: str
    name: str
    title: str
    arguments: Mapping[str, Any]


@value_type
class ToolResult:
    """Every `ToolCall` gets one, with its id. `output` is what the model was told."""

    id: str
    name: str
    output: str
    failed: bool


@value_type
class Done:
    """The last event of a turn. `text` is the model's last reply, whole."""

    reason: Literal["end_turn", "max_tokens", "max_turn_requests", "refusal", "cancelled"]
    text: str


Event = Text | Thought | Notice | ToolCall | ToolResult | Done


@value_type
class Approval:
    """A call that runs only if it is approved. `preview` is what a person would see: a diff, a command, a reason."""

    call: ToolCall
    preview: str
