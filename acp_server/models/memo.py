"""Work on a history that is done once for each content, however many requests carry it."""

import operator
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from acp_server.models.wire import Content

Outcome = TypeVar("Outcome")


class ContentMemo(Generic[Outcome]):
    """Remembers the last history, and knows its contents by identity: a content is replaced, never altered."""

    def __init__(self, work: Callable[[Content], Outcome]) -> None:
        self._work = work
        self._contents: list[Content] = []
        self._outcomes: list[Outcome] = []

    def map(self, contents: Sequence[Content]) -> list[Outcome]:
        if len(contents) >= len(self._contents) and all(map(operator.is_, contents, self._contents)):
            outcomes = self._outcomes + [self._work(content) for content in contents[len(self._contents) :]]
        else:
            known = dict(zip(map(id, self._contents), self._outcomes, strict=True))
            outcomes = [known[id(content)] if id(content) in known else self._work(content) for content in contents]
        self._contents, self._outcomes = list(contents), outcomes
        return outcomes.copy()
