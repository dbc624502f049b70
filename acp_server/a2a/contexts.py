"""A session for each A2A context: resumed when a task needs it, and closed when it has been idle."""

import contextlib
import hashlib
import logging
import os
from dataclasses import replace
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from acp_server.a2a.turn import Caller, Ended, TaskRun
from acp_server.agent.events import Stop
from acp_server.agent.host import Host, SessionRequest
from acp_server.agent.session import EmptyPromptError, Session
from acp_server.base.errors import ExplainedError
from acp_server.conversations.store import NoSuchConversationError
from acp_server.models.errors import ModelError

MAX_RUNNING_TASKS = 32
IDLE_SECONDS = 300

log = logging.getLogger(__name__)


class BusyError(Exception):
    pass


class _Context:
    def __init__(self) -> None:
        self.caller = Caller()
        self.wanted = anyio.Event()
        self.closing = False
        self.closed = anyio.Event()

    def finish(self, how: Ended) -> None:
        turn, self.caller.turn, self.wanted = self.caller.turn, None, anyio.Event()
        if turn:
            turn.end(how)


class Contexts:
    def __init__(self, host: Host, root: Path, tasks: TaskGroup) -> None:
        self._host, self._root, self._tasks = host, root, tasks
        self._open: dict[str, _Context] = {}

    def conversation_id(self, context_id: str) -> str:
        """A client may choose any text, and must not reach a conversation of an editor's, or another folder's."""
        return "a2a-" + hashlib.sha256(os.fsencode(self._root) + b"\0" + context_id.encode()).hexdigest()[:24]

    async def begin(self, context_id: str, turn: TaskRun) -> None:
        """Raises `BusyError`."""
        while context := self._open.get(context_id):
            if context.closing:
                await context.closed.wait()
            elif not (earlier := context.caller.turn):
                break
            elif earlier.scope.cancel_called:
                await earlier.over.wait()
            else:
                raise BusyError(f"This context is busy with the task {earlier.task_id}. Answer or cancel that first.")
        if sum(bool(each.caller.turn) for each in self._open.values()) >= MAX_RUNNING_TASKS:
            raise BusyError(f"{MAX_RUNNING_TASKS} tasks are running, which is the limit. Cancel one, or wait.")
        if not context:
            context = self._open[context_id] = _Context()
            self._tasks.start_soon(self._keep, context_id, context)
        context.caller.attend(turn)
        context.wanted.set()

    async def _keep(self, context_id: str, context: _Context) -> None:
        """A session must be opened and closed by one task."""
        try:
            async with contextlib.AsyncExitStack() as stack:
                session = await self._session(stack, context_id, context.caller)
                while turn := context.caller.turn:
                    context.finish(await _run(session, turn))
                    # Past the limit, idle sessions would pile up, each with its processes.
                    with anyio.move_on_after(IDLE_SECONDS if len(self._open) <= MAX_RUNNING_TASKS else 0):
                        await context.wanted.wait()
                context.closing = True
        except ExplainedError as error:
            context.finish(Ended(None, str(error)))
        except Exception as error:
            log.exception("A task failed")
            context.finish(Ended(None, f"The server failed on an internal error ({type(error).__name__})."))
        finally:
            del self._open[context_id]
            context.closed.set()

    async def _session(self, stack: contextlib.AsyncExitStack, context_id: str, caller: Caller) -> Session:
        request, name = SessionRequest(self._root, caller, client="A2A"), self.conversation_id(context_id)
        try:
            return await stack.enter_async_context(self._host.open(replace(request, resume=name)))
        except NoSuchConversationError:
            return await stack.enter_async_context(self._host.open(replace(request, new_id=name)))


async def _run(session: Session, turn: TaskRun) -> Ended:
    with turn.scope:
        try:
            return Ended(await session.prompt(turn.pieces))
        except (EmptyPromptError, ModelError, ExplainedError) as error:
            return Ended(None, str(error))
    return Ended(Stop.CANCELLED)
