"""The user of a headless run: nobody. The answer goes to the printer, and whatever is for a person to stderr."""

from acp_server.agent.events import CallEnded, CallStarted, Event, Notice, Said, Stop
from acp_server.agent.session import Session
from acp_server.agent.unknown_commands import unknown_command
from acp_server.agent.user import Nobody
from acp_server.base.display import Markdown
from acp_server.conversations.entries import CallFinished, Entry, Noted, Replied
from acp_server.conversations.history import calls_in
from acp_server.conversations.messages import last_answer
from acp_server.headless.failures import Exit, Failure, InputError, cancelled, failure_of
from acp_server.headless.printers import REFUSED, Outcome, Printer
from acp_server.headless.streams import PlainStream, Streams, plain
from acp_server.models.meter import Meter


class Console(Nobody):
    def __init__(self, streams: Streams, printer: Printer, outcome: Outcome, *, raw: bool) -> None:
        self._streams, self._printer, self._outcome, self._raw = streams, printer, outcome, raw
        self._words = PlainStream()
        self._last_word = ""  # ours, if the model has done nothing since: it says why the turn ended

    async def answer(self, session: Session, prompt: str, piped: str) -> None:
        """Run the one prompt, and leave the outcome filled in. Raises `ModelError` and `ConfigError`."""
        agent, outcome = session.agent, self._outcome
        outcome.session_id = session.id
        if isinstance(agent.model, Meter):
            outcome.stats = agent.model.stats
        whole = "\n\n".join(filter(None, [piped, prompt]))
        pieces = [whole]
        if prompt and piped:  # only a first piece can be a command, and here the piped text is data
            is_command = prompt.split()[0] in (f"/{name}" for name in agent.commands())
            pieces = [prompt, piped] if is_command or unknown_command(prompt, agent.commands()) else ["", whole]
        self._printer.start(session.id, agent.controls.model, whole)
        agent.conversation.listeners.append(self._on_entry)
        try:
            stop = await session.prompt(pieces)
        finally:
            agent.conversation.listeners.remove(self._on_entry)
            self._say(self._words.finish())
        match stop:
            case Stop.MAX_STEPS if outcome.stats.is_over_limit:
                outcome.failure = Failure("FatalCostLimitedError", self._last_word, Exit.COST_LIMIT)
            case Stop.MAX_STEPS:
                outcome.failure = Failure("FatalTurnLimitedError", self._last_word, Exit.TURN_LIMIT)
            case Stop.REFUSAL:
                outcome.failure = Failure(REFUSED, self._last_word)
            case Stop.CANCELLED:
                outcome.failure = cancelled()
                self._streams.tell(outcome.failure.message)
            case _ if outcome.response == unknown_command(pieces[0], agent.commands()):
                outcome.failure = failure_of(InputError(outcome.response))
            case _:
                outcome.warning = self._last_word

    def emit(self, event: Event) -> None:
        match event:
            case Said(text):
                self._say(text if self._raw else self._words.feed(text))
            case Notice(text):
                self._streams.tell(text)
            case CallStarted(card) if self._streams.is_watched:
                self._streams.tell(f"> {card.title}")
            case CallEnded(card, failed=True):
                self._streams.tell(f"{card.title}: {_cause(event)}")

    def _on_entry(self, entry: Entry) -> None:
        """The log holds only whole replies, so an attempt that broke off and was made again is not reported twice."""
        match entry:
            case Replied(parts=parts):
                self._say(self._words.finish())
                self._respond(entry)
                if calls := calls_in(parts):
                    self._printer.calls(calls)
            case CallFinished():
                self._printer.result(entry)
            case Noted(is_answer=True):
                self._respond(entry)
            case Noted(text=text):
                self._last_word = text

    def _respond(self, entry: Entry) -> None:
        text = last_answer([entry])
        self._outcome.response, self._last_word = text if self._raw else plain(text), ""

    def _say(self, text: str) -> None:
        if text:
            self._printer.say(text)


def _cause(ended: CallEnded) -> str:
    """One line on why a call failed. For a command that ran, that is how it ended, which its card shows last."""
    last = ended.card.blocks[-1] if ended.card.blocks else None
    return (last.text if ended.ran_program and isinstance(last, Markdown) else ended.text).partition("\n")[0]
