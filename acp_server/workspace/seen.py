"""What a model has been shown of each file. It follows from the conversation's log, and from nothing else. Pure."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path

from acp_server.base.values import value_type

MAX_SHOWN_TEXTS = 200  # of one file, since the model last saw all of it
MAX_KEPT_EDITS = 16  # of one file, to tell when the user rejects or rewrites them
MAX_KEPT_CHARACTERS = 100_000_000


@value_type
class ShownText:
    """A part of a prompt or a result showed the model something of a file. Texts are named by their `digest`."""

    path: Path  # with no symbolic links in it
    text: str | None  # None: the file has gone
    lines: Sequence[tuple[int, int]] | None = None  # ranges of lines, counted from 0. None is all of them
    saved: int | None = None  # when the file on disk had last changed, in nanoseconds, if there was one
    own: bool = False  # the model wrote this text, so it knows it before it has had the result
    replaced: str | None = None  # the text that its edit changed
    found: str | None = None  # what the file then held, if that was some other text
    heard: str | None = None  # only in a change notice: `text` less unfinished typing, which `lines` refer to


class Seen:
    def __init__(self) -> None:
        self._known: dict[Path, list[ShownText]] = {}  # the file seen last comes last
        self._on_the_way: list[ShownText] = []
        self._trails: dict[Path, list[ShownText]] = {}
        self.edits: dict[Path, list[ShownText]] = {}  # the model's latest of each file. To read

    def show(self, shown_texts: Iterable[ShownText]) -> None:
        """Record what was shown. It counts once the model has replied: a write sent along with its read is blind."""
        for shown_text in shown_texts:
            self._on_the_way.append(shown_text)
            if shown_text.own:
                self._learn(shown_text)
            if shown_text.text is None:
                self.edits.pop(shown_text.path, None)
            elif shown_text.own and shown_text.replaced:
                self.edits[shown_text.path] = [*self.edits.get(shown_text.path, [])[1 - MAX_KEPT_EDITS :], shown_text]

    def confirm(self) -> None:
        """Record that the model has replied to all that was shown."""
        for shown_text in self._on_the_way:
            if shown_text.own and shown_text.path in self._known:  # it is learnt again, in its place among the rest
                self._known[shown_text.path] = [
                    known for known in self._known[shown_text.path] if known is not shown_text
                ]
        for shown_text in self._on_the_way:
            self._learn(shown_text)
            _extend(self._trails, shown_text)
        self._on_the_way = []

    def withdraw(self) -> None:
        """Forget what was shown since the last reply, since it will not be sent."""
        self._on_the_way = [shown_text for shown_text in self._on_the_way if shown_text.own]

    def clear(self) -> None:
        self._known, self._on_the_way, self._trails, self.edits = {}, [], {}, {}

    def lose_texts(self) -> None:
        """The history was shortened. The model has to read files again, but still hears of each change, once."""
        self._trails, self._known, self._on_the_way = self.trails(), {}, []

    def trails(self) -> dict[Path, list[ShownText]]:
        """All that each file has shown since its last whole read or change notice. The file seen last comes last."""
        trails = self._trails.copy()
        for shown_text in self._on_the_way:
            _extend(trails, shown_text)
        return trails

    def last_notice(self, path: Path) -> ShownText | None:
        """The change notice that the model had when it made its latest calls, unless it has read the file since."""
        return next((each for each in self._trails.get(path, ())[:1] if each.heard), None)

    def of(self, path: Path) -> Sequence[ShownText]:
        """What the model knew when it made its latest calls, and what it has written since. Oldest first."""
        return self._known.get(path, ())

    def _learn(self, shown_text: ShownText) -> None:
        if shown_text.heard:  # a diff is no read, so a whole text is still merged with what it shows
            return
        earlier = self._known.pop(shown_text.path, [])
        if shown_text.text is not None:
            self._known[shown_text.path] = (
                [*earlier[1 - MAX_SHOWN_TEXTS :], shown_text] if shown_text.lines is not None else [shown_text]
            )


def _extend(trails: dict[Path, list[ShownText]], shown_text: ShownText) -> None:
    earlier = trails.pop(shown_text.path, [])
    if shown_text.text is not None:
        is_all = shown_text.heard or (shown_text.lines is None and not shown_text.own)
        trails[shown_text.path] = [shown_text] if is_all else [*earlier[1 - MAX_SHOWN_TEXTS :], shown_text]


class Texts:
    """The texts that `ShownText`s name. One that is no longer here counts as unread, unless the file still holds it."""

    def __init__(self) -> None:
        self._by_digest: dict[str, str] = {}
        self._size = 0

    def get(self, name: str | None) -> str | None:
        return self._by_digest.get(name or "")

    def keep(self, name: str, text: str) -> None:
        self._size += len(text) - len(self._by_digest.pop(name, ""))
        self._by_digest[name] = text
        while self._size > MAX_KEPT_CHARACTERS and len(self._by_digest) > 1:
            self._size -= len(self._by_digest.pop(next(iter(self._by_digest))))


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:20]


def ranges(lines: Iterable[int]) -> list[tuple[int, int]]:
    """Ascending numbers as half-open ranges."""
    found: list[tuple[int, int]] = []
    for line in lines:
        if found and found[-1][1] == line:
            found[-1] = (found[-1][0], line + 1)
        else:
            found.append((line, line + 1))
    return found
