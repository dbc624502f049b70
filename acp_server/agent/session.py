"""A conversation with a user: one prompt at a time, each a slash command or a turn of the loop."""

import contextlib
import functools
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence

import anyio

from acp_server.agent.agent import Agent
from acp_server.agent.events import Said, Stop
from acp_server.agent.loop import run_turn
from acp_server.agent.plugin import Command, CommandError, Expansion, Halt
from acp_server.agent.prompt import Piece, expand, shown
from acp_server.agent.steering import Steering
from acp_server.agent.unknown_commands import unknown_command
from acp_server.base.errors import ExplainedError, first_cause
from acp_server.base.markdown import inert
from acp_server.conversations.entries import Noted, Prompted, Unfinished
from acp_server.models.errors import Fault, ModelError

_COMMAND = re.compile(r"\s*/(?P<name>\S+)\s*(?P<rest>.*)", re.DOTALL)

OwnCommand = Callable[[Agent], Awaitable[str]]  # gives its answer, in Markdown


class EmptyPromptError(Exception):
    pass


def _refuse_if_empty(pieces: Sequence[Piece]) -> None:
    if all(isinstance(piece, str) and not piece.strip() for piece in pieces):
        raise EmptyPromptError("The prompt is empty.")


def failure(error: ModelError | ExplainedError) -> Unfinished:
    return Unfinished("failed", str(error), isinstance(error, ModelError) and error.fault is Fault.ACCESS)


def _ending(error: BaseException, *, was_stopped: bool) -> Unfinished | None:
    """None for any other `Halt`, which gives its own reason."""
    if was_stopped or (isinstance(error, Halt) and error.stop is Stop.CANCELLED):
        return Unfinished("stopped", "Stopped.")
    if isinstance(error, ModelError | ExplainedError):
        return failure(error)
    if isinstance(error, anyio.get_cancelled_exc_class()):
        return Unfinished("interrupted", "The agent was shut down before this turn had finished.")
    return None if isinstance(error, Halt) else Unfinished("failed", "The turn failed with an internal error.")


class Session:
    def __init__(
        self, agent: Agent, steering: Steering | None = None, start: Callable[[], None] = lambda: None
    ) -> None:
        """`steering` must be among the agent's plug-ins."""
        self.agent = agent
        #: Gives the agent its plug-ins, the first time. An editor's front end calls it once it has answered.
        self.start = functools.cache(start)
        self._steering = steering
        self._turns: list[anyio.CancelScope] = []
        self._one_at_a_time = anyio.Lock(fast_acquire=True)

    @property
    def id(self) -> str:
        return self.agent.conversation.id

    @property
    def busy(self) -> bool:
        return bool(self._turns)

    async def prompt(self, pieces: Sequence[Piece], *, instead: OwnCommand | None = None, retry: bool = False) -> Stop:
        """A prompt that is still running is cancelled first. Raises `ModelError` and `ConfigError`.

        A front end that knows the words for a command of its own gives that as `instead`. With `retry`, the last turn
        is taken up where it ended, if it was this prompt's and did not finish.
        """
        _refuse_if_empty(pieces)
        self.cancel()
        with anyio.CancelScope() as turn:
            self._turns.append(turn)
            try:
                async with self._one_at_a_time:
                    with self._logging_an_early_end(turn, retry):
                        try:
                            stop = await self._answer(pieces, instead, retry)
                        finally:
                            await self._end_prompt()
                        if stop is Stop.CANCELLED or turn.cancel_called:  # by a dialog, or after its last await
                            raise Halt(Stop.CANCELLED)
            except Halt as halt:
                stop = halt.stop
                if halt.reason:
                    self.agent.notice(halt.reason)
            finally:
                self._turns.remove(turn)
        return Stop.CANCELLED if turn.cancel_called else stop

    def steer(self, pieces: Sequence[Piece]) -> bool:
        """Add to the turn that is running. False if there is none, so that this must be sent as a prompt."""
        _refuse_if_empty(pieces)
        return self._steering is not None and self._steering.offer(pieces)

    def between_prompts(self) -> anyio.Lock:
        """Held while a front end changes files itself. A prompt waits for it."""
        return self._one_at_a_time

    async def stop(self) -> None:
        """Cancel, and wait until every card has ended."""
        self.cancel()
        async with self._one_at_a_time:
            pass

    def cancel(self) -> None:
        for turn in self._turns:
            turn.cancel()

    @contextlib.contextmanager
    def _logging_an_early_end(self, turn: anyio.CancelScope, retry: bool) -> Iterator[None]:
        """So that a replay shows it. A prompt that left nothing in the conversation leaves no ending either."""
        conversation = self.agent.conversation
        start = len(conversation.entries)
        try:
            yield
        except BaseException as error:
            has_begun = any(isinstance(entry, Prompted) for entry in conversation.entries[start:])
            if (has_begun or retry) and (ending := _ending(first_cause(error), was_stopped=turn.cancel_called)):
                conversation.append(ending)
            raise

    async def _answer(self, pieces: Sequence[Piece], instead: OwnCommand | None, retry: bool) -> Stop:
        self.start()
        agent = self.agent
        agent.begin_turn()  # so that the calls of a slash command or a mention meet nothing of the last one
        for plugin in agent.plugins:
            await plugin.before_prompt(agent)
        typed = _COMMAND.fullmatch(pieces[0]) if isinstance(pieces[0], str) else None
        command = self._command(typed["name"], typed["rest"]) if typed else None
        if instead:
            outcome: str | Expansion = await instead(agent)
        elif typed and command:
            outcome = await self._run(command, typed["rest"].strip())
        elif typed and (advice := unknown_command(typed.string, agent.commands())):
            outcome = advice
        else:
            return await run_turn(agent, shown(pieces), await expand(agent, pieces), retry=retry)
        if isinstance(outcome, Expansion):
            return await run_turn(agent, shown(pieces), outcome + await expand(agent, pieces[1:]), retry=retry)
        agent.conversation.append(Prompted(shown(pieces), ()))
        agent.conversation.append(Noted(outcome, is_answer=True))
        agent.user.emit(Said(outcome))
        return Stop.END_TURN

    async def _end_prompt(self) -> None:
        try:
            if self._steering:
                await self._steering.finish(self.agent)
        finally:
            for plugin in self.agent.plugins:
                plugin.after_prompt(self.agent)

    def _command(self, name: str, rest: str) -> Command | None:
        """One whose name has two words, such as `stats heatmap`, goes first."""
        commands = self.agent.commands()
        return commands.get(" ".join([name, *rest.lower().split(maxsplit=1)[:1]])) or commands.get(name)

    async def _run(self, command: Command, rest: str) -> str | Expansion:
        try:
            return await command.run(self.agent, rest)
        except (CommandError, ExplainedError) as error:
            return inert(str(error))
