"""One append-only log, and what follows from it: the model's history, and whose the conversation is."""

import itertools
import uuid
from collections.abc import Callable, Iterable, Sequence

from acp_server.conversations.checkpoints import RewindStarted
from acp_server.conversations.compaction import Shortened, Summarised
from acp_server.conversations.entries import (
    CallFinished,
    Controlled,
    Entrusted,
    Entry,
    Prompted,
    Reminded,
    Replied,
    Retracted,
    Rewound,
    Spent,
    Titled,
)
from acp_server.conversations.history import History
from acp_server.conversations.old_media import in_memory
from acp_server.models.catalog import GOOGLE_PATHS
from acp_server.models.custody import GEMINI, UNKNOWN, Custody, Extent
from acp_server.models.wire import Content
from acp_server.workspace.seen import Seen

MAX_TITLE_LENGTH = 80


class Conversation:
    def __init__(self, conversation_id: str | None = None, entries: Iterable[Entry] = ()) -> None:
        self.id = str(uuid.uuid4()) if conversation_id is None else conversation_id
        self.entries = list(entries)
        self.listeners: list[Callable[[Entry], None]] = []  # told of each entry, once it is in the log
        self.controls = next((entry for entry in reversed(self.entries) if isinstance(entry, Controlled)), None)
        self.custody = custody_in(self.entries)
        self.title = ""
        self.seen = Seen()  # to read. Only entries change it
        self.spent: float | None = None  # US dollars, once the cost of any request is known
        self.input_tokens = self._cached_tokens = 0  # of all its steps
        for entry in self.entries:
            self._count(entry)
        self._refold()

    def append(self, entry: Entry) -> None:
        self.entries.append(entry)
        self._count(entry)
        match entry:
            case Rewound():
                self._refold()
            case Titled(title):
                self.title = title
            case Controlled():
                self.controls = entry
            case Entrusted(provider, extent):
                self.custody = self.custody.granting(provider, extent)
            case _:
                self._fold(entry)
        for listener in self.listeners:
            listener(entry)

    def place_of(self, entry: Entry) -> int:
        """The place of an entry that was just logged. It may not be the last, since a listener can log others."""
        return next(place for place in reversed(range(len(self.entries))) if self.entries[place] is entry)

    def entrust(self, provider: str, extent: Extent) -> None:
        self.append(Entrusted(provider, extent))

    @property
    def cached_share(self) -> float:
        return min(self._cached_tokens / self.input_tokens, 1) if self.input_tokens else 0

    def _count(self, entry: Entry) -> None:
        if isinstance(entry, Spent):
            self.spent = (self.spent or 0) + entry.dollars
        elif isinstance(entry, Replied):
            self.input_tokens += entry.usage.input
            self._cached_tokens += entry.usage.cached

    def _refold(self) -> None:
        line = [entry for _, entry in self.line()]
        self.title = chosen_title(self.entries) or title_in(line)
        self._history = History()
        self.seen.clear()
        for entry in line:
            self._fold(in_memory(entry))

    def _fold(self, entry: Entry) -> None:
        self._history.add(entry)
        match entry:
            case Prompted(seen=seen) | CallFinished(seen=seen) | Reminded(seen=seen):
                self.seen.show(seen)
            case Replied():
                self.seen.confirm()
            case Retracted():
                self.seen.withdraw()
            case Shortened() | Summarised():
                self.seen.lose_texts()
            case RewindStarted():  # the texts went back
                self.seen.clear()

    def line(self) -> list[tuple[int, Entry]]:
        """The entries that no rewind has set aside, each with its place in the log."""
        kept: list[tuple[int, Entry]] = []
        place = len(self.entries)
        while (place := place - 1) >= 0:
            if isinstance(entry := self.entries[place], Rewound):
                place = min(entry.to, place)
            else:
                kept.append((place, entry))
        return kept[::-1]

    @property
    def history(self) -> History:
        """To read. Only entries change it."""
        return self._history

    @property
    def contents(self) -> list[Content]:
        return self._history.contents.copy()


def as_title(text: str) -> str:
    """One short line, with nothing in it that a terminal would act on."""
    title = " ".join("".join(letter if letter.isprintable() else " " for letter in text.strip()[:1000]).split())
    return title if len(title) <= MAX_TITLE_LENGTH else title[: MAX_TITLE_LENGTH - 1] + "\N{HORIZONTAL ELLIPSIS}"


def title_in(entries: Sequence[Entry]) -> str:
    return next((entry.title for entry in reversed(entries) if isinstance(entry, Titled)), "")


def chosen_title(entries: Sequence[Entry]) -> str:
    return title_in([entry for entry in entries if isinstance(entry, Titled) and entry.is_chosen])


def custody_in(entries: Sequence[Entry], *, may_be_own: bool = True) -> Custody:
    """A rewind changes nothing here, since it can be undone.

    Without `may_be_own`, a `NAME/MODEL` in a log that names no provider is taken for a gateway's.
    """
    earlier = itertools.takewhile(lambda entry: not isinstance(entry, Entrusted), entries)
    custody = Custody(_implied_owner(earlier, may_be_own))
    for entry in entries:
        if isinstance(entry, Entrusted):
            custody = custody.granting(entry.provider, entry.extent)
    return custody


def as_entries(custody: Custody) -> list[Entry]:
    if custody.owner is None:
        return []
    return [Entrusted(custody.owner, Extent.OWNER), *(Entrusted(*share) for share in sorted(custody.shared))]


def _implied_owner(entries: Iterable[Entry], may_be_own: bool) -> str | None:
    """The owner of an older or imported log: the provider that last answered, or the user's own if chosen since."""
    owner, not_own = None, ""
    for entry in entries:
        match entry:
            case Controlled(model=model, own_model=True):
                owner, not_own = _named_in(model) or (owner if owner != GEMINI else None) or UNKNOWN, ""
            case Controlled(model=model):
                not_own = model
            case Replied(model=model):
                owner = (may_be_own and model != not_own and _named_in(model)) or GEMINI
    return owner


def _named_in(model: str) -> str:
    return model.partition("/")[0] if "/" in model and not model.startswith(GOOGLE_PATHS) else ""
