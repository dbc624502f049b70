"""Each message starts a turn, or answers its question, and then relays the turn until it ends or asks again."""

import uuid
from collections.abc import Callable

import anyio
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.tasks import TaskUpdater
from a2a.types import Message, Part, Task, TaskState, TaskStatus

from acp_server.a2a.content import ContentError, call_parts, chosen_in, pieces_of, question_parts, sendable
from acp_server.a2a.contexts import BusyError, Contexts
from acp_server.a2a.turn import Ended, News, Question, TaskRun
from acp_server.agent.events import CallEnded, CallStarted, Notice, Said, Stop

#: The SDK copies the whole task for each event, so the model's chunks are joined for this long.
_BATCH_SECONDS = 0.05
_GO_ON = "The task above was interrupted, and a call that was waiting for approval did not run. Go on with it."
_ENDINGS = {
    Stop.END_TURN: (TaskState.TASK_STATE_COMPLETED, ""),
    Stop.MAX_TOKENS: (TaskState.TASK_STATE_COMPLETED, "The answer was cut short at the model's limit."),
    Stop.MAX_STEPS: (TaskState.TASK_STATE_FAILED, "The turn reached its limit of steps or of cost."),
    Stop.REFUSAL: (TaskState.TASK_STATE_REJECTED, "The model or a hook refused."),
    Stop.CANCELLED: (TaskState.TASK_STATE_CANCELED, ""),
}


class Executor(AgentExecutor):
    def __init__(self, contexts: Contexts, hide: Callable[[str], str]) -> None:
        self._contexts, self._hide = contexts, hide
        self._turns: dict[str, TaskRun] = {}  # by task

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        updater, message = _updater(context, event_queue), context.message or Message()
        turn = self._turns.get(updater.task_id)
        if not turn or turn.scope.cancel_called:
            turn = await self._begin(context, updater, message)
        elif (question := turn.asked) and not question.closed.is_set():
            question.chosen = chosen_in(message, question)
            if not question.chosen:
                await _ask(updater, question, self._hide)
                return
            question.closed.set()
        if turn:
            await updater.start_work()
            await _Relay(turn, updater, self._hide).run()
            if not turn.asked:
                self._turns.pop(updater.task_id, None)

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        updater = _updater(context, event_queue)
        await updater.cancel()
        if turn := self._turns.pop(updater.task_id, None):
            turn.scope.cancel()
            await turn.over.wait()

    async def _begin(self, context: RequestContext, updater: TaskUpdater, message: Message) -> TaskRun | None:
        if not context.current_task:
            task = Task(
                id=updater.task_id,
                context_id=updater.context_id,
                status=TaskStatus(state=TaskState.TASK_STATE_SUBMITTED),
                history=[message],
                metadata={"conversationId": self._contexts.conversation_id(updater.context_id)},
            )
            await updater.event_queue.enqueue_event(task)
        try:
            turn = TaskRun(updater.task_id, [*([_GO_ON] if context.current_task else []), *pieces_of(message)])
            await self._contexts.begin(updater.context_id, turn)
        except (BusyError, ContentError) as error:
            refuse = updater.requires_input if context.current_task else updater.reject
            await refuse(updater.new_agent_message([Part(text=str(error))]))
            return None
        self._turns[updater.task_id] = turn
        return turn


class _Relay:
    """What the model says between two calls is one artifact."""

    def __init__(self, turn: TaskRun, updater: TaskUpdater, hide: Callable[[str], str]) -> None:
        self._turn, self._updater, self._hide = turn, updater, hide
        self._said: list[str] = []
        self._artifact = ""

    async def run(self) -> None:
        turn = self._turn
        turn.asked = None
        while True:
            await turn.wait_for_news()
            while turn.news:
                news = turn.news.popleft()
                if isinstance(news, Said):
                    self._said.append(news.text)
                elif turn.scope.cancel_called or not await self._pass_on(news):
                    return
            await self._flush()
            await anyio.sleep(_BATCH_SECONDS)

    async def _pass_on(self, news: News) -> bool:
        """Whether there is more to relay for this request."""
        match news:
            case Notice(text):
                await self._status(TaskState.TASK_STATE_WORKING, [self._words(text)])
            case CallStarted(card):
                await self._status(TaskState.TASK_STATE_WORKING, call_parts(card, "started"))
            case CallEnded(card, failed):
                await self._status(TaskState.TASK_STATE_WORKING, call_parts(card, "failed" if failed else "completed"))
            case Question() if not news.closed.is_set():
                await self._flush(last=True)
                self._turn.asked = news
                await _ask(self._updater, news, self._hide)
                return False
            case Ended(stop, error):
                state, text = _ENDINGS[stop] if stop else (TaskState.TASK_STATE_FAILED, error)
                await self._status(state, [self._words(text)] if text else [])
                return False
        return True

    async def _status(self, state: TaskState, parts: list[Part]) -> None:
        await self._flush(last=True)
        await self._updater.update_status(state, self._updater.new_agent_message(parts) if parts else None)

    async def _flush(self, *, last: bool = False) -> None:
        if self._said or (last and self._artifact):
            append, part = bool(self._artifact), self._words("".join(self._said))
            self._said, self._artifact = [], self._artifact or str(uuid.uuid4())
            await self._updater.add_artifact([part], self._artifact, "answer", append=append, last_chunk=last)
        if last:
            self._artifact = ""

    def _words(self, text: str) -> Part:
        return Part(text=sendable(self._hide(text)))


def _updater(context: RequestContext, queue: EventQueue) -> TaskUpdater:
    return TaskUpdater(queue, context.task_id or "", context.context_id or "")


async def _ask(updater: TaskUpdater, question: Question, hide: Callable[[str], str]) -> None:
    parts = await anyio.to_thread.run_sync(question_parts, question, hide)  # a large file's diff takes time
    await updater.requires_input(updater.new_agent_message(parts))
