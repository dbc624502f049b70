"""The agent card, and the HTTP server round the SDK's handler."""

import contextlib
import hashlib
import os
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path

import anyio
import filelock
import uvicorn
from a2a import types
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from starlette.applications import Starlette

from acp_server import NAME, VERSION
from acp_server.a2a.contexts import Contexts
from acp_server.a2a.executor import Executor
from acp_server.a2a.guard import Access, guarded
from acp_server.a2a.store import FileTaskStore
from acp_server.agent.host import Host
from acp_server.base.private_files import PRIVATE_FOLDER
from acp_server.config.files import ConfigError
from acp_server.config.paths import state_dir

MAX_REQUEST_BYTES = 32_000_000
_CLOSING_SECONDS = 2


def agent_card(access: Access) -> types.AgentCard:
    about = "Reads, changes and runs the code in one folder. It asks for approval through input-required."
    card = types.AgentCard(
        name=NAME,
        description=f"A coding agent. {about}",
        version=VERSION,
        supported_interfaces=[
            types.AgentInterface(url=access.url, protocol_binding="JSONRPC", protocol_version=version)
            for version in ("1.0", "0.3")
        ],
        capabilities=types.AgentCapabilities(streaming=True),
        default_input_modes=["text/plain", "application/json", "application/pdf", "image/png", "image/jpeg"],
        default_output_modes=["text/plain", "application/json"],
        skills=[types.AgentSkill(id="code", name="Work on code", description=about, tags=["code"])],
    )
    if access.token:
        card.security_schemes["token"].http_auth_security_scheme.scheme = "Bearer"
        card.security_requirements.append(types.SecurityRequirement(schemes={"token": types.StringList()}))
    return card


@contextlib.asynccontextmanager
async def serving(
    host: Host, root: Path, listener: socket.socket, access: Access, hide: Callable[[str], str]
) -> AsyncIterator[None]:
    """Serves until the block ends. Tasks that are unfinished then can be resumed. Raises `ConfigError`."""
    with _tasks_folder(root) as folder:
        store, card = FileTaskStore(folder, hide), agent_card(access)
        await store.load()
        async with anyio.create_task_group() as sessions:
            handler = DefaultRequestHandler(Executor(Contexts(host, root, sessions), hide), store, card)
            routes = [*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/", enable_v0_3_compat=True)]
            app = guarded(Starlette(routes=routes, max_body_size=MAX_REQUEST_BYTES), access, MAX_REQUEST_BYTES)
            config = uvicorn.Config(
                app,
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                timeout_graceful_shutdown=_CLOSING_SECONDS,
            )
            server = _Server(config)
            async with anyio.create_task_group() as http:
                http.start_soon(server.serve, [listener])
                yield
                await handler.aclose()  # first, so that no task is recorded as cancelled
                server.should_exit = True
            sessions.cancel_scope.cancel()


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """They are the caller's: uvicorn would raise one again before the sessions have closed."""
        yield


@contextlib.contextmanager
def _tasks_folder(root: Path) -> Iterator[Path]:
    folder = state_dir() / "a2a" / hashlib.sha256(os.fsencode(root)).hexdigest()[:24]
    lock = filelock.FileLock(folder / "lock")
    try:
        for each in (state_dir(), folder.parent, folder):
            each.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise ConfigError(f"An A2A server is already running in {root}. Use it, or stop it first.") from None
    except OSError as error:
        raise ConfigError(f"{folder} cannot hold the tasks: {error.strerror}.") from None
    try:
        yield folder
    finally:
        lock.release()
