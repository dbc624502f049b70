"""A subagent's `User`. Its steps are lines on the `invoke_agent` card.

A call that changes something, or asks, gets a card of its own too, under the agent's name, for its diff or terminal.
"""

import contextlib
import dataclasses
import math
from collections.abc import Iterator, Sequence

import anyio

from acp_server.agent.events import CallEnded, CallRunning, CallStarted, Event, Notice
from acp_server.agent.tool import Show
from acp_server.agent.user import Option, User
from acp_server.base.display import Block, Card, Kind, Markdown
from acp_server.base.markdown import code
from acp_server.conversations.conversation import as_title
from acp_server.models.wire import Json

STEPS_SHOWN = 12
_OWN_CARD = (Kind.EDIT, Kind.MOVE, Kind.DELETE, Kind.EXECUTE)


class Progress:
    def __init__(self, name: str, user: User, show: Show) -> None:
        self._name, self._user, self._show = name, user, show
        self._steps: dict[str, str] = {}  # lines by card, in the order begun
        self._passed_on: set[str] = set()
        self._limit = anyio.CancelScope()
        self._dialogs = 0
        self._seconds_left = math.inf
        self.last_notice = ""
        self.latest_step = ""

    @property
    def present(self) -> bool:
        return self._user.present

    @property
    def can_fill(self) -> bool:
        return self._user.can_fill

    def blocks(self) -> list[Block]:
        lines = list(self._steps.values())
        if (earlier := len(lines) - STEPS_SHOWN) > 1:
            lines[:earlier] = [f"{earlier} earlier steps"]
        return [Markdown("\n".join(f"- {line}" for line in lines))] if lines else []

    def step(self, key: str, title: str, state: str = "") -> None:
        """Add a line, or replace the one with this key."""
        if key not in self._steps:
            self.latest_step = title
        self._steps[key] = f"{code(as_title(title))} {state}".strip()
        self._show(self.blocks())

    def emit(self, event: Event) -> None:
        """Its words and thoughts, its title and its use of context are not the conversation's, and are dropped."""
        match event:
            case Notice(text):
                self.last_notice = text
                self._user.emit(Notice(f"`{self._name}`: {text}"))
            case CallStarted(card, _, running):
                self.step(card.id, card.title, "\N{HORIZONTAL ELLIPSIS}")
                if not running or card.kind in _OWN_CARD:
                    self._passed_on.add(card.id)
            case CallEnded(card, failed):
                self.step(card.id, card.title, "failed" if failed else "")
        if isinstance(event, CallStarted | CallRunning | CallEnded) and event.card.id in self._passed_on:
            self._user.emit(dataclasses.replace(event, card=self._named(event.card)))

    async def choose(self, card: Card, options: Sequence[Option]) -> Option | None:
        if card.id not in self._passed_on:
            self.emit(CallStarted(card, {}, running=False))
        with self._clock_stopped():
            return await self._user.choose(self._named(card), options)

    async def fill(self, message: str, schema: Json) -> Json | None:
        with self._clock_stopped():
            return await self._user.fill(f"{self._name}: {message}", schema)

    def time_limit(self, seconds: float) -> anyio.CancelScope:
        """A scope that ends after this long, not counting the time that the user takes to answer."""
        self._limit = anyio.move_on_after(seconds)
        return self._limit

    @contextlib.contextmanager
    def _clock_stopped(self) -> Iterator[None]:
        if not self._dialogs:
            self._seconds_left, self._limit.deadline = self._limit.deadline - anyio.current_time(), math.inf
        self._dialogs += 1
        try:
            yield
        finally:
            self._dialogs -= 1
            if not self._dialogs:
                self._limit.deadline = anyio.current_time() + self._seconds_left

    def _named(self, card: Card) -> Card:
        return dataclasses.replace(card, title=f"{self._name}: {card.title}")
