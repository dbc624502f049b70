"""How a front end gets sessions. `cli` implements it."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:  # `initialize` is answered before any of this is imported
    from acp_server.agent.session import Session
    from acp_server.agent.user import User
    from acp_server.models.credentials import Method
    from acp_server.tools.shell.ports import EditorTerminal
    from acp_server.workspace.ports import EditorFiles


@dataclass(frozen=True)
class Opening:
    """What a front end brings to a session."""

    root: Path
    user: "User"
    files: "EditorFiles | None" = None
    terminal: "EditorTerminal | None" = None
    more_roots: Sequence[Path] = ()
    client: str = ""


class Host(Protocol):
    def open(self, opening: Opening) -> AbstractAsyncContextManager["Session"]:
        """The session's tasks and processes end with the block. Raises `NoAccessError` or another `ConfigError`."""
        ...

    async def sign_in(self, method: "Method | None", key: str | None) -> None:
        """Raises `NoAccessError` if that method does not give access."""
        ...

    async def sign_out(self) -> None: ...
