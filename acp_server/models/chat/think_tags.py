"""Splits off reasoning that a server has left in a reply's text, in tags that a chunk may cut. Pure."""

import re
from enum import Enum, auto

from acp_server.models.chat.markup import is_quoted
from acp_server.models.wire import Part

_OPEN, _CLOSE = "<think>", "</think>"
_LOOKAHEAD = 2


class _Place(Enum):
    START = auto()
    THOUGHT = auto()
    UNSURE = auto()  # taken for the answer, unless a lone closing tag follows
    ANSWER = auto()


class ThinkTags:
    """Some templates write the opening tag themselves, so that a reply only closes it.

    Holding every answer back for that would end streaming. So such reasoning passes as the answer until its tag comes,
    unless `opens_thinking` says to expect it.
    """

    def __init__(self, *, opens_thinking: bool = False) -> None:
        self._expects_thought = opens_thinking
        self._place = _Place.START
        self._held = self._passed = ""
        self._is_opened = self._came_apart = False
        self.closed_alone = False
        self.was_mistaken = False  # what has passed as the answer so far was reasoning

    @property
    def tagged(self) -> str:
        """The reasoning that stood between both tags."""
        return self._passed if self._is_opened else ""

    def reasoning_came_apart(self) -> None:
        """The server has a field for reasoning, so the text is the answer, but for a tag left at its start."""
        self._came_apart, self._expects_thought = True, False

    def add(self, text: str, *, is_last: bool = False) -> list[Part]:
        self._held += text
        if self._place is _Place.START and not self._begin(is_last):
            return []
        if self._place is _Place.THOUGHT:
            return self._think(is_last)
        if self._place is _Place.UNSURE:
            return self._answer_warily(is_last)
        return _parts(self._take(len(self._held)))

    def end(self, *, is_whole: bool) -> list[Part]:
        parts = self.add("", is_last=True)
        if self._place is _Place.THOUGHT and not self._is_opened and is_whole:
            return _parts(self._passed)  # the tag never came, so this was the answer
        return parts

    def _begin(self, is_last: bool) -> bool:
        start = self._held.lstrip()
        if start.startswith(_OPEN):
            self._place, self._held, self._is_opened = _Place.THOUGHT, start.removeprefix(_OPEN), True
        elif start.startswith(_CLOSE):
            self._place, self._held = _Place.ANSWER, start.removeprefix(_CLOSE)
        elif is_last or not (_OPEN.startswith(start) or _CLOSE.startswith(start)):
            self._place = (
                _Place.ANSWER if self._came_apart else _Place.THOUGHT if self._expects_thought else _Place.UNSURE
            )
        return self._place is not _Place.START

    def _think(self, is_last: bool) -> list[Part]:
        if (end := self._held.find(_CLOSE)) < 0:
            return _parts(self._pass(is_last), thought=True)
        return self._close(end)

    def _answer_warily(self, is_last: bool) -> list[Part]:
        for tag in re.finditer(_CLOSE, self._held):
            before, after = self._passed + self._held[: tag.start()], self._held[tag.end() :]
            if _OPEN in before or is_quoted(before):
                continue
            follows_a_word = re.fullmatch(r"\w ", before[-2:])
            if follows_a_word and len(after) < _LOOKAHEAD and not is_last:
                return []
            if not (follows_a_word and re.match(r" [a-z]|[.,;:)]", after)):  # or else a sentence names the tag
                self.was_mistaken = bool(self._passed)
                return self._close(tag.start())
        return _parts(self._pass(is_last))

    def _close(self, end: int) -> list[Part]:
        thought, answer = self._held[:end], self._held[end + len(_CLOSE) :]
        self._place, self._held, self.closed_alone = _Place.ANSWER, "", not self._is_opened
        self._passed += thought
        return [*_parts(thought, thought=True), *_parts(answer)]

    def _pass(self, is_last: bool) -> str:
        """All that is held, but for an end that may begin the closing tag."""
        start = self._held.rfind("<")
        may_close = start >= 0 and _CLOSE.startswith(self._held[start:]) and not is_last
        text = self._take(start if may_close else len(self._held))
        self._passed += text
        return text

    def _take(self, length: int) -> str:
        text, self._held = self._held[:length], self._held[length:]
        return text


def _parts(text: str, *, thought: bool = False) -> list[Part]:
    part: Part = {"text": text, "thought": True} if thought else {"text": text}
    return [part] if text else []
