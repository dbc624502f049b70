"""The process's clients, shared by its sessions, and whether the user is signed in."""

import contextlib
from collections.abc import AsyncGenerator, Mapping

import anyio

from acp_server.config.secrets import Redactor
from acp_server.models.access import Access, NoAccessError, find_access
from acp_server.models.credentials import Method, SignIn, forget_sign_in, store_sign_in
from acp_server.models.errors import Fault, ModelError
from acp_server.models.gemini import Gemini
from acp_server.models.wire import Json, Request


class Providers:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._clients: dict[Access, Gemini] = {}
        self._method: Method | None = None
        self._key: str | None = None
        self._signed_out = False
        self.sign_ins = 0

    async def find(self, env: Mapping[str, str]) -> tuple[Access, Gemini]:
        """Raises `NoAccessError`, or another `ConfigError`."""
        if self._signed_out:
            raise NoAccessError("You have signed out. Sign in again to go on.")
        access = await self._access(env, self._method, self._key)
        return access, self._clients.setdefault(access, Gemini(access))

    async def sign_in(self, env: Mapping[str, str], method: Method | None, key: str | None) -> None:
        """A key that the editor hands over is stored, as `acp-server auth` would store it."""
        access = await self._access(env, method, key)
        if key:
            await anyio.to_thread.run_sync(store_sign_in, SignIn(method=access.method, api_key=key))
        self._method, self._key, self._signed_out = method, key, False
        self.sign_ins += 1

    async def sign_out(self) -> None:
        self._method, self._key, self._signed_out = None, None, True
        self._clients.clear()
        self.sign_ins += 1
        await anyio.to_thread.run_sync(forget_sign_in)

    async def _access(self, env: Mapping[str, str], method: Method | None, key: str | None) -> Access:
        if key:
            env = {**env, "GEMINI_API_KEY": key, "GOOGLE_API_KEY": key}
        access = await anyio.to_thread.run_sync(find_access, env, method, abandon_on_cancel=True)
        if access is None:
            raise NoAccessError
        self._redactor.learn(access.api_key)
        return access


class Line:
    """One session's way to its model. It follows a sign-in or sign-out, and looks again after a refusal."""

    def __init__(self, providers: Providers, env: Mapping[str, str]) -> None:
        self._providers, self._env = providers, env
        self._found: tuple[Access, Gemini] | None = None
        self._sign_ins = providers.sign_ins

    def describe(self) -> str:
        return self._found[0].describe() if self._found else "none"

    async def connect(self) -> Gemini:
        if self._found is None or self._sign_ins != self._providers.sign_ins:
            self._found, self._sign_ins = None, self._providers.sign_ins
            self._found = await self._providers.find(self._env)
        return self._found[1]

    async def stream(self, request: Request) -> AsyncGenerator[Json, None]:
        try:
            async with contextlib.aclosing((await self.connect()).stream(request)) as chunks:
                async for chunk in chunks:
                    yield chunk
        except ModelError as error:
            if error.fault is Fault.ACCESS:
                self._found = None
            raise
