"""Questions, put one at a time. No key answers one unless it was pressed after a pause with the question in sight."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import anyio

from acp_server.base.display import Card, Diff
from acp_server.terminal.painter import styled
from acp_server.terminal.transcript import Transcript
from acp_server.workspace.encoding import with_original_bytes

QUIET_SECONDS = 0.4
_ALTERABLE = ("write_file", "replace", "apply_patch")


@dataclass
class Subject:
    """The card that a question is about."""

    card: Card
    lines: Sequence[str]  # as it was last printed
    new_text: str | None = None  # the proposed file, if the user has altered it

    @property
    def proposal(self) -> Diff | None:
        """The change that the user may alter."""
        diffs = [block for block in self.card.blocks if isinstance(block, Diff)]
        return diffs[0] if len(diffs) == 1 and self.card.tool in _ALTERABLE else None

    def alter(self, text: str, transcript: Transcript) -> None:
        blocks = [
            replace(it, new=with_original_bytes(text, it.new)) if isinstance(it, Diff) else it
            for it in self.card.blocks
        ]
        self.card, self.new_text = replace(self.card, blocks=blocks), text
        self.lines = transcript.ask(replace(self.card, title=f"{self.card.title}, as you altered it"))


@dataclass
class Question:
    choices: Sequence[str] = ()  # with none, it takes words
    is_secret: bool = False
    subject: Subject | None = None
    listens: bool = False
    picked: int | None = None  # with the arrows. Never a default, so that Enter alone answers nothing
    answer: int | str | None = None
    settled: anyio.Event = field(default_factory=anyio.Event)
    _pause: asyncio.TimerHandle | None = None

    def note_shown(self, then: Callable[[], None]) -> None:
        """A timer and not the clock, since the loop reads keys first: those that came while it was busy are early."""

        def listen() -> None:
            self.listens = True
            then()

        self._pause = self._pause or asyncio.get_running_loop().call_later(QUIET_SECONDS, listen)

    def note_key(self) -> None:
        """Typing that began before the question goes on belonging to the message."""
        if not self.listens:
            self.start_over()

    def start_over(self) -> None:
        if self._pause:
            self._pause.cancel()
        self.listens, self.picked, self._pause = False, None, None

    def numbered(self, text: str) -> int | None:
        return {str(at + 1): at for at in range(len(self.choices))}.get(text.strip())

    def move(self, step: int) -> None:
        start = self.picked if self.picked is not None else -1 if step > 0 else 0
        self.picked = (start + step) % len(self.choices)

    def settle(self, answer: int | str | None) -> None:
        self.answer = answer
        self.settled.set()


class Questions:
    def __init__(self, transcript: Transcript, changed: Callable[[], None]) -> None:
        self.transcript, self._changed = transcript, changed
        self.one_at_a_time = anyio.Lock()
        self._latest: Question | None = None

    @property
    def open(self) -> Question | None:
        return self._latest if self._latest and not self._latest.settled.is_set() else None

    async def pick(self, choices: Sequence[str], subject: Subject | None = None) -> int | None:
        """None if the user pressed Esc."""
        if self.transcript.painter.look.is_plain:
            self.list(choices)
            self.transcript.print(["Type a number, then Enter."], joins=True)
        answer = await self._put(Question(choices, subject=subject))
        if not isinstance(answer, int):
            return None
        self._echo(choices[answer])
        return answer

    async def words(self, *, is_secret: bool = False) -> str | None:
        """None if the user pressed Esc."""
        answer = await self._put(Question(is_secret=is_secret))
        if not isinstance(answer, str):
            return None
        self._echo("(left blank)" if not answer else "(hidden)" if is_secret else answer)
        return answer

    def list(self, choices: Sequence[str]) -> None:
        for number, choice in enumerate(choices, 1):
            self.transcript.print(self.transcript.painter.lines(styled(choice), styled(f"  {number}. ")), joins=True)

    async def _put(self, question: Question) -> int | str | None:
        self._latest = question
        self._changed()
        try:
            await question.settled.wait()
        finally:
            question.settled.set()
            self._changed()
        return question.answer

    def _echo(self, answer: str) -> None:
        self.transcript.print(self.transcript.marked("answer", answer, "faint"), joins=True)
