"""One task's turn, which outlives each request about it, and the `User` that a session sees in its place."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

import anyio

from acp_server.agent.events import Event, Notice, Stop
from acp_server.agent.prompt import Piece
from acp_server.agent.user import NoAnswerError, Option
from acp_server.base.display import Card
from acp_server.base.values import value_type
from acp_server.models.wire import Json

ANSWER_SECONDS = 3600


@dataclass
class Question:
    card: Card
    options: Sequence[Option]
    chosen: Option | None = None
    closed: anyio.Event = field(default_factory=anyio.Event)  # answered, or withdrawn


@value_type
class Ended:
    stop: Stop | None  # None if it failed
    error: str = ""


News = Event | Question | Ended


class TaskRun:
    def __init__(self, task_id: str, pieces: Sequence[Piece]) -> None:
        self.task_id, self.pieces = task_id, pieces
        self.scope = anyio.CancelScope()
        self.over = anyio.Event()
        self.asked: Question | None = None  # the one that the client has been shown
        self.news: deque[News] = deque()
        self._arrived = anyio.Event()

    def tell(self, news: News) -> None:
        self.news.append(news)
        self._arrived.set()

    def end(self, how: Ended) -> None:
        self.tell(how)
        self.over.set()

    async def wait_for_news(self) -> None:
        if not self.news:
            self._arrived = anyio.Event()
            await self._arrived.wait()


class Caller:
    """The client, as the user of one conversation."""

    present = True
    can_fill = False

    def __init__(self) -> None:
        self.turn: TaskRun | None = None
        self._held: list[Notice] = []

    def attend(self, turn: TaskRun) -> None:
        self.turn = turn
        while self._held:
            turn.tell(self._held.pop(0))

    def emit(self, event: Event) -> None:
        if self.turn:
            self.turn.tell(event)
        elif isinstance(event, Notice):
            self._held.append(event)

    async def choose(self, card: Card, options: Sequence[Option]) -> Option | None:
        if not (turn := self.turn):
            raise NoAnswerError("no task is running")
        question = Question(card, options)
        turn.tell(question)
        try:
            with anyio.move_on_after(ANSWER_SECONDS) as patience:
                await question.closed.wait()
        finally:
            question.closed.set()
        if patience.cancelled_caught:  # frees the session; a late answer resumes the task, as after a restart
            turn.scope.cancel()
        return question.chosen

    async def fill(self, message: str, schema: Json) -> Json | None:
        raise NoAnswerError("A2A has no forms")
