"""Events as lines: those that are final, which are printed once, and those that still change."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from acp_server.agent.events import (
    Asked,
    CallEnded,
    CallRunning,
    CallStarted,
    Event,
    Notice,
    PlanChanged,
    Said,
    Thought,
)
from acp_server.base.display import Block, Card
from acp_server.base.terminal_text import spelled_out
from acp_server.conversations.entries import Link, Unfinished
from acp_server.conversations.plans import Step
from acp_server.terminal.cards import INDENT, Blocks
from acp_server.terminal.markdown import ending, markdown, split_finished
from acp_server.terminal.painter import Painter, styled

OUTPUT_LINES = 10
DIFF_LINES = 80
# A symbol, the words for a screen reader, and a style.
_MARKS = {
    "own": ("> ", "You: ", "own"),
    "notice": ("• ", "Notice: ", "warning"),
    "error": ("✗ ", "Error: ", "bad"),
    "question": ("? ", "Question: ", "question"),
    "answer": ("  → ", "Answered: ", "faint"),
    "running": ("○ ", "Running: ", "accent"),
    "done": ("✓ ", "Done: ", "good"),
    "failed": ("✗ ", "Failed: ", "bad"),
    "plan": ("• ", "", "accent"),
    "pending": ("  ○ ", "To do: ", "faint"),
    "in_progress": ("  ● ", "In progress: ", "accent"),
    "completed": ("  ✓ ", "Completed: ", "good"),
    "cancelled": ("  ✗ ", "Cancelled: ", "faint"),
    "blocked": ("  ! ", "Blocked: ", "warning"),
}


class Transcript:
    def __init__(self, painter: Painter, name_of: Callable[[Path], str]) -> None:
        self.painter, self._blocks = painter, Blocks(painter, name_of)
        self.thought = ""  # the heading of the model's last
        self.shows_all_output = False
        self._final: list[str] = []
        self._wants_a_gap = self._follows_a_line = False
        self._answer = ""  # what has come since the last finished block
        self._notice: Notice | None = None  # which the next may yet replace
        self._running: dict[str, Card] = {}
        self._shown: dict[str, Sequence[Block]] = {}  # with a question, by card
        self._clipped: Card | None = None
        self._plan: Sequence[Step] = ()
        self._planners: set[str] = set()  # the cards that were open as the plan last changed

    def add(self, event: Event) -> None:
        match event:
            case Said(text):
                self._end_notice()
                self._answer += text
            case Thought(text):
                self.thought = next(reversed(re.findall(r"\*\*([^*\n]{1,80})\*\*", text)), self.thought)
            case Asked(shown):
                self.own("".join(f" @{word.name} " if isinstance(word, Link) else word for word in shown))
            case Notice() | Unfinished():
                self._note(event if isinstance(event, Notice) else Notice(event.message))
            case CallStarted(card, _, running):
                self.end_answer()
                self.thought = ""
                if running:
                    self._running[card.id] = card
            case CallRunning(card):
                self._running[card.id] = card
            case CallEnded(card, failed):
                self._end(card, failed=failed)
            case PlanChanged(steps) if list(steps) != list(self._plan):
                self._plan = steps
                lines = [line for step in steps for line in self.marked(step.status, step.text)]
                self.print(self.marked("plan", "Plan", "bold") + lines if lines else [])
                self._planners = set(self._running)

    def own(self, words: str) -> None:
        self.print(self.marked("own", words.strip("\n"), "bold"))

    def tell(self, mark: str, text: str) -> None:
        self.print(self.marked(mark, text, "bad" if mark == "error" else ""))

    def remark(self, text: str) -> None:
        self.print(self.painter.lines(styled(text, "faint")))

    def explain(self, text: str) -> None:
        self.print(self._prose(text))

    def ask(self, card: Card) -> list[str]:
        """Nothing of what is to be approved is left out."""
        self._running.pop(card.id, None)
        self._shown[card.id] = card.blocks
        blocks = self._blocks.lines(card.blocks, card.title, output=None, diff=None)
        self.print(lines := self.marked("question", spelled_out(card.title), "bold") + blocks)
        return lines

    def show_clipped(self) -> None:
        if card := self._clipped:
            blocks = self._blocks.lines(card.blocks, card.title, output=None, diff=None)
            self.print(self.painter.lines(styled(spelled_out(card.title), "bold")) + blocks)

    def marked(self, mark: str, text: str, style: str = "") -> list[str]:
        symbol, words, mark_style = _MARKS[mark]
        if self.painter.look.is_plain:
            return self.painter.lines(styled(words + text))
        return self.painter.lines(styled(text, style), styled(symbol, mark_style))

    def print(self, lines: Sequence[str], *, joins: bool = False) -> None:
        """After a blank line, unless it `joins` what came before."""
        self._end_notice()
        self.end_answer()
        if lines:
            self._final += [*([""] if self._wants_a_gap and not joins else []), *lines]
            self._wants_a_gap, self._follows_a_line = True, False

    def end_answer(self) -> None:
        answer, self._answer = self._answer, ""
        if answer.strip():
            self.print(self._prose(answer))

    def end_turn(self) -> None:
        self._end_notice()
        self.end_answer()
        self.thought = ""
        self._running.clear()

    def take_final(self) -> list[str]:
        self._answer, rest = split_finished(self._answer)
        self.end_answer()
        self._answer, final, self._final = rest, self._final, []
        return final

    def changing(self, most: int) -> list[str]:
        """The end of the answer so far, and the calls that are running."""
        if self.painter.look.is_plain:
            return []
        lines = self._prose(ending(self._answer, most)) if self._answer.strip() else []
        lines += self.marked("notice", self._notice.text) if self._notice else []
        for card in self._running.values():
            blocks = self._blocks.lines(self._unshown(card), card.title, output=most, diff=most)
            lines += self.marked("running", spelled_out(card.title)) + blocks[-min(OUTPUT_LINES, max(most - 2, 1)) :]
        return lines[-most:]

    def _note(self, notice: Notice) -> None:
        self.end_answer()
        if self._notice and self._notice.topic != notice.topic:
            self._end_notice()
        self._notice = notice
        if not notice.topic or self.painter.look.is_plain:
            self._end_notice()

    def _end_notice(self) -> None:
        notice, self._notice = self._notice, None
        if notice:
            self.tell("notice", notice.text)

    def _prose(self, text: str) -> list[str]:
        lines = self.painter.lines(
            markdown(text, self.painter.look), indent=0 if self.painter.look.is_plain else INDENT
        )
        return "\n".join(lines).strip("\n").split("\n")

    def _unshown(self, card: Card) -> list[Block]:
        return [block for block in card.blocks if block not in self._shown.get(card.id, ())]

    def _end(self, card: Card, *, failed: bool) -> None:
        self._running.pop(card.id, None)
        blocks = [] if card.kind.only_looks and not failed else self._unshown(card)
        was_asked = self._shown.pop(card.id, None) is not None
        if not blocks and (card.tool == "question" if was_asked else card.id in self._planners and not failed):
            return  # the answer, or the plan, says it all
        self.end_answer()
        output = None if self.shows_all_output else OUTPUT_LINES
        lines = self._blocks.lines(blocks, card.title, output=output, diff=DIFF_LINES)
        if self._blocks.was_clipped:
            self._clipped = card
        title = self.marked("failed" if failed else "done", spelled_out(card.title))
        title = title[:1] if was_asked else title  # the question has all of it
        self.print(title + lines, joins=was_asked or (self._follows_a_line and not lines))
        self._follows_a_line = not lines
