"""The user at a terminal. What they send runs in order, or steers the turn that is running."""

import asyncio
import contextlib
import dataclasses
import functools
import logging
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import anyio

from acp_server import NAME, VERSION
from acp_server.agent.events import ContextUsed, Event, Said, Stop
from acp_server.agent.replay import events_of, replay
from acp_server.agent.session import Session
from acp_server.agent.user import Option
from acp_server.base.display import Card
from acp_server.base.errors import ExplainedError, first_cause
from acp_server.config.files import ConfigError
from acp_server.config.paths import WORKTREES, log_dir
from acp_server.conversations.entries import CallFinished, Entry, Prompted, Replied
from acp_server.models.errors import ModelError
from acp_server.models.wire import Json
from acp_server.terminal import forms
from acp_server.terminal.commands import DESCRIPTIONS, OwnCommands, run_users_command
from acp_server.terminal.completion import Completions
from acp_server.terminal.composer import Composer
from acp_server.terminal.history import PrivateHistory
from acp_server.terminal.look import Look
from acp_server.terminal.painter import Painter, harmless, styled
from acp_server.terminal.questions import Questions, Subject
from acp_server.terminal.screen import Screen
from acp_server.terminal.status import Status
from acp_server.terminal.transcript import Transcript

log = logging.getLogger(__name__)


