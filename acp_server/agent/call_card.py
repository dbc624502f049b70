"""The card of one tool call. It is announced once, before anything refers to it, and ends once.

Its title is read again at each change, since an editor that folds cards away shows nothing else of a call's progress.
"""

import dataclasses
from collections.abc import Callable, Sequence

from acp_server.agent.agent import Agent
from acp_server.agent.events import CallEnded, CallRunning, CallStarted
from acp_server.agent.observations import CallAnswered, CallBegan
from acp_server.agent.plugin import Call
from acp_server.agent.tool import Invocation, Result, Tool
from acp_server.agent.user import Option, new_card_id
from acp_server.base.display import Block, Card, Kind, Markdown
from acp_server.base.markdown import inert
from acp_server.conversations.excerpts import abridged
from acp_server.models.wire import Json


class CallCard:
    def __init__(self, agent: Agent, name: str, tool: Tool | None, args: Json, *, quiet: bool) -> None:
        self._user, self._report, self._args, self._quiet = agent.user, agent.report, args, quiet
        self._mcp_server = tool.mcp_server if tool else None
        name = tool.name if tool else name[:100]
        self._card = Card(new_card_id(name), name, tool.kind if tool else Kind.OTHER, name)
        self._workspace = agent.view.workspace
        self._invocation: Invocation | None = None
        self._announced = self._ended = False
        self.started = False

    @property
    def shown(self) -> Card:
        return self._card

    def describe(self, call: Call, blocks: Sequence[Block] = ()) -> None:
        self._args, self._invocation, self._workspace = call.args, call.invocation, call.view.workspace
        title, locations = call.invocation.title, call.invocation.locations
        self._card = dataclasses.replace(self._card, title=title, locations=locations, blocks=blocks)

    def announce(self, *, running: bool = True) -> None:
        if not self._announced and not self._quiet:
            self._announced = True
            started = CallStarted(self._for_the_user(self._card), self._args, running)
            self._report(CallBegan(started, self._mcp_server))
            self._user.emit(started)

    async def choose(self, reason: str, options: Sequence[Option]) -> Option | None:
        if reason:
            self._card = dataclasses.replace(self._card, blocks=[Markdown(inert(reason)), *self._card.blocks])
        self._quiet = False
        self.announce(running=False)
        chosen = await self._user.choose(self._for_the_user(self._card), options)
        self._report(CallAnswered(self._card.id, chosen))
        return chosen

    def start(self) -> None:
        self.started = True
        self.show(self._card.blocks)
        self.announce()

    def show(self, blocks: Sequence[Block]) -> None:
        self._card = self._with(blocks)
        if self._announced and not self._ended:
            self._user.emit(CallRunning(self._for_the_user(self._card)))

    def end(self, result: Result, record: Callable[[Card | None], None]) -> None:
        """`record` comes first, so that whatever the user sees as finished is in the log."""
        self._ended = True
        card = self._with(result.blocks or self._card.blocks)
        shown = self._for_the_user(card)
        record(abridged(shown) if self._announced else None)
        if self._announced:
            ended = CallEnded(card, result.failed, result.text, result.output is not None, result.media)
            self._report(ended)
            self._user.emit(dataclasses.replace(ended, card=shown))

    def _for_the_user(self, card: Card) -> Card:
        if self._mcp_server or not self._workspace.draft:
            return card
        from acp_server.agent.draft_cards import as_drafted

        return as_drafted(card, self._workspace)

    def _with(self, blocks: Sequence[Block]) -> Card:
        title = self._invocation.title if self._invocation else self._card.title
        return dataclasses.replace(self._card, title=title, blocks=blocks)
