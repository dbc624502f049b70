"""The port that a front end implements."""

import secrets
from collections.abc import Sequence
from dataclasses import field, replace
from typing import Protocol, runtime_checkable

from acp_server.agent.events import CallEnded, CallStarted, Event
from acp_server.base.display import Block, Card, Kind
from acp_server.base.values import value_type
from acp_server.models.wire import Json


@value_type
class Option:
    id: str
    label: str
    allows: bool = True
    lasting: bool = False
    new_text: str | None = field(default=None, compare=False)  # in an answer: the proposed file, as the user altered it


class NoAnswerError(Exception):
    """The question could not be put, or the answer made no sense. Never a yes."""


class User(Protocol):
    @property
    def present(self) -> bool:
        """Whether there is anybody to ask."""
        ...

    @property
    def can_fill(self) -> bool:
        """Whether the front end can show a form."""
        ...

    def emit(self, event: Event) -> None:
        """Never waits, so a cancelled task can call it."""
        ...

    async def choose(self, card: Card, options: Sequence[Option]) -> Option | None:
        """Ask about a card that has been announced. None if the user cancelled the turn. Raises `NoAnswerError`."""
        ...

    async def fill(self, message: str, schema: Json) -> Json | None:
        """The values for a flat object schema. None if the user would not give them. Raises `NoAnswerError`."""
        ...


@runtime_checkable
class TerminalClipboard(Protocol):
    """A `User` whose terminal can be asked to copy, even from the far end of SSH. It does not say whether it did."""

    def copy(self, text: str) -> None: ...


@runtime_checkable
class EditorClipboard(Protocol):
    """A `User` whose editor may lend its own clipboard, which is on the user's machine wherever the agent runs."""

    async def write_clipboard(self, text: str) -> bool:
        """False if the editor does not offer that, or failed."""
        ...


class Nobody:
    """The user of an unattended run. A subclass adds `emit`."""

    present = can_fill = False

    async def choose(self, card: Card, options: Sequence[Option]) -> Option | None:
        raise NoAnswerError("there is nobody to ask")

    async def fill(self, message: str, schema: Json) -> Json | None:
        raise NoAnswerError("there is nobody to ask")


def new_card_id(tool: str) -> str:
    """Ours, since a model may give its calls no id, or the same one twice."""
    return f"{tool[:64]}-{secrets.token_hex(6)}"


async def ask(
    user: User, title: str, blocks: Sequence[Block], options: Sequence[Option], *, keeps_blocks: bool = True
) -> Option | None:
    """Put a question of our own, on a card of its own, whose title keeps the answer. None if there was no answer.

    Without `keeps_blocks`, they leave the card as the question ends, for a caller that then shows them itself.
    """
    if not user.present:
        return None
    card = Card(new_card_id("question"), "question", Kind.OTHER, title, blocks=blocks)
    user.emit(CallStarted(card, {}, running=False))
    chosen = None
    try:
        chosen = await user.choose(card, options)
    except NoAnswerError:
        pass
    finally:
        if chosen:
            card = replace(card, title=f"{title}{'' if title.endswith('?') else ':'} {chosen.label}")
        if not keeps_blocks:
            card = replace(card, blocks=())
        user.emit(CallEnded(card, failed=not (chosen and chosen.allows)))
    return chosen
