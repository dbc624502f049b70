"""One session in a v2 client. A turn outlives its request, and `state_update` tells how it goes."""

import functools
import logging
from collections.abc import Sequence

import anyio
from anyio.abc import TaskGroup

from acp_server.acp.content import pieces_of
from acp_server.acp.editor import Channel
from acp_server.acp.handshake import Client
from acp_server.acp.message_ids import unlogged_id
from acp_server.acp.methods import code_of
from acp_server.acp.panel import Panel
from acp_server.acp.params import Prompt
from acp_server.acp.v2 import render
from acp_server.agent.events import Asked, Stop
from acp_server.agent.prompt import Piece, shown
from acp_server.agent.replay import events_of
from acp_server.base.display import Card
from acp_server.base.errors import ExplainedError, first_cause
from acp_server.conversations.entries import Entry, Prompted
from acp_server.models.errors import ModelError
from acp_server.rpc.errors import Code, RpcError, unexpected
from acp_server.rpc.framing import Json

log = logging.getLogger(__name__)


class Submission:
    """One prompt, from its arrival to the end of its turn. v2 answers it as soon as it is in the conversation."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        if all(isinstance(piece, str) and not piece.strip() for piece in pieces):
            raise RpcError(Code.INVALID_PARAMS, "The prompt is empty.")
        self.pieces = pieces
        self.scope = anyio.CancelScope()
        self._settled = anyio.Event()
        self._outcome: str | RpcError = ""

    @property
    def waiting(self) -> bool:
        return not self._settled.is_set()

    @property
    def refused(self) -> bool:
        return isinstance(self._outcome, RpcError)

    def settle(self, outcome: str | RpcError) -> None:
        """With its message's id, or with why it has none. Only the first outcome counts."""
        if self.waiting:
            self._outcome = outcome
            self._settled.set()

    async def message_id(self) -> str:
        """If the request is withdrawn before there is one, the turn is cancelled."""
        try:
            await self._settled.wait()
        finally:
            if self.waiting:
                self.scope.cancel()
        if isinstance(self._outcome, RpcError):
            raise self._outcome
        return self._outcome


class V2Panel(Panel):
    _renderer: render.V2Renderer

    def __init__(self, channel: Channel, client: Client, tasks: TaskGroup) -> None:
        super().__init__(channel, None, client)
        self._tasks = tasks
        self._is_cancelling = False
        self._renderer = render.V2Renderer(lambda: self._is_cancelling)
        self._one_turn, self._one_replay = anyio.Lock(fast_acquire=True), anyio.Lock(fast_acquire=True)
        self._latest: Submission | None = None
        self._by_key: dict[str, Submission] = {}
        self._open_questions = 0
        self._after_replay: list[Json] = []

    def state(self) -> Json:
        self.session.start()  # v2 lists the commands in the answer, so their features cannot wait for it
        return {"configOptions": self._options(), "availableCommands": self._commands_update()["availableCommands"]}

    def show_state(self, **details: object) -> None:
        working = "requires_action" if self._open_questions else "running"
        self._send({"sessionUpdate": "state_update", "state": working if self._prompts_running else "idle", **details})

    async def replay(self) -> None:
        """A running turn goes on, and its updates follow the history."""
        async with self._one_replay:
            try:
                await self._send_many(render.V2Renderer().history(self.session.agent.conversation.line()))
            finally:
                while self._after_replay:
                    self._channel.update(self._after_replay.pop(0))

    async def submit(self, request: Prompt, key: str | None) -> str:
        """The id of the user's message. An earlier prompt is cancelled, unless this is a retry of it."""
        submission = self._by_key.get(key) if key else None
        if not submission or submission.refused:
            submission = Submission(pieces_of(request.prompt))
            self.cancel()
            self._latest = submission
            if key:
                self._by_key[key] = submission
            self._tasks.start_soon(self._take_turn, submission)
        return await submission.message_id()

    def cancel(self) -> None:
        if self._latest:  # each earlier one was cancelled by the next
            self._latest.scope.cancel()
            self._is_cancelling = bool(self._prompts_running)

    async def close(self) -> None:
        self.cancel()
        async with self._one_turn:
            await super().close()

    async def _take_turn(self, submission: Submission) -> None:
        try:
            with submission.scope:
                async with self._one_turn:
                    await anyio.lowlevel.checkpoint_if_cancelled()
                    if not self.closing.is_set():
                        await self._work(submission)
        finally:
            submission.settle(RpcError(Code.CANCELLED, "The prompt was cancelled before it joined the conversation."))
            submission.pieces = ()  # its key outlives it, and its attachments need not

    async def _work(self, submission: Submission) -> None:
        listeners, listener = self.session.agent.conversation.listeners, functools.partial(self._on_entry, submission)
        listeners.append(listener)
        self._prompts_running, self._is_just_reopened = 1, False
        self._renderer.start_turn()
        self.show_state()
        ending: Json = {"stopReason": Stop.CANCELLED}
        try:
            ending = {"stopReason": await self.session.prompt(submission.pieces)}
            if submission.waiting and ending["stopReason"] is not Stop.CANCELLED:  # a hook kept it out of the log
                self._accept(submission, unlogged_id(), Asked(shown(submission.pieces)))
        except Exception as raised:  # no request is left to carry it
            error = _as_rpc_error(raised)
            submission.settle(error)
            ending = {"stopReason": "error", "error": {"code": error.code, "message": error.message}}
        finally:
            listeners.remove(listener)
            self._prompts_running, self._is_cancelling = 0, False
            self.show_state(**({"stopReason": Stop.CANCELLED} if submission.scope.cancel_called else ending))

    def _on_entry(self, submission: Submission, entry: Entry) -> None:
        if submission.waiting and isinstance(entry, Prompted) and list(entry.shown) == shown(submission.pieces):
            asked = next(event for event in events_of(entry) if isinstance(event, Asked))
            self._accept(submission, str(self.session.agent.conversation.place_of(entry)), asked)

    def _accept(self, submission: Submission, message_id: str, asked: Asked) -> None:
        self._send(self._renderer.user_message(message_id, asked))
        submission.settle(message_id)

    async def _ask(self, method: str, params: Json) -> Json:
        self._count_questions(+1)
        try:
            return await super()._ask(method, params)
        finally:
            self._count_questions(-1)

    def _count_questions(self, change: int) -> None:
        before = self._open_questions
        self._open_questions += change
        if self._prompts_running and not (before and self._open_questions) and not self._is_cancelling:
            self.show_state()

    def _question(self, card: Card) -> Json:
        subject = {"type": "tool_call", "toolCall": {**render.tool_call(card), "status": "pending"}}
        return {"title": card.title, "subject": subject}

    def _shows_only_an_excerpt(self, card: Card) -> bool:
        """A client can make the whole text from a patch."""
        return False

    def _options(self) -> list[Json]:
        return [{"configId": option.pop("id"), **option} for option in super()._options()]

    def _commands_update(self) -> Json:
        return render.commands_update(self.session.agent.commands().values())

    def _show_mode(self) -> None:
        """In v2 the mode is only a config option."""

    def _send(self, update: Json) -> None:
        if self._one_replay.locked():
            self._after_replay.append(update)
        else:
            super()._send(update)


def _as_rpc_error(raised: Exception) -> RpcError:
    error = first_cause(raised)
    if isinstance(error, ExplainedError):
        return RpcError(code_of(error), str(error))
    if isinstance(error, ModelError):
        return RpcError(Code.INTERNAL_ERROR, str(error))
    log.error("A turn failed", exc_info=error)
    return unexpected(error)
