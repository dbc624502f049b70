"""The three ways to a server, and what each knows of why it broke."""

import contextlib
import os
import threading
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any

import anyio
import httpx2
from mcp.client.auth.utils import union_scopes
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from acp_server.base.command_lines import tethered
from acp_server.base.http import async_client
from acp_server.base.network import Network
from acp_server.config.files import ConfigError
from acp_server.config.sections.mcp import McpServer
from acp_server.features.mcp import child
from acp_server.features.mcp.bearer import Bearer, ScopeRefusal, token_source
from acp_server.features.mcp.context import McpContext
from acp_server.features.mcp.servers import ServerError, Spec
from acp_server.models.headers import checked
from sandbox.programs import find_program

MAX_MESSAGE_BYTES = 64 * 1024 * 1024
CONNECT_SECONDS = 30
_KEPT_ERROR_BYTES = 4096
_QUOTED_CHARACTERS = 500
_LAST_WORDS_SECONDS = 1


class Stdio:
    def __init__(self, config: McpServer, context: McpContext, exited: Callable[[], None]) -> None:
        self._config, self._context, self._exited = config, context, exited
        self._errors = b""
        self._overflowed = False

    @contextlib.asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        await anyio.lowlevel.checkpoint_if_cancelled()
        argv, env, folder = self._command()
        ours, theirs = os.pipe()
        loop = anyio.lowlevel.current_token()
        listener = threading.Thread(target=self._keep_errors, args=(ours, loop), daemon=True)
        listener.start()
        try:
            with os.fdopen(theirs, "w") as errors:  # closed here, so that the pipe ends when the server does
                process = await child.start(argv, env, folder, errors)
            async with child.talking_to(process, MAX_MESSAGE_BYTES, self._overflow) as streams:
                yield streams
        finally:  # its last words may still be in the pipe
            await anyio.to_thread.run_sync(listener.join, _LAST_WORDS_SECONDS, abandon_on_cancel=True)

    def explain(self, cause: str) -> str:
        if self._overflowed:
            return f"it sent a message over the limit of {MAX_MESSAGE_BYTES // 2**20} MB, and was stopped"
        said = self._context.redactor.hide(self._errors.decode(errors="replace"))
        last = " ".join(said.split())[-_QUOTED_CHARACTERS:]
        return f"{cause}. Its last words on stderr: {last}" if last else cause

    def _overflow(self) -> None:
        self._overflowed = True
        self._exited()

    def _command(self) -> tuple[list[str], dict[str, str], Path]:
        config = self._config
        env = self._context.child_environment() | dict(config.env)
        folder = self._context.root / os.path.expanduser(config.cwd or "")
        if not os.path.isdir(folder):
            raise ServerError(f"its `cwd`, {folder}, is not a folder")
        command = os.path.expanduser(config.command or "")
        found = find_program(folder / command if os.path.dirname(command) else command, env)
        if not found:
            hint = "put its arguments in `args`" if " " in command else "install it, or give its full path"
            raise ServerError(f"there is no program {command}; {hint}")
        return tethered([found, *config.args], ends_with_input=True), env, folder

    def _keep_errors(self, pipe: int, loop: anyio.lowlevel.EventLoopToken) -> None:
        with open(pipe, "rb", buffering=0) as errors:
            while data := errors.read(65536):
                self._errors = (self._errors + data)[-_KEPT_ERROR_BYTES:]
        if os.name == "posix":  # where the tether holds the pipe for as long as the server lives
            with contextlib.suppress(RuntimeError):  # the loop has ended first
                anyio.from_thread.run_sync(self._exited, token=loop)


class Http:
    def __init__(self, spec: Spec, context: McpContext) -> None:
        config = self._config = spec.config
        self._name, self._network = spec.name, Network.of(context.env)
        self._wanted_scopes = context.wanted_scopes
        if not config.address.lower().startswith(("http://", "https://")):
            raise ServerError("its address must start with https:// or http://")
        try:
            self._headers = dict(checked(config.headers.items(), "its `headers`"))
        except ConfigError as error:
            raise ServerError(str(error).removesuffix(".")) from None
        self._auth = Bearer(token_source(config, context), context.redactor, config.oauth.token_param_name)
        self._uses_sse = config.type == "sse" and not config.http_url

    def fall_back(self) -> bool:
        """A bare `url` may be of either kind, and an older server refuses the newer kind's first request."""
        either = not (self._config.type or self._config.http_url or self._uses_sse)
        if either and self._auth.status in (400, 404, 405):
            self._uses_sse = True
            return True
        return False

    @contextlib.asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        url = self._config.address
        client = self._client()
        if self._uses_sse:
            opened = sse_client(url, httpx_client_factory=lambda *_, **__: client, max_sse_event_size=MAX_MESSAGE_BYTES)
            async with opened as streams:
                yield streams
        else:
            opened = streamable_http_client(url, http_client=client, max_sse_event_size=MAX_MESSAGE_BYTES)
            async with client, opened as streams:
                yield streams

    def explain(self, cause: str) -> str:
        status = self._auth.status
        if self._auth.refusal:
            return self.note_refusal(self._auth.refusal)
        if status == httpx2.codes.UNAUTHORIZED and self._signs_in:
            if self._has_own_token:
                return "it refused the `Authorization` header in its entry (HTTP 401)"
            return f"it wants you to sign in; run `/mcp auth {self._name}`"
        return f"{cause} (HTTP {status})" if status >= httpx2.codes.MULTIPLE_CHOICES else cause

    def note_refusal(self, refusal: ScopeRefusal) -> str:
        """Keep its scopes for the next sign-in, and give the cause with the way out."""
        address = self._config.address
        self._wanted_scopes[address] = union_scopes(self._wanted_scopes.get(address), refusal.scopes) or ""
        if not self._signs_in:
            way_out = "add it to `oauth.scopes`"
        elif self._has_own_token and not refusal.of_stored_token:
            way_out = "the token in its `Authorization` header lacks it"
        else:
            way_out = f"run `/mcp auth {self._name}` to sign in with it"
        return f"it wants {f'the scope {refusal.scopes}' if refusal.scopes else 'a wider scope'} (HTTP 403); {way_out}"

    @property
    def _signs_in(self) -> bool:
        return self._config.auth_provider_type == "dynamic_discovery" and not self._config.oauth.is_unattended

    @property
    def _has_own_token(self) -> bool:
        return any(name.lower() == "authorization" for name in self._headers)

    def _client(self) -> httpx2.AsyncClient:
        # A stream may be silent for hours. Each request has its own limit.
        timeout = httpx2.Timeout(CONNECT_SECONDS, read=None)
        return async_client(
            self._network, max_body_bytes=MAX_MESSAGE_BYTES, headers=self._headers, auth=self._auth, timeout=timeout
        )


def transport_for(spec: Spec, context: McpContext, exited: Callable[[], None]) -> Stdio | Http:
    config = spec.config
    if config.address:
        return Http(spec, context)
    if not config.command:
        raise ServerError("its entry needs a `command`, a `url` or an `httpUrl`")
    return Stdio(config, context, exited)
