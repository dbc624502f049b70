"""One remote agent, for the length of a session. Its calls share one A2A context, and so take turns."""

from collections.abc import AsyncIterator, Mapping

import anyio
import httpx2
from a2a.client import ClientConfig, ClientFactory
from a2a.types import AgentCard, TaskState
from a2a.utils.errors import A2AError
from google.protobuf.json_format import ParseError

from acp_server.base.http import async_client
from acp_server.base.network import Network
from acp_server.features.mcp.context import McpContext
from acp_server.features.mcp.servers import ServerError
from acp_server.features.subagents.definition import Remote
from acp_server.features.subagents.remote import card as cards
from acp_server.features.subagents.remote.exchange import Exchange
from acp_server.features.subagents.remote.reply import RemoteTask
from acp_server.features.subagents.remote.schemes import parse_scheme
from acp_server.features.subagents.remote.signing import REFUSALS, Signer
from acp_server.features.subagents.task import Report, Task

LOOK_SECONDS = 5
MAX_DESCRIPTION_LENGTH = 500
_MAX_ERROR_LENGTH = 2000
_WAITS = {
    TaskState.TASK_STATE_INPUT_REQUIRED: "is waiting for an answer, which the next call of it gives",
    TaskState.TASK_STATE_AUTH_REQUIRED: "is waiting for the user to authorise it, and goes on at the next call",
}
_FAILURES = {TaskState.TASK_STATE_REJECTED: "rejected", TaskState.TASK_STATE_CANCELED: "cancelled"}
MAX_RESPONSE_BYTES = 50_000_000
CONNECT_SECONDS = 15


class Peer:
    """Raises `ServerError` throughout."""

    def __init__(self, remote: Remote, context: McpContext) -> None:
        self.remote, self._context = remote, context
        self._scheme = parse_scheme(remote.auth)
        self._last = RemoteTask()
        self._one_at_a_time = anyio.Lock()

    async def description(self) -> str:
        """Read it from the card, without credentials, so no command runs and no browser opens."""
        async with _http_client(self._context.env) as http:
            with anyio.move_on_after(LOOK_SECONDS):
                try:
                    card = await cards.fetch_card(self.remote, http, None)
                except cards.PrivateCardError:
                    if self._scheme:
                        return ""
                    raise
                await self._check(card)
                skills = ", ".join(skill.name for skill in card.skills)
                return (card.description + (f" Skills: {skills}." if skills else ""))[:MAX_DESCRIPTION_LENGTH]
        raise ServerError(f"its card did not come in {LOOK_SECONDS} seconds")

    async def run(self, task: Task) -> Report:
        minutes = task.definition.minutes
        async with self._one_at_a_time, _http_client(self._context.env) as http:
            last = self._last
            reply = RemoteTask(last.context_id, last.task_id if last.waiting else "")
            with task.progress.time_limit(minutes * 60) as limit:
                card = await self._connect(task, http)
                self._last = reply
                await _exchange(card, http, reply, task)
        if limit.cancelled_caught:
            why = f"reached the limit of {minutes:g} minutes"
            if not reply.text:
                raise ServerError(f"it {why}")
            return Report(reply.text, why)
        state = reply.status.state
        if reply.waiting or state == TaskState.TASK_STATE_COMPLETED:
            return Report(reply.text or "It gave no text.", _WAITS.get(state, ""))
        said = reply.text[-_MAX_ERROR_LENGTH:].rstrip(".")
        outcome = f"it {_FAILURES[state]} the task" if state in _FAILURES else "its task failed"
        raise ServerError(f"{outcome}: {said}" if said else outcome)

    async def _connect(self, task: Task, http: httpx2.AsyncClient) -> AgentCard:
        """Fetch the card, and make `http` sign its requests."""
        remote, signer = self.remote, None
        if self._scheme:
            address = remote.card_url or cards.service_url(await cards.fetch_card(remote, http, None))
            signer = Signer(self._scheme, address, task.caller, self._context)
        card = await cards.fetch_card(remote, http, signer)
        await self._check(card)
        if signer:
            signer.card, http.auth = card, signer
        return card

    async def _check(self, card: AgentCard) -> None:
        await cards.check_service(card, self.remote.card_url)
        if not self._scheme and (wanted := cards.wanted_auth(card)):
            raise ServerError(f"it needs credentials; give its definition an `auth` of the type {wanted}")


async def _exchange(card: AgentCard, http: httpx2.AsyncClient, reply: RemoteTask, task: Task) -> None:
    # Without polling, an agent that does not stream gives no task's id until the end, and could not be cancelled.
    config = ClientConfig(
        httpx_client=http, supported_protocol_bindings=cards.BINDINGS, polling=not card.capabilities.streaming
    )
    try:
        await Exchange(ClientFactory(config).create(card), reply, task.progress).run(task.prompt)
    except (A2AError, ParseError, ValueError, httpx2.HTTPError, httpx2.InvalidURL) as error:
        cause = error.__cause__
        if isinstance(cause, httpx2.HTTPStatusError) and cause.response.status_code in REFUSALS:
            raise ServerError(f"it refused access (HTTP {cause.response.status_code}); check its `auth`") from None
        first_line = str(error).partition("\n")[0][:_MAX_ERROR_LENGTH]
        raise ServerError(f"the call failed, perhaps with part of the work done ({first_line})") from None


def _http_client(env: Mapping[str, str]) -> httpx2.AsyncClient:
    """The HTTP client for remote agents: it follows no redirect, and reads no answer past a limit."""
    return async_client(
        Network.of(env),
        timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),  # an agent may think for long
        headers={"Accept-Encoding": "identity"},
        event_hooks={"response": [_limit]},
    )


async def _limit(response: httpx2.Response) -> None:
    if response.headers.get("content-encoding", "identity").lower() != "identity":  # its size would be unknown
        raise ServerError("it compressed its answer, though asked not to")
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _Limited(response.stream)


class _Limited(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > MAX_RESPONSE_BYTES:
                raise ServerError(f"its answer is larger than the limit of {MAX_RESPONSE_BYTES // 1_000_000} MB")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
