"""What the sessions of this process share. Cheap to import and to make, since `initialize` waits on it."""

import argparse
import os
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING

from acp_server.agent.host import Opening
from acp_server.cli.logs import start_logging
from acp_server.config.paths import gemini_dir
from acp_server.config.secrets import Redactor
from acp_server.models.credentials import Method
from acp_server.models.providers import KEY_VARIABLES, Providers

if TYPE_CHECKING:
    from acp_server.agent.session import Session


class LocalHost:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments = arguments
        self._redactor = Redactor()
        self._providers = Providers(self._redactor)
        for name in KEY_VARIABLES:
            self._redactor.learn(os.environ.get(name, "").strip())
        start_logging(self._redactor, debug=arguments.debug, chatty=arguments.acp)

    def open(self, opening: Opening) -> AbstractAsyncContextManager["Session"]:
        from acp_server.cli.wiring.session import open_session

        return open_session(opening, self._arguments, self._providers, self._redactor)

    async def sign_in(self, method: Method | None, key: str | None) -> None:
        from acp_server.config.configuration import Configuration

        own = Configuration(gemini_dir().parent)  # a sign-in belongs to no project
        await self._providers.sign_in(own.env, own.settings.security.auth, method, key)

    async def sign_out(self) -> None:
        await self._providers.sign_out()
