"""One call of a remote agent: the prompt, its progress, its approvals, and a cancel that reaches it."""

import contextlib
import uuid
from typing import Any

import anyio
from a2a.client import Client
from a2a.helpers import get_message_text, new_data_part
from a2a.types import CancelTaskRequest, GetTaskRequest, Message, Part, Role, SendMessageRequest, TaskStatus

from acp_server.agent.events import CallEnded, CallStarted, Stop
from acp_server.agent.plugin import Halt
from acp_server.agent.user import NoAnswerError, Option, new_card_id
from acp_server.base.display import Card, Kind, Verbatim
from acp_server.conversations.conversation import as_title
from acp_server.features.mcp.servers import ServerError
from acp_server.features.subagents.progress import Progress
from acp_server.features.subagents.remote.reply import RemoteTask, data_in, has_too_many_choices
from acp_server.rpc.a2a import MAX_CHOICES, Answer, Approval, ToolCall

CANCEL_SECONDS = 2
_FIRST_POLL_SECONDS, _LAST_POLL_SECONDS = 0.1, 3.0
_STATES = {"started": "\N{HORIZONTAL ELLIPSIS}", "completed": "", "failed": "failed"}


class Exchange:
    def __init__(self, client: Client, reply: RemoteTask, progress: Progress) -> None:
        self._client, self._reply, self._progress = client, reply, progress

    async def run(self, prompt: str) -> None:
        """Run until the task ends, or asks something that is no approval. If cut short, cancel the task."""
        reply = self._reply
        try:
            await self._send(Part(text=prompt.encode(errors="replace").decode()))
            while reply.waiting and (approval := data_in(reply.status.message, Approval)):
                answer = Answer(type="answer", id=approval.id, option=await self._decision(approval))
                await self._send(new_data_part(answer.model_dump()))
            if reply.waiting and has_too_many_choices(reply.status.message):
                raise ServerError(f"it asks for an approval with more than the limit of {MAX_CHOICES} choices")
        except BaseException:
            if reply.task_id:
                with anyio.move_on_after(CANCEL_SECONDS, shield=True), contextlib.suppress(Exception):
                    await self._client.cancel_task(CancelTaskRequest(id=reply.task_id))
            reply.status = TaskStatus()
            raise

    async def _send(self, part: Part) -> None:
        reply = self._reply
        message = Message(message_id=str(uuid.uuid4()), role=Role.ROLE_USER, parts=[part])
        message.context_id, message.task_id, reply.status = reply.context_id, reply.task_id, TaskStatus()
        events: Any = self._client.send_message(SendMessageRequest(message=message))  # a generator, typed as less
        async with contextlib.aclosing(events):
            async for event in events:
                reply.take(event)
                self._show(answering=event.HasField("artifact_update"))
                if event.HasField("status_update") and not reply.busy:  # not every server then ends its stream
                    break
        pause = _FIRST_POLL_SECONDS
        while reply.busy:  # it does not stream, or the stream ended early
            if not reply.task_id:
                raise ServerError("it answered with neither a task nor a message")
            await anyio.sleep(pause)
            reply.take_task(await self._client.get_task(GetTaskRequest(id=reply.task_id)))
            self._show(answering=False)
            pause = min(pause * 2, _LAST_POLL_SECONDS)

    def _show(self, *, answering: bool) -> None:
        reply, message = self._reply, self._reply.status.message
        if answering:
            self._progress.step("answer", reply.latest_words or "Answer")
        elif call := data_in(message, ToolCall):
            self._progress.step(call.id, call.title, _STATES[call.state])
        elif reply.busy and (words := get_message_text(message).strip()):
            self._progress.step("status", words)

    async def _decision(self, approval: Approval) -> str:
        """The user's, or else a no. It never goes to the model, which could then approve its own requests."""
        user, chosen = self._progress, None
        options = [Option(each.id, as_title(each.label), each.allows, each.lasting) for each in approval.options]
        if user.present:
            blocks = [Verbatim(approval.details)] if approval.details else []
            card = Card(new_card_id("question"), "question", Kind.OTHER, as_title(approval.title), blocks=blocks)
            user.emit(CallStarted(card, {}, running=False))
            try:
                with contextlib.suppress(NoAnswerError):
                    if not (chosen := await user.choose(card, options)):
                        raise Halt(Stop.CANCELLED)
            finally:
                user.emit(CallEnded(card, failed=not (chosen and chosen.allows)))
        if chosen := chosen or next((each for each in options if not each.allows), None):
            return chosen.id
        raise ServerError("it needs an approval, and there is nobody to ask")
