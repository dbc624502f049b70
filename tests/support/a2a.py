"""A2A on loopback: our own server in this process, an agent built on the SDK alone, and the SDK's client."""

import asyncio
import contextlib
import socket
import uuid

import httpx2
import uvicorn
import yaml
from a2a import types
from a2a.client import ClientConfig, create_client
from a2a.helpers import get_artifact_text, get_data_parts, get_message_text, new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.responses import Response

from acp_server.a2a.guard import Access
from acp_server.a2a.server import serving
from acp_server.agent.host import SessionRequest
from acp_server.app.session import open_session
from acp_server.base.redaction import Redactor
from acp_server.cli.arguments import agent_parser, session_options
from acp_server.models.providers import Providers
from tests.support.inprocess import RecordingUser
from tests.support.waiting import PATIENCE

TOKEN = "made-up-token-for-the-tests"


class WiredHost:
    """Sessions with all their real wiring, without taking over this process's logging."""

    def __init__(self, *flags):
        self.redactor, self._arguments = Redactor(), session_options(agent_parser().parse_args(flags))

    def open(self, opening):
        return open_session(opening, self._arguments, Providers(self.redactor), self.redactor)


def loopback():
    listener = socket.create_server(("127.0.0.1", 0))
    return listener, f"http://127.0.0.1:{listener.getsockname()[1]}/"


@contextlib.asynccontextmanager
async def our_server(root):
    listener, url = loopback()
    host = WiredHost()
    with listener:
        async with asyncio.timeout(PATIENCE * 2), serving(host, root, listener, Access(url, TOKEN), str):
            yield url


@contextlib.asynccontextmanager
async def chatting(root, *flags):
    """A user, and a function that sends their prompt."""
    user = RecordingUser()
    async with WiredHost(*flags).open(SessionRequest(root, user)) as session:

        async def prompt(text="Go."):
            async with asyncio.timeout(PATIENCE):
                stop = await session.prompt([text])
            user.check_cards()
            return stop

        user.session = session
        yield user, prompt


def define_remote(project, url, name="far", **fields):
    front = {"kind": "remote", "name": name, **({"agent_card_url": url} if url else {}), **fields}
    project.write(f"~/.gemini/agents/{name}.md", f"---\n{yaml.safe_dump(front)}---\n")


class SdkClient:
    def __init__(self, client):
        self.client, self.events = client, []

    async def send(self, *parts, task=None, context=""):
        """The task, once the stream has ended."""
        parts = [types.Part(text=part) if isinstance(part, str) else part for part in parts]
        message = types.Message(message_id=str(uuid.uuid4()), role="ROLE_USER", parts=parts, context_id=context)
        message.task_id = name = task.id if task else ""
        self.events = []
        async for event in self.client.send_message(types.SendMessageRequest(message=message)):
            self.events.append(event)
            name = name or event.task.id
        return await self.get(name)

    async def get(self, task_id):
        return await self.client.get_task(types.GetTaskRequest(id=task_id))

    async def cancel(self, task_id):
        return await self.client.cancel_task(types.CancelTaskRequest(id=task_id))


@contextlib.asynccontextmanager
async def sdk_client(url, token=TOKEN):
    async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=PATIENCE) as http:
        yield SdkClient(await create_client(url, ClientConfig(httpx_client=http)))


def state_of(task):
    return types.TaskState.Name(task.status.state).removeprefix("TASK_STATE_").lower()


def answer_of(task):
    return [get_artifact_text(artifact, "") for artifact in task.artifacts]


def words_of(task):
    return get_message_text(task.status.message)


def approval_in(task):
    return get_data_parts(task.status.message.parts)[0]


class Parrot(AgentExecutor):
    """Repeats what it hears, except for `ask`, `fail` and `hang`."""

    def __init__(self):
        self.heard, self.cancelled, self.requests = [], [], []
        self.admits = lambda path, headers: True
        self.card = self.url = None

    async def execute(self, context, event_queue):
        self.heard.append(context.message)
        text, updater = context.get_user_input(), TaskUpdater(event_queue, context.task_id, context.context_id)
        if not context.current_task:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        await updater.start_work(updater.new_agent_message([types.Part(text="Listening")]))
        if text == "hang":
            await asyncio.Event().wait()
        elif text in ("ask", "fail"):
            end = updater.requires_input if text == "ask" else updater.failed
            await end(updater.new_agent_message([types.Part(text="Which cracker?")]))
        else:
            await updater.add_artifact([types.Part(text="You said: ")], "echo")
            await updater.add_artifact([types.Part(text=text)], "echo", append=True)
            await updater.complete()

    async def cancel(self, context, event_queue):
        self.cancelled.append(context.task_id)
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


@contextlib.asynccontextmanager
async def parrot_server(*routes, binding="JSONRPC", version="1.0", streaming=True):
    parrot, (listener, url) = Parrot(), loopback()
    parrot.url = url
    parrot.card = card = types.AgentCard(
        name="Parrot",
        description="Repeats things.",
        version="1",
        supported_interfaces=[types.AgentInterface(url=url, protocol_binding=binding, protocol_version=version)],
        capabilities=types.AgentCapabilities(streaming=streaming),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[types.AgentSkill(id="echo", name="Echo", description="Repeats.", tags=["echo"])],
    )
    handler = DefaultRequestHandler(parrot, InMemoryTaskStore(), card)
    calls = create_jsonrpc_routes(handler, "/", enable_v0_3_compat=True)
    inner = Starlette(routes=[*routes, *create_agent_card_routes(card), *calls, *create_rest_routes(handler)])

    async def app(scope, receive, send):
        request = scope["path"], Headers(scope=scope)
        parrot.requests.append(request)
        await (inner if parrot.admits(*request) else Response(status_code=401))(scope, receive, send)

    server = uvicorn.Server(uvicorn.Config(app, lifespan="off", ws="none", log_config=None))
    server.capture_signals = contextlib.nullcontext
    running = asyncio.create_task(server.serve([listener]))
    try:
        yield parrot
    finally:
        await handler.aclose()
        server.should_exit = True
        await running
