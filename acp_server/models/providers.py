"""The process's clients, shared by its sessions, and whether the user is signed in."""

import contextlib
import re
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping
from typing import TYPE_CHECKING

import anyio

from acp_server.base.redaction import Redactor
from acp_server.config.files import ConfigError
from acp_server.models.access import Access, EditorSignIn, NoAccessError, check_key, find_access
from acp_server.models.credentials import (
    Method,
    ProviderKeys,
    SignIn,
    forget_sign_in,
    load_provider_keys,
    provider_keys_path,
    store_provider_key,
    store_sign_in,
)
from acp_server.models.errors import Fault, ModelError
from acp_server.models.gemini import Gemini
from acp_server.models.wire import Json, Request

if TYPE_CHECKING:  # `initialize` is answered before settings are imported
    from acp_server.config.sections.security import Auth

Variables = Mapping[str, str]

#: Any application that uses Google's APIs may have these in its `.env`, for Maps or for its own Cloud project.
_APPLICATION_VARIABLES = re.compile(
    r"GOOGLE_(API_KEY|APPLICATION_CREDENTIALS|CLOUD_.*|GENAI_.*|VERTEX_BASE_URL)|GEMINI_API_KEY|CLOUD_SHELL"
)


def allowed_access(
    env: Variables, auth: "Auth", method: Method | None = None, without_app: Variables | None = None
) -> Access | None:
    """The access to use. `method` is one that the user has just picked.

    `without_app` is `env` without a project's plain `.env`. An application's variables there count only where the user
    has no access without them, or has chosen Vertex AI or a gateway and left the rest to the project.
    """
    gateway = "GOOGLE_GEMINI_BASE_URL"
    if without_app is None or env.get(gateway) != without_app.get(gateway):  # its gateway must get its own key
        return _steered_access(env, auth, method)
    users = {name: value for name, value in env.items() if not _APPLICATION_VARIABLES.fullmatch(name)}
    users |= {name: value for name, value in without_app.items() if _APPLICATION_VARIABLES.fullmatch(name)}
    if users != env:
        with contextlib.suppress(NoAccessError):
            if access := _steered_access(users, auth, method):
                if access.method is Method.GATEWAY and not access.api_key:
                    return _steered_access({"GEMINI_API_KEY": env.get("GEMINI_API_KEY", ""), **users}, auth, method)
                is_whole = not access.uses_vertex or access.api_key or access.project
                return access if is_whole else _steered_access(env, auth, access.method)
    return _steered_access(env, auth, method)


def _steered_access(env: Variables, auth: "Auth", method: Method | None) -> Access | None:
    """`find_access`, as `security.auth` steers it."""
    if enforced := auth.enforced_type:
        if enforced not in list(Method):
            raise NoAccessError(f"`security.auth.enforcedType` is {enforced!r}, which is none of {', '.join(Method)}.")
        access = find_access(env, Method(enforced)) if method in (None, enforced) else None
        if access is None:
            raise NoAccessError(f"`security.auth.enforcedType` allows only {enforced}. Sign in that way.")
        return access
    if method is None and auth.selected_type:
        access = find_access(env, Method(auth.selected_type))
        # Gemini CLI writes this setting for its own Google login, which is of no use here without a Cloud project.
        if access and (access.project or access.method is not Method.GOOGLE_ACCOUNT):
            return access
    return find_access(env, method)


