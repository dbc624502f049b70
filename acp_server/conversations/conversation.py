"""One append-only log, and the model's history that follows from it."""

import uuid

from acp_server.conversations.entries import Entry
from acp_server.conversations.history import History
from acp_server.models.wire import Content


class Conversation:
    def __init__(self) -> None:
        self.id = str(uuid.uuid4())
        self.entries: list[Entry] = []
        self._history = History()

    def append(self, entry: Entry) -> None:
        self.entries.append(entry)
        self._history.add(entry)

    @property
    def contents(self) -> list[Content]:
        return self._history.contents.copy()