class Chat:
    """The `User` of a session in a terminal. What is emitted before `run` is shown once that starts."""

    present = can_fill = True
    _session: Session
    _status: Status
    _commands: OwnCommands
    _composer: Composer

    def __init__(self, root: Path, look: Look, hide: Callable[[str], str]) -> None:
        """`hide` takes secrets out of what is stored and of errors."""
        self._root, self._hide = root, hide
        self._transcript = Transcript(Painter(look), lambda path: self._session.agent.view.workspace.display(path))
        self._questions = Questions(self._transcript, self._redraw)
        self._screen: Screen | None = None
        self._early: list[Event] = []
        self._queued: list[str] = []  # to run once the present prompt has ended
        self._steering: list[str] = []  # handed to the turn, which has yet to take them up
        self._running: str | None = None
        self._failed: str | None = None  # the last prompt, if it failed
        self._can_steer = self._is_leaving = False
        self._wake = asyncio.Event()

    def emit(self, event: Event) -> None:
        if not self._screen:
            self._early.append(event)
        elif isinstance(event, ContextUsed):
            self._status.used = event
        elif not (isinstance(event, Said) and self._transcript.shows_all_output):  # the card of `!` has said it
            self._transcript.add(event)
        self._redraw()

    async def choose(self, card: Card, options: Sequence[Option]) -> Option | None:
        async with self._questions.one_at_a_time:
            subject = Subject(card, self._transcript.ask(card))
            at = await self._questions.pick([option.label for option in options], subject)
        return None if at is None else dataclasses.replace(options[at], new_text=subject.new_text)

    async def fill(self, message: str, schema: Json) -> Json | None:
        async with self._questions.one_at_a_time:
            return await forms.fill(self._questions, message, schema)

    def copy(self, text: str) -> None:
        assert self._screen
        self._screen.copy(text)

    async def run(self, session: Session, first: str = "") -> None:
        """Until the user leaves, or the terminal goes."""
        screen = self._attach(session)
        self._greet()
        if first.strip():
            self._composer.message.history.append_string(first)
            self.send(first)
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._work)
                with contextlib.suppress(EOFError):
                    if not self._is_leaving:
                        await screen.app.run_async(set_exception_handler=False, handle_sigint=False)
                self.leave()
        finally:
            self._composer.put_away()
        if session.agent.conversation.contents:
            worktree = f" -w {self._root.name}" if self._root.match(f"{WORKTREES}/*") else ""
            self._transcript.print([harmless(f"To go on: {NAME}{worktree} -r {session.id}")])  # whole, to be copied
        screen.print_final()

    @property
    def busy(self) -> bool:
        return self._running is not None or bool(self._queued)

    def send(self, text: str) -> None:
        self._status.settle_mode()
        if not self._commands.answer(text):
            self._queued.append(text)
            self._steer()
            self._wake.set()

    def stop(self) -> None:
        """What was waiting behind the turn goes back to the line."""
        if self._queued:
            self._composer.give_back("\n".join(self._queued))
            self._queued.clear()
        self._session.cancel()
        if question := self._questions.open:
            question.settle(None)

    def leave(self) -> None:
        self._is_leaving = True
        self._wake.set()
        if self._screen:
            self._queued.clear()  # the history has them
            self.stop()
            if self._screen.app.is_running and not self._screen.app.is_done:
                self._screen.app.exit()

    def cycle_mode(self) -> None:
        self._status.cycle_mode()

    def _attach(self, session: Session) -> Screen:
        self._session, agent = session, session.agent
        self._status = Status(agent, self._remark)
        self._commands = OwnCommands(agent, self._transcript, self._status, self.leave)
        completions = Completions(self._commands.listed, self._commands.arguments, agent.view.workspace)
        self._composer = Composer(self, self._questions, PrivateHistory(self._root, self._hide), completions)
        self._screen = Screen(self._composer, self._questions, self._status, lambda: self._steering + self._queued)
        self._screen.print_final()  # which learns the width
        agent.conversation.listeners.append(self._on_entry)
        return self._screen

    def _greet(self) -> None:
        transcript, painter = self._transcript, self._transcript.painter
        folder = (
            Path("~", self._root.relative_to(Path.home())) if self._root.is_relative_to(Path.home()) else self._root
        )
        transcript.print(painter.lines(styled(f"{NAME} {VERSION}", "own") + styled(f"  {folder}", "not bold")))
        transcript.print(painter.lines(styled("/help for commands, /keys for keys", "faint")), joins=True)
        if painter.look.is_plain:
            transcript.print(painter.lines(styled(self._status.line(200).plain.replace(" · ", ", "))), joins=True)
        replayed = list(replay([entry for _, entry in self._session.agent.conversation.line()]))
        for event in [*replayed, *(event for event in self._early if event not in replayed[-20:])]:
            self.emit(event)
        transcript.end_turn()

    async def _work(self) -> None:
        while not self._is_leaving:
            if self._queued:
                await self._answer(self._queued.pop(0))
            else:
                await self._wake.wait()
                self._wake.clear()

    async def _answer(self, text: str) -> None:
        assert self._screen
        transcript, line = self._transcript, text.strip()[1:].strip() if text.lstrip().startswith("!") else ""
        self._running, self._screen.busy_since = text, time.monotonic()
        transcript.own(text)
        transcript.shows_all_output = bool(line)
        is_retry, self._failed = text == self._failed, None
        self._redraw()
        try:
            instead = functools.partial(run_users_command, line) if line else None
            if await self._session.prompt([text], instead=instead, retry=is_retry) is Stop.CANCELLED:
                transcript.remark("Stopped.")
            elif text.strip() == "/help":
                transcript.explain(f"In the terminal there are also {', '.join(f'`/{it}`' for it in DESCRIPTIONS)}.")
        except Exception as error:
            transcript.tell("error", self._hide(_explained(error)))
            self._failed = text
            if not self._is_leaving:
                transcript.remark("Up brings your prompt back.")
                self.stop()
        finally:
            for words in self._steering:  # a hook turned them away, and has said so
                transcript.own(words)
            self._steering.clear()
            transcript.end_turn()
            self._running = self._screen.busy_since = None
            self._can_steer = transcript.shows_all_output = False
            self._redraw()

    def _steer(self) -> None:
        """Only a turn of the model's can be steered. Commands wait for its end, and so does what follows them."""
        while self._can_steer and self._queued and not self._queued[0].lstrip().startswith(("/", "!")):
            if not self._session.steer([self._queued[0]]):
                break
            self._steering.append(self._queued.pop(0))

    @property
    def _is_resuming(self) -> bool:
        """Whether what joins the conversation is an earlier one, which the user has yet to see."""
        return not self._can_steer and (self._running or "").split()[:1] in (["/resume"], ["/chat"])

    def _on_entry(self, entry: Entry) -> None:
        match entry:
            case Prompted(shown) if self._steering and list(shown) == self._steering[:1]:
                self._transcript.own(self._steering.pop(0))
            case Prompted(shown, parts) if list(shown) == [self._running]:
                self._can_steer = bool(parts)
                self._steer()
            case Prompted() | Replied() | CallFinished() if self._is_resuming:
                for event in events_of(entry):
                    self._transcript.add(event)
                self._transcript.end_answer()
            case Replied():
                self._transcript.end_answer()

    def _remark(self, text: str) -> None:
        self._transcript.remark(text)
        self._redraw()

    def _redraw(self) -> None:
        if self._screen:
            self._screen.app.invalidate()


def _explained(error: Exception) -> str:
    if isinstance(cause := first_cause(error), ModelError | ConfigError | ExplainedError):
        return str(cause)
    log.error("The prompt failed", exc_info=error)
    return f"An internal error ({type(cause).__name__}) ended the turn. The log is in {log_dir()}."
