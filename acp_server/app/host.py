"""What the sessions of this process share. Cheap to import and to make, since `initialize` waits on it."""

import os
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from acp_server.agent.host import SessionRequest
from acp_server.agent.options import SessionOptions
from acp_server.agent.turn import State
from acp_server.app.garbage import spare_the_imports
from acp_server.app.logs import start_logging
from acp_server.app.turnstile import Turnstile
from acp_server.base.redaction import Redactor
from acp_server.config.paths import gemini_dir
from acp_server.models.access import KEY_VARIABLES, EditorSignIn
from acp_server.models.credentials import Method
from acp_server.models.providers import Providers

if TYPE_CHECKING:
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
        self._owns_process = owns_process
        if owns_process:
            start_logging(self.redactor, debug=options.debug, chatty=options.serves == "editor")

    def open(self, request: SessionRequest) -> AbstractAsyncContextManager["Session"]:
        from acp_server.app.session import open_session

        if self._owns_process:
            spare_the_imports()
        return open_session(request, self.options, self._providers, self.redactor, self._turnstile, self._shared)

    def listings(self, root: Path | None, after: tuple[int, str] | None = None) -> Iterator["Listing"]:
        return self._store().listings(root, after)

    async def fork(self, conversation_id: str, root: Path) -> str:
        return await anyio.to_thread.run_sync(self._store().fork, conversation_id, root)

    async def check_can_delete(self, conversation_id: str) -> None:
        await anyio.to_thread.run_sync(self._store().check_has_no_draft, conversation_id)

    async def delete(self, conversation_id: str) -> None:
        await anyio.to_thread.run_sync(self._store().delete, conversation_id)

    def _store(self) -> "Store":
        from acp_server.conversations.store import Store

        return Store(hide=self.redactor.hide_known)

    async def sign_in(self, method: Method | str | None, from_editor: EditorSignIn) -> None:
        from acp_server.agent.agent import Controls
        from acp_server.agent.models import Models
        from acp_server.config.configuration import Configuration
        from acp_server.conversations.conversation import Conversation
        from acp_server.policy.modes import Mode

        flags = {"model.name": self.options.model} if self.options.model else {}
        own = Configuration(gemini_dir().parent, flags=flags)  # a sign-in belongs to no project
        controls = Controls(Mode.DEFAULT, own.settings.model.name or "")
        await Models(self._providers, own, controls, Conversation()).sign_in(method, from_editor)

    async def sign_out(self) -> None:
        await self._providers.sign_out()

    async def aclose(self) -> None:
        """Close the connections to Gemini. For a process that lives on after its last session."""
        await self._providers.aclose()
