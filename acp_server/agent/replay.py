"""A conversation as the events that the user saw. Pure."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from acp_server.agent.events import (
    Asked,
    CallEnded,
    CallStarted,
    ContextUsed,
    Event,
    Notice,
    PlanChanged,
    Said,
    Thought,
)
from acp_server.base.display import Card, Terminal, Verbatim
from acp_server.conversations.conversation import Conversation
from acp_server.conversations.entries import CallFinished, Entry, Noted, Prompted, Replied, Unfinished
from acp_server.conversations.old_media import in_memory
from acp_server.conversations.plans import plan_in
from acp_server.models.available import AvailableModels


def replay(line: Sequence[Entry]) -> Iterator[Event]:
    for entry in line:
        yield from events_of(in_memory(entry))
    if steps := plan_in(line):
        yield PlanChanged(steps)


def events_of(entry: Entry) -> Iterator[Event]:
    match entry:
        case Prompted(shown, parts, again=False):
            yield Asked(shown, [part["inlineData"] for part in parts if "inlineData" in part])
        case Replied(parts):
            for part in parts:
                if text := part.get("text"):
                    yield Thought(text) if part.get("thought") else Said(text)
        case CallFinished(text=text, failed=failed, media=media, card=Card() as card):
            yield CallStarted(replace(card, blocks=()), {}, running=True)
            yield CallEnded(_without_terminals(card), failed, text, media=media)
        case Noted(text, is_answer, topic):
            yield Said(text) if is_answer else Notice(text, topic)
        case Unfinished():
            yield entry


def context_used(conversation: Conversation, available_models: AvailableModels) -> ContextUsed:
    """How full the window was after the last reply that says, and what has been spent."""
    reply = conversation.history.last_counted
    used = reply.usage.input + reply.usage.output if reply else 0
    window = available_models.window(reply.model if reply else available_models.chosen())
    return ContextUsed(used, window, conversation.spent, conversation.cached_share)


def _without_terminals(card: Card) -> Card:
    shown = (Verbatim(block.output) if isinstance(block, Terminal) else block for block in card.blocks)
    return replace(card, blocks=[block for block in shown if block != Verbatim("")])
