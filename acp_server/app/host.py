"""What the sessions of this process share. Cheap to import and to make, since `initialize` waits on it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from acp_server.agent.host import AccessState, SessionRequest
from acp_server.agent.options import SessionOptions
from acp_server.agent.turn import State
from acp_server.app.garbage import spare_the_imports
from acp_server.app.logs import start_logging
from acp_server.app.turnstile import Turnstile
from acp_server.base.errors import ExplainedError
from acp_server.base.redaction import Redactor
from acp_server.config.paths import gemini_dir
from acp_server.models.access import KEY_VARIABLES, EditorSignIn, NoAccessError
from acp_server.models.credentials import Method
from acp_server.models.providers import Providers

if TYPE_CHECKING:
    from acp_server.agent.models import Models
    from acp_server.agent.session import Session
    from acp_server.conversations.store import Listing, Store


class LocalHost:
    def __init__(self, options: SessionOptions, *, owns_process: bool = True) -> None:
        self.options = options
        self.redactor = Redactor()
        self._providers = Providers(self.redactor)
        for name in KEY_VARIABLES:
            self.redactor.learn(os.environ.get(name, "").strip())
        self._turnstile, self._shared = Turnstile(), State()
        self._owns_process, self._serves_editor = owns_process, options.serves == "editor"
        if owns_process:
            start_logging(self.redactor, debug=options.debug, chatty=self._serves_editor)

    def open(self, request: SessionRequest) -> AbstractAsyncContextManager["Session"]:
        resumes_in_one = request.resume and self._worktree_of(request.resume, request.root)
        if resumes_in_one or (self._serves_editor and self.options.worktree is not None):
            from acp_server.app.editor_worktrees import open_in_worktree

            return open_in_worktree(request, self.options, self._store(), self._open)
        return self._open(request)

    def _open(self, request: SessionRequest) -> AbstractAsyncContextManager["Session"]:
        from acp_server.app.session import open_session

        if self._owns_process:
            spare_the_imports()
        return open_session(request, self.options, self._providers, self.redactor, self._turnstile, self._shared)

    def _worktree_of(self, conversation_id: str, root: Path) -> Path | None:
        return self._store().worktree_of(conversation_id, root) if self._serves_editor else None

    def listings(self, root: Path | None, after: tuple[int, str] | None = None) -> Iterator["Listing"]:
        return self._store().listings(root, after, with_worktrees=self._serves_editor)

    async def fork(self, conversation_id: str, root: Path) -> str:
        root = self._worktree_of(conversation_id, root) or root
        return await anyio.to_thread.run_sync(self._store().fork, conversation_id, root)

    async def rename(self, conversation_id: str, title: str) -> None:
        from acp_server.conversations.journal import rename

        await anyio.to_thread.run_sync(rename, self._store(), conversation_id, title)

    async def check_can_delete(self, conversation_id: str) -> None:
        await anyio.to_thread.run_sync(self._store().check_has_no_draft, conversation_id)

    async def delete(self, conversation_id: str) -> None:
        await anyio.to_thread.run_sync(self._store().delete, conversation_id)

    def _store(self) -> "Store":
        from acp_server.conversations.store import Store

        return Store(hide=self.redactor.hide_known)

    @property
    def sign_ins(self) -> int:
        return self._providers.sign_ins

    async def access_status(self) -> tuple[AccessState, Sequence[str]]:
        if self.options.fake_responses:
            return "not_required", []
        try:
            models = self._models_in(Path.cwd())  # editors start us in the project, whose `.env` may give access
            await models.connect(can_ask=True)
        except NoAccessError:
            return "unauthenticated", []
        except (ExplainedError, OSError):  # opening a session will say what is wrong
            return "unknown", []
        if not (ways := models.ways()):  # a project's key waits for the user's yes
            return "unknown", []
        return "authenticated" if models.uses_credentials else "not_required", ways

    async def sign_in(self, method: Method | str | None, from_editor: EditorSignIn) -> None:
        await self._models_in(gemini_dir().parent).sign_in(method, from_editor)  # a sign-in belongs to no project

    def _models_in(self, folder: Path) -> "Models":
        from acp_server.agent.agent import Controls
        from acp_server.agent.models import Models
        from acp_server.config.configuration import Configuration
        from acp_server.conversations.conversation import Conversation
        from acp_server.policy.modes import Mode

        flags = {"model.name": self.options.model} if self.options.model else {}
        configuration = Configuration(folder, flags=flags, skip_trust=self.options.skip_trust)
        controls = Controls(Mode.DEFAULT, configuration.settings.model.name or "")
        return Models(self._providers, configuration, controls, Conversation())

    async def sign_out(self) -> None:
        await self._providers.sign_out()

    async def aclose(self) -> None:
        """Close the connections to Gemini. For a process that lives on after its last session."""
        await self._providers.aclose()
