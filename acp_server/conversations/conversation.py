"""One append-only log, and the model's history that follows from it."""

import uuid

from acp_server.conversations.entries import Entry, Rewound
from acp_server.conversations.history import History
from acp_server.models.wire import Content


class Conversation:
    def __init__(self) -> None:
        self.id = str(uuid.uuid4())
        self.entries: list[Entry] = []
        self._history = History()

    def append(self, entry: Entry) -> None:
        self.entries.append(entry)
        if isinstance(entry, Rewound):
            self._history = History()
            for _, kept in self.line():
                self._history.add(kept)
        else:
            self._history.add(entry)

    def line(self) -> list[tuple[int, Entry]]:
        """The entries that no rewind has set aside, each with its place in the log."""
        kept, place = [], len(self.entries)
        while (place := place - 1) >= 0:
            if isinstance(entry := self.entries[place], Rewound):
                place = min(entry.to, place)
            else:
                kept.append((place, entry))
        return kept[::-1]

    @property
    def contents(self) -> list[Content]:
        return self._history.contents.copy()
