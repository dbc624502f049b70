"""What became of a prompt that the user asks to have tried again."""

from collections.abc import Sequence
from enum import Enum, auto

from acp_server.conversations.conversation import Conversation
from acp_server.conversations.entries import Link, Prompted, Replied, Retracted, Unfinished
from acp_server.models.wire import Part


class FirstTry(Enum):
    HELD = auto()  # the model has it, and the turn's steps so far
    RETRACTED = auto()  # the user sees it, but the API would not take it


def first_try(conversation: Conversation, shown: Sequence[str | Link], parts: Sequence[Part]) -> FirstTry | None:
    """None unless this is the last prompt of the log, and its turn did not finish."""
    fate, is_unfinished = FirstTry.HELD, None
    for _, entry in reversed(conversation.line()):
        match entry:
            case Unfinished() if is_unfinished is None:
                is_unfinished = True
            case Retracted():
                fate = FirstTry.RETRACTED
            case Replied():
                fate, is_unfinished = FirstTry.HELD, bool(is_unfinished)
            case Prompted() if entry.parts:
                has_media = all(part in entry.parts for part in parts if "inlineData" in part)
                was_killed = conversation.history.can_be_sent  # so that nothing says how it ended
                return (
                    fate if (is_unfinished or was_killed) and has_media and list(entry.shown) == list(shown) else None
                )
    return None
