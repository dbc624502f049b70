"""What hooks are told of the session that they run in."""

from collections.abc import Callable, Mapping
from pathlib import Path

from anyio.abc import TaskGroup

from acp_server.agent.observations import Observer, unobserved
from acp_server.base.redaction import Redactor
from acp_server.base.values import value_type


@value_type
class HookContext:
    session_id: str
    root: Path
    transcript: Path
    plans: Path
    environment: Callable[[], Mapping[str, str]]  # already without secrets
    redactor: Redactor
    tasks: TaskGroup
    connection_of: Callable[[str], dict[str, object]] = lambda server: {}  # how an MCP server is reached
    report: Observer = unobserved
