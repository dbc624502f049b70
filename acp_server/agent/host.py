"""How a front end gets sessions. `app` implements it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

from acp_server.base.values import value_type

if TYPE_CHECKING:  # `initialize` is answered before any of this is imported
    from acp_server.agent.session import Session
    from acp_server.agent.terminal import EditorTerminal
    from acp_server.agent.tool import Tool
    from acp_server.agent.user import User
    from acp_server.conversations.store import Listing
    from acp_server.models.access import EditorSignIn
    from acp_server.models.credentials import Method
    from acp_server.workspace.ports import EditorFiles

AccessState = Literal["authenticated", "unauthenticated", "not_required", "unknown"]


@value_type
class SessionRequest:
    """What a front end brings to a session."""

    root: Path
    user: "User"
    files: "EditorFiles | None" = None
    terminal: "EditorTerminal | None" = None
    more_roots: Sequence[Path] = ()
    client: str = ""
    resume: str | None = None  # the id of a stored conversation to go on with
    new_id: str | None = None  # or else the id for a new one, if the caller chooses it
    hooks: Mapping[str, Any] | None = None  # as `hooks` in settings, where a `function` may stand for a `command`
    mcp_servers: Mapping[str, Any] = field(default_factory=dict)  # by name
    tools: Sequence["Tool"] = ()  # the front end's own
    bundles: Sequence[Path] = ()  # its own skills and subagents, in folders laid out as an extension's
    role: str = ""  # opens the system prompt, in place of our own text
    editor_folder: Path | None = None  # the one that the user has open, if `root` is its copy in a worktree


class Host(Protocol):
    def open(self, request: SessionRequest) -> AbstractAsyncContextManager["Session"]:
        """The session's tasks and processes end with the block. Raises `NoAccessError` or another `ConfigError`."""
        ...

    def listings(self, root: Path | None, after: tuple[int, str] | None = None) -> Iterator["Listing"]:
        """Stored conversations, the latest first, from `after` a listing's time and id. Drawing on it blocks."""
        ...

    async def fork(self, conversation_id: str, root: Path) -> str:
        """Copy a stored conversation, and give the id to resume. Raises `NoSuchConversationError`."""
        ...

    async def check_can_delete(self, conversation_id: str) -> None:
        """Raise what `delete` would for work that would be lost."""
        ...

    async def delete(self, conversation_id: str) -> None:
        """Raises `StoreError` while it is open."""
        ...

    async def rename(self, conversation_id: str, title: str) -> None:
        """Give a stored conversation the user's title. Raises `StoreError` while it is open."""
        ...

    @property
    def sign_ins(self) -> int:
        """Grows with each sign-in and sign-out."""
        ...

    async def access_status(self) -> tuple[AccessState, Sequence[str]]:
        """Whether a session could start, and a description of each way to a model. Contacts nobody."""
        ...

    async def sign_in(self, method: "Method | str | None", from_editor: "EditorSignIn") -> None:
        """Raises `NoAccessError` if there is no access then. A plain string names a built-in provider."""
        ...

    async def sign_out(self) -> None: ...
