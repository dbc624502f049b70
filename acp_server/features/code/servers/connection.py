"""A language server's process, and the protocol's client on its pipes. Every wait for it is bounded."""

import asyncio
import contextlib
import dataclasses
import itertools
import logging
import threading
from collections.abc import Awaitable, Mapping
from typing import Any, TypeVar

import anyio
import anyio.to_thread
import psutil
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.io_ import run_async
from pygls.lsp.client import LanguageClient
from pygls.protocol import LanguageServerProtocol

from acp_server import NAME, VERSION
from acp_server.base.command_lines import APART
from acp_server.features.code.servers.errors import ServerError
from acp_server.features.code.servers.table import Installed
from sandbox import Wrapped

ANSWER_SECONDS = 60
MAX_MEMORY_BYTES = 4_000_000_000
MAX_MESSAGE_BYTES = 32_000_000
_MEMORY_LOOK_SECONDS = 2
_ENDING_SECONDS = 0.5
_TRY_AGAIN = (types.LSPErrorCodes.ContentModified, types.LSPErrorCodes.ServerCancelled)
_PAUSE_SECONDS = 0.05

_T = TypeVar("_T")
logging.getLogger("pygls").setLevel(logging.CRITICAL)  # its messages quote whole files

_CAPABILITIES = types.ClientCapabilities(
    workspace=types.WorkspaceClientCapabilities(
        configuration=True,
        workspace_folders=True,
        did_change_watched_files=types.DidChangeWatchedFilesClientCapabilities(dynamic_registration=True),
        workspace_edit=types.WorkspaceEditClientCapabilities(document_changes=True),
        file_operations=types.FileOperationClientCapabilities(will_rename=True),
    ),
    text_document=types.TextDocumentClientCapabilities(
        diagnostic=types.DiagnosticClientCapabilities(),
        publish_diagnostics=types.PublishDiagnosticsClientCapabilities(version_support=True),
        document_symbol=types.DocumentSymbolClientCapabilities(hierarchical_document_symbol_support=True),
        references=types.ReferenceClientCapabilities(),
        rename=types.RenameClientCapabilities(),
    ),
)


class RefusedError(ServerError):
    """The server answered with an error, and is still of use."""


@dataclasses.dataclass
class _PlainResponse:
    id: Any
    jsonrpc: str
    result: Any = None


@dataclasses.dataclass
class _PlainNotification:
    method: str
    jsonrpc: str
    params: Any = None


class _PlainProtocol(LanguageServerProtocol):
    """Leaves results and errors as JSON. `lsprotocol` rejects answers that real servers give, ty's and gopls's too."""

    def get_result_type(self, method: str) -> type[Any]:
        return _PlainResponse

    def get_message_type(self, method: str) -> type[Any] | None:
        is_plain = method == types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS
        return _PlainNotification if is_plain else super().get_message_type(method)


