"""What commands need from an editor that offers its terminal."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from acp_server.base.values import value_type


class TerminalError(Exception):
    """The editor refused or failed a terminal request."""


@value_type
class TerminalExit:
    code: int | None
    signal: str | None


class EditorTerminal(Protocol):
    async def create(self, command: str, args: Sequence[str], cwd: Path, env: Mapping[str, str]) -> str:
        """Start a program and return the terminal's id."""
        ...

    async def wait(self, terminal: str) -> TerminalExit: ...

    def release(self, terminal: str) -> None:
        """End the program if it still runs. Never waits, so a cancelled task can call it."""
        ...