class Providers:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._clients: dict[Access, Gemini] = {}
        self._method: Method | None = None
        self._from_editor = EditorSignIn()
        self.is_signed_out = False
        self.sign_ins = 0
        self.keys = ProviderKeys()
        self.picked = ""  # the built-in provider that the user last signed in to

    async def read_keys(self) -> None:
        """Bring `keys` up to date: `acp-server auth` may have run meanwhile."""
        if not provider_keys_path().exists():
            self.keys = ProviderKeys()
            return
        self.keys = await anyio.to_thread.run_sync(load_provider_keys, abandon_on_cancel=True)
        self._redactor.learn(*self.keys.values.values())

    async def store_key(self, provider: str, key: str) -> None:
        self._redactor.learn(key)
        check_key(key)
        await anyio.to_thread.run_sync(store_provider_key, provider, key)

    @contextlib.contextmanager
    def signing_in(self, picked: str) -> Iterator[None]:
        """Sign in to something besides Gemini, unless the block, which looks for that access, raises."""
        before = self.is_signed_out, self.picked
        self.is_signed_out, self.picked = False, picked
        try:
            yield
        except BaseException:
            self.is_signed_out, self.picked = before
            raise
        self.sign_ins += 1

    async def find(self, env: Variables, auth: "Auth", without_app: Variables | None = None) -> tuple[Access, Gemini]:
        """The access to use, and its client. Raises `NoAccessError`, or another `ConfigError`."""
        if self.is_signed_out:
            raise NoAccessError("You have signed out. Sign in again to go on.")
        access = await self._access(env, auth, self._method, self._from_editor, without_app)
        return access, self._clients.setdefault(access, Gemini(access))

    async def sign_in(self, env: Variables, auth: "Auth", method: Method | None, from_editor: EditorSignIn) -> None:
        """Sign in.

        A key that the editor hands over is stored, as `acp-server auth` would store it. A gateway's is not.
        """
        access = await self._access(env, auth, method, from_editor)
        if from_editor.key and not from_editor.gateway_url:
            await anyio.to_thread.run_sync(store_sign_in, SignIn(method=access.method, api_key=from_editor.key))
        self._method, self._from_editor, self.is_signed_out = method, from_editor, False
        self.sign_ins += 1

    async def sign_out(self) -> None:
        self._method, self._from_editor, self.is_signed_out = None, EditorSignIn(), True
        self.keys, self.picked = ProviderKeys(), ""
        self._clients.clear()
        self.sign_ins += 1
        await anyio.to_thread.run_sync(forget_sign_in)

    async def aclose(self) -> None:
        """Close the clients, once no session is left."""
        with anyio.CancelScope(shield=True):
            while self._clients:
                await self._clients.popitem()[1].aclose()

    async def _access(
        self,
        env: Variables,
        auth: "Auth",
        method: Method | None,
        from_editor: EditorSignIn,
        without_app: Variables | None = None,
    ) -> Access:
        env, without_app = (
            {**each, **from_editor.variables()} for each in (env, env if without_app is None else without_app)
        )
        access = await anyio.to_thread.run_sync(allowed_access, env, auth, method, without_app, abandon_on_cancel=True)
        if access is None:
            raise NoAccessError
        used = from_editor.applied_to(access)
        self._redactor.learn(*access.secrets, *used.secrets)  # the user's own too: the model can read their file
        return used


class GeminiConnection:
    """One session's way to Gemini. It follows a sign-in or sign-out, and looks again after a refusal."""

    def __init__(
        self, providers: Providers, env: Variables, auth: Callable[[], "Auth"], without_app: Variables | None = None
    ) -> None:
        """See `allowed_access`."""
        self._providers, self._env, self._auth, self._without_app = providers, env, auth, without_app
        self._found: tuple[Access, Gemini] | None = None
        self._sign_ins = providers.sign_ins
        self.has_access = True  # until a look finds none; access that is set up wrongly counts, so that its error shows

    def describe(self) -> str:
        return self._found[0].describe() if self._found else "none"

    @property
    def base_url(self) -> str | None:
        """Where requests go in place of Google's own address."""
        return self._found[0].base_url if self._found else self._env.get("GOOGLE_GEMINI_BASE_URL")

    def look_again(self) -> None:
        self._sign_ins = -1

    async def sign_in(self, method: Method | None) -> None:
        """Sign in for every session of the process. Raises `NoAccessError`, and then changes nothing."""
        await self._providers.sign_in(self._env, self._auth(), method, EditorSignIn())
        await self.connect()

    async def sign_out(self) -> None:
        self._found = None
        await self._providers.sign_out()

    async def connect(self) -> Gemini:
        if self._found is None or self._sign_ins != self._providers.sign_ins:
            self._found, self._sign_ins = None, self._providers.sign_ins
            try:
                self._found = await self._providers.find(self._env, self._auth(), self._without_app)
            except ConfigError as error:
                self.has_access = not isinstance(error, NoAccessError)
                raise
            self.has_access = True
        return self._found[1]

    async def check_access(self) -> None:
        with contextlib.suppress(ConfigError):
            await self.connect()

    async def stream(self, request: Request) -> AsyncGenerator[Json, None]:
        try:
            async with contextlib.aclosing((await self.connect()).stream(request)) as chunks:
                async for chunk in chunks:
                    yield chunk
        except ModelError as error:
            if error.fault is Fault.ACCESS:
                self._found = None
            raise
