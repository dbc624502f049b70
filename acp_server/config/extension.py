"""An installed extension that is switched on, as the parts that it contributes to see it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field
from pathlib import Path
from typing import Any

from acp_server.base.values import value_type


@value_type
class Extension:
    """An extension.

    Its `commands/`, `skills/`, `agents/` and `policies/` folders are under `path`, where it has them.
    """

    name: str
    version: str
    path: Path
    context_files: Sequence[Path] = ()
    mcp_servers: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # with variables filled in
    hooks: Mapping[str, Any] = field(default_factory=dict)  # by event, as in settings, with variables filled in
    env: Mapping[str, str] = field(default_factory=dict, repr=False)  # its settings, for its own processes
    excluded_tools: Sequence[str] = ()


Extensions = Callable[[], Sequence[Extension]]
