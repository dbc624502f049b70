"""What a hook is, and the moments at which one can run."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import field
from enum import StrEnum
from pathlib import Path
from typing import Any

from anyio.abc import TaskGroup

from acp_server.agent.observations import Observer, unobserved
from acp_server.base.redaction import Redactor
from acp_server.base.values import value_type


class Event(StrEnum):
    SESSION_START = "SessionStart"
    SESSION_END = "SessionEnd"
    BEFORE_AGENT = "BeforeAgent"
    AFTER_AGENT = "AfterAgent"
    BEFORE_MODEL = "BeforeModel"
    BEFORE_TOOL_SELECTION = "BeforeToolSelection"
    AFTER_MODEL = "AfterModel"
    BEFORE_TOOL = "BeforeTool"
    AFTER_TOOL = "AfterTool"
    PRE_COMPRESS = "PreCompress"
    NOTIFICATION = "Notification"

    @property
    def is_about_a_tool(self) -> bool:
        return self in (Event.BEFORE_TOOL, Event.AFTER_TOOL)


class HookError(Exception):
    """A hook gave no answer. The message continues a sentence that starts with the hook's name."""


@value_type
class Hook:
    event: Event
    action: str | Callable[[dict[str, Any]], Any]  # a command line, or a function
    name: str  # its own, or else its command
    source: str
    seconds: float
    matcher: str = ""
    sequential: bool = False
    description: str = ""
    env: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)

    def matches(self, subjects: Sequence[str]) -> bool:
        """`subjects` are a tool's names, or what brought the event about. An event with none passes any matcher."""
        if not subjects or self.matcher in ("", "*"):
            return True
        if self.event.is_about_a_tool:
            return any(re.search(self.matcher, subject) for subject in subjects)
        return any(word.strip().lower() in subjects for word in self.matcher.split("|"))


@value_type
class HookContext:
    """What hooks are told of the session that they run in."""

    session_id: str
    root: Path
    transcript: Path
    plans: Path
    environment: Callable[[], Mapping[str, str]]  # already without secrets
    redactor: Redactor
    tasks: TaskGroup
    connection_of: Callable[[str], dict[str, object]] = lambda server: {}  # how an MCP server is reached
    report: Observer = unobserved
