"""An open conversation. Each turn runs in a task of its own, so a slow reader of events never holds it up."""

import contextlib
import math
from collections.abc import AsyncGenerator

import anyio
from anyio.abc import TaskGroup
from anyio.streams.memory import MemoryObjectSendStream

from acp_server.agent.session import Session
from acp_server.conversations.messages import last_answer
from acp_server.sdk.buffers import Buffers
from acp_server.sdk.errors import Error, public
from acp_server.sdk.events import Done, Event
from acp_server.sdk.program import Program
from acp_server.workspace.errors import FileError


class Conversation:
    """Made by `open_conversation`, and of use only inside its block."""

    def __init__(self, session: Session, program: Program, buffers: Buffers | None, tasks: TaskGroup) -> None:
        self._session, self._program, self._buffers, self._tasks = session, program, buffers, tasks
        self._one_at_a_time = anyio.Lock(fast_acquire=True)
        self._latest = anyio.CancelScope()

    @property
    def id(self) -> str:
        """For `open_conversation(resume=...)` and `acp-server --resume`."""
        return self._session.id

    async def send(self, prompt: str) -> AsyncGenerator[Event, None]:
        """The events of one turn, ending with `Done`. A turn that is still running is cancelled first."""
        if not prompt.strip():
            raise ValueError("The prompt is empty.")
        if self._tasks.cancel_scope.cancel_called:
            raise Error("The conversation is closed. Use it inside its `async with` block, or resume it by its id.")
        self.cancel()
        turn = self._latest = anyio.CancelScope()
        sending, receiving = anyio.create_memory_object_stream[Event | BaseException](math.inf)
        self._tasks.start_soon(self._run, prompt, turn, sending)
        try:
            async for event in receiving:
                if isinstance(event, BaseException):
                    raise event
                yield event
        finally:
            turn.cancel()
            receiving.close()

    async def ask(self, prompt: str) -> str:
        """The model's last reply. Raises `Error` unless the turn came to its own end."""
        last = None
        async for event in self.send(prompt):
            last = event
        if isinstance(last, Done) and last.reason == "end_turn":
            return last.text
        reason = last.reason if isinstance(last, Done) else "cancelled"
        raise Error(f"The turn stopped early ({reason}). `send` gives what was said, and the notice that explains it.")

    async def patch(self) -> str:
        """What the draft holds, as a patch that `git apply` takes. It is empty outside the mode `draft`."""
        from acp_server.workspace.draft.exporting import draft_as_patch

        async with self._one_at_a_time:
            try:
                return await draft_as_patch(self._session.agent.view.workspace)
            except FileError as error:
                raise Error(str(error)) from error

    def cancel(self) -> None:
        """End the running turn, if there is one. Its events go on as far as `Done`."""
        self._latest.cancel()

    async def _run(
        self, prompt: str, turn: anyio.CancelScope, events: MemoryObjectSendStream[Event | BaseException]
    ) -> None:
        def send(event: Event | BaseException) -> None:
            with contextlib.suppress(anyio.BrokenResourceError):  # the program has stopped reading
                events.send_nowait(event)

        agent = self._session.agent
        with events:
            async with self._one_at_a_time:
                begins_at, stop = len(agent.conversation.entries), None
                for path in self._buffers.paths() if self._buffers else ():
                    agent.view.workspace.unsaved.suspect(path)  # so that searches and commands see its text too
                self._program.listen(send)
                try:
                    with turn:
                        await anyio.lowlevel.checkpoint_if_cancelled()
                        stop = await self._session.prompt([prompt])
                    send(Done(stop.value if stop else "cancelled", last_answer(agent.conversation.entries[begins_at:])))
                except Exception as error:
                    send(public(error))
                finally:
                    self._program.listen(None)
