"""The program as the agent's user: it hears events, and its callback gives approvals."""

import copy
import difflib
from collections.abc import Awaitable, Callable, Sequence

from acp_server.agent import events as internal
from acp_server.agent.user import NoAnswerError, Option
from acp_server.base.display import Block, Card, Diff, Terminal
from acp_server.models.wire import Json
from acp_server.sdk.events import Approval, Event, Notice, Text, Thought, ToolCall, ToolResult
from acp_server.sdk.functions import call

Approve = Callable[[Approval], bool | Awaitable[bool]]

_QUESTION = "question"  # the tool on the card of one of the agent's own questions


class Program:
    can_fill = False

    def __init__(self, approve: Approve | None) -> None:
        self._approve = approve
        self._calls: dict[str, ToolCall] = {}
        self._listener: Callable[[Event], None] | None = None
        self._held: list[Event] = []

    @property
    def present(self) -> bool:
        return self._approve is not None

    def listen(self, listener: Callable[[Event], None] | None) -> None:
        """What came while nobody listened is passed on first."""
        self._listener = listener
        held, self._held = self._held, []
        for event in held:
            self._pass_on(event)

    def emit(self, event: internal.Event) -> None:
        match event:
            case internal.Said(text):
                self._pass_on(Text(text))
            case internal.Thought(text):
                self._pass_on(Thought(text))
            case internal.Notice(text):
                self._pass_on(Notice(text))
            case internal.CallStarted(card, args) if card.tool != _QUESTION:
                self._calls[card.id] = ToolCall(card.id, card.tool, card.title, copy.deepcopy(args))
                self._pass_on(self._calls[card.id])
            case internal.CallEnded(card, failed, text) if self._calls.pop(card.id, None):
                self._pass_on(ToolResult(card.id, card.tool, internal.output_for_programs(card, text), failed))

    async def choose(self, card: Card, options: Sequence[Option]) -> Option | None:
        """A yes is for one call only. It never trusts a folder, or answers a question meant for a person."""
        by_id = {option.id: option for option in options}
        if not (self._approve and card.id in self._calls and {"allow", "reject"} <= by_id.keys()):
            self._pass_on(Notice(f"This needs a person, so it was left unanswered: {card.title}"))
            raise NoAnswerError("a program cannot answer this")
        approval = Approval(self._calls[card.id], "\n".join(map(_as_text, card.blocks)))
        try:
            answer = await call(self._approve, approval)
            if not isinstance(answer, bool):
                raise TypeError(f"it returned a {type(answer).__name__}, not True or False")
        except Exception as error:
            self._pass_on(Notice(f"The approval callback failed with {type(error).__name__}: {error}"))
            raise NoAnswerError("the approval callback failed") from error
        return by_id["allow" if answer else "reject"]

    async def fill(self, message: str, schema: Json) -> Json | None:
        raise NoAnswerError("a program cannot fill in a form")

    def _pass_on(self, event: Event) -> None:
        (self._listener or self._held.append)(event)


def _as_text(block: Block) -> str:
    match block:
        case Diff(path, old, new):
            lines = difflib.unified_diff((old or "").splitlines(), new.splitlines(), str(path), str(path), lineterm="")
            return "\n".join(lines)
        case Terminal(output=output):
            return output
    return block.text
