"""One prompt, with nobody to ask: the answer goes to stdout, and the rest to stderr."""

import sys
from collections.abc import Sequence
from pathlib import Path

from acp_server.agent.events import CallEnded, CallStarted, Event, Notice, Said, Stop
from acp_server.agent.host import Host, Opening
from acp_server.agent.session import EmptyPromptError
from acp_server.agent.user import NoAnswerError, Option
from acp_server.conversations.display import Card
from acp_server.models.errors import ModelError
from acp_server.models.wire import Json

BAD_INPUT = 42


class Console:
    present = False
    can_fill = False

    def __init__(self) -> None:
        self._line_open = False

    def emit(self, event: Event) -> None:
        match event:
            case Said(text):
                print(text, end="", flush=True)
                self._line_open = not text.endswith("\n")
            case CallStarted():
                self.end_line()
            case Notice(text):
                self.warn(text)
            case CallEnded(card, failed=True, text=text):
                reason = text.partition("\n")[0]
                self.warn(f"{card.title}: {reason}")

    async def choose(self, card: Card, options: Sequence[Option]) -> Option | None:
        raise NoAnswerError("there is nobody to ask")

    async def fill(self, message: str, schema: Json) -> Json | None:
        raise NoAnswerError("there is nobody to ask")

    def warn(self, text: str) -> None:
        self.end_line()
        print(text, file=sys.stderr)

    def end_line(self) -> None:
        if self._line_open:
            print(flush=True)
            self._line_open = False


async def run_prompt(host: Host, root: Path, prompt: str) -> int:
    """The exit code."""
    console = Console()
    async with host.open(Opening(root, console)) as session:
        try:
            stop = await session.prompt([prompt])
        except (EmptyPromptError, ModelError) as error:
            console.warn(str(error))
            return BAD_INPUT if isinstance(error, EmptyPromptError) else 1
    console.end_line()
    return 0 if stop in (Stop.END_TURN, Stop.MAX_TOKENS) else 1