class Connection:
    """Positions are in UTF-16 code units, as the protocol has them by default."""

    def __init__(self, server: Installed) -> None:
        """Slow the first time, so make it in a thread."""
        self._server, self.client = server, LanguageClient(NAME, VERSION, _PlainProtocol)
        self.capabilities: Mapping[str, Any] = {}
        self.failure = ""  # why it has ended, as a predicate: "crashed"
        self._process: asyncio.subprocess.Process | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._numbers = itertools.count(1)  # of requests
        self._waits: set[anyio.CancelScope] = set()
        self.client.feature(types.WORKSPACE_CONFIGURATION)(lambda params: [*map(self._setting, params.items)])
        for method in (types.CLIENT_REGISTER_CAPABILITY, types.CLIENT_UNREGISTER_CAPABILITY):
            self.client.feature(method)(lambda params: None)

    async def open(self, command: Wrapped) -> None:
        """Raises `ServerError` or `OSError`. Call `close` afterwards, whatever happens."""
        root, pipe = self._server.root, asyncio.subprocess.PIPE
        # Not the client's `start_io`, which neither bounds a message nor drains stderr.
        self._process = process = await asyncio.create_subprocess_exec(
            *command.argv, cwd=root, env=command.env, **APART,
            stdin=pipe, stdout=pipe, stderr=asyncio.subprocess.DEVNULL,
        )  # fmt: skip
        assert process.stdin
        self.client.protocol.set_writer(process.stdin)
        self._tasks = [asyncio.create_task(self._listen(process)), asyncio.create_task(self._watch_memory(process))]
        greeting = types.InitializeParams(
            capabilities=_CAPABILITIES,
            client_info=types.ClientInfo(NAME, VERSION),
            root_uri=root.as_uri(),
            workspace_folders=[types.WorkspaceFolder(root.as_uri(), root.name)],
            initialization_options=self._server.spec.initialization_options,
        )
        self.capabilities = (await self.request(types.INITIALIZE, greeting) or {}).get("capabilities") or {}
        self.notify(types.INITIALIZED, types.InitializedParams())
        settings = types.DidChangeConfigurationParams(self._server.spec.settings or {})
        self.notify(types.WORKSPACE_DID_CHANGE_CONFIGURATION, settings)

    def offers(self, capability: str) -> bool:
        return self.capabilities.get(capability) not in (None, False)

    def notify(self, method: str, params: object) -> None:
        if not self.failure:
            self.client.protocol.notify(method, params)

    async def request(self, method: str, params: object) -> Any:
        """The result, as plain JSON. Raises `ServerError`."""
        return await self.bounded(self._answer(method, params))

    async def bounded(self, waiting: Awaitable[_T]) -> _T:
        """Wait for something that the server must do. If it takes too long, it is ended. Raises `ServerError`."""
        with anyio.move_on_after(0 if self.failure else ANSWER_SECONDS) as scope:
            self._waits.add(scope)
            try:
                return await waiting
            finally:
                self._waits.discard(scope)
        self.fail(f"gave no answer in {ANSWER_SECONDS} s, and was stopped")
        raise ServerError(f"The language server {self._server.spec.name} {self.failure}.")

    def fail(self, failure: str) -> None:
        """End the process and every wait for it. The first cause is the one that is kept."""
        self.failure = self.failure or failure
        for scope in self._waits:
            scope.cancel()
        if self._process and self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                self._process.terminate()

    async def close(self) -> None:
        """It has nothing to save, so it is not asked to shut down."""
        self.fail("was closed")
        if self._process and self._process.stdin:
            self._process.stdin.close()
            with anyio.move_on_after(_ENDING_SECONDS, shield=True):
                await self._process.wait()
        for task in self._tasks:
            task.cancel()

    async def _answer(self, method: str, params: object) -> Any:
        while True:
            # pygls loses an answer if the server has used the same id for a request of its own, as gopls would.
            number = f"client-{next(self._numbers)}"
            try:
                return await self.client.protocol.send_request_async(method, params, number)
            except anyio.get_cancelled_exc_class():
                self.notify(types.CANCEL_REQUEST, types.CancelParams(number))
                raise
            except JsonRpcException as error:
                if error.code not in _TRY_AGAIN:
                    raise RefusedError(f"The language server {self._server.spec.name} refused: {error}") from None
            await anyio.sleep(_PAUSE_SECONDS)

    def _setting(self, item: types.ConfigurationItem) -> object:
        value: object = self._server.spec.settings or {}
        for key in item.section.split(".") if item.section else ():
            value = value.get(key, {}) if isinstance(value, Mapping) else {}
        return value

    async def _listen(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdout
        try:
            await run_async(threading.Event(), _BoundedReader(process.stdout), self.client.protocol)
        except ValueError:
            self.fail(f"sent a message of over {MAX_MESSAGE_BYTES // 10**6} MB or one that is not LSP, and was stopped")
        except (EOFError, OSError):
            pass
        with anyio.move_on_after(_ENDING_SECONDS):
            await process.wait()
        self.fail(f"ended with code {process.returncode}" if process.returncode else "ended")

    async def _watch_memory(self, process: asyncio.subprocess.Process) -> None:
        while not self.failure:
            await anyio.sleep(_MEMORY_LOOK_SECONDS)
            if await anyio.to_thread.run_sync(_memory_of, process.pid) > MAX_MEMORY_BYTES:
                self.fail(f"took over {MAX_MEMORY_BYTES // 10**6:,} MB of memory, and was stopped")


class _BoundedReader:
    def __init__(self, stream: asyncio.StreamReader) -> None:
        self._stream = stream

    async def readline(self) -> bytes:
        return await self._stream.readline()

    async def readexactly(self, n: int) -> bytes:
        if n > MAX_MESSAGE_BYTES:
            raise ValueError(n)
        return await self._stream.readexactly(n)


def _memory_of(pid: int) -> int:
    """The resident bytes of all that a process has started, and its own."""
    total = 0
    with contextlib.suppress(psutil.Error):
        for process in [top := psutil.Process(pid), *top.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                total += process.memory_info().rss
    return total
