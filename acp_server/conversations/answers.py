"""What a turn came to, for front ends that report it whole. Pure."""

from collections.abc import Sequence

from acp_server.conversations.entries import Entry, Noted, Replied
from acp_server.models.wire import text_in


def last_answer(entries: Sequence[Entry]) -> str:
    """The words of the model's last reply, or a command's answer."""
    for entry in reversed(entries):
        match entry:
            case Replied(parts=parts):
                return text_in(parts)
            case Noted(text=text, is_answer=True):
                return text
    return ""
