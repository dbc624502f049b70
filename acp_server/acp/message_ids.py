"""The ids of a thread's messages, which are the same live as in a replay.

A prompt's id, and a notice's, is its place in the log. A reply is shown before it is logged, so its thoughts and words
are numbered from the last message that was logged before them.
"""

import secrets

from acp_server.conversations.entries import Entry, Noted, Prompted, Replied, Unfinished


def unlogged_id() -> str:
    """For a message that no replay will show."""
    return f"live-{secrets.token_hex(6)}"


class MessageIds:
    def __init__(self) -> None:
        self._last_logged, self._count = "start", 0
        self._streaming = ""  # the kind of message that a chunk would add to
        self._unshown_notices: dict[str, str] = {}  # one from between turns waits for the next

    def logged(self, place: int, entry: Entry) -> None:
        if isinstance(entry, Prompted | Replied | Noted | Unfinished):
            self._last_logged, self._count, self._streaming = str(place), 0, ""
        if isinstance(entry, Noted) and not entry.is_answer:
            self._unshown_notices[entry.text] = str(place)

    def end_message(self) -> None:
        self._streaming = ""

    def for_last_logged(self) -> str:
        return self._last_logged

    def for_notice(self, text: str) -> str:
        self.end_message()
        return self._unshown_notices.pop(text, None) or unlogged_id()

    def for_chunk(self, kind: str) -> str:
        if kind != self._streaming:
            self._streaming, self._count = kind, self._count + 1
        return f"{self._last_logged}.{self._count}"
