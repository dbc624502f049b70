"""The one way to add to the loop. Tools, commands, limits and hooks are all plug-ins, listed in `app`."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from acp_server.agent.events import Stop
from acp_server.agent.tool import Invocation, Result, Tool
from acp_server.agent.turn import State
from acp_server.base.display import Block, Card
from acp_server.base.values import value_type
from acp_server.models.errors import ModelError
from acp_server.models.wire import Json, Model, Part, Request
from acp_server.policy.verdicts import Grant
from acp_server.workspace.seen import ShownText
from acp_server.workspace.view import View

if TYPE_CHECKING:
    from acp_server.agent.agent import Agent


class Halt(Exception):
    """Ends the turn from anywhere inside it. The reason, if any, is shown to the user.

    What is given to `add_note` joins the result of the call that it ends.
    """

    def __init__(self, stop: Stop, reason: str = "") -> None:
        super().__init__(reason)
        self.stop = stop
        self.reason = reason


class Refusal(Halt):
    """Turns the user's words away. A prompt's turn ends with that; one that they were to steer goes on."""


@value_type
class Expansion:
    """What the model gets for a prompt, or in place of a slash command."""

    parts: Sequence[Part] = ()
    seen: Sequence[ShownText] = ()  # what the parts show of files

    def __add__(self, other: "Expansion") -> "Expansion":
        return Expansion([*self.parts, *other.parts], [*self.seen, *other.seen])


class CommandError(Exception):
    """A slash command that cannot be carried out. The user gets the message."""


@value_type
class Command:
    """`run` gets the text after the name, and gives Markdown for the user or a prompt for the model."""

    name: str
    description: str
    run: Callable[["Agent", str], Awaitable[str | Expansion]]
    hint: str = ""  # of what may follow the name
    listed: bool = True  # in the editor's menu
    is_users: bool = False  # a custom command, a skill or an MCP prompt, and not a built-in one


@value_type
class Answer:
    """One of several ways to allow a call."""

    id: str
    label: str
    take: Callable[[], None] = lambda: None


@value_type
class Concern:
    """A reason to ask about a call, even where the policy would not."""

    reason: str
    grants: Sequence[Grant] = ()  # the lasting answers that would settle it
    answers: Sequence[Answer] = ()  # offered in place of "Allow once"


@dataclass
class Call:
    """A valid tool call on its way through the gate. Plug-ins see the same object before and after it runs."""

    tool: Tool
    args: Json
    invocation: Invocation
    view: View  # the agent's, unless the call is based on text that the model has not seen
    by_model: bool = False  # or else the user or a plug-in made it
    approved: bool = False  # by the user, who asked for exactly this
    follows: "Call | None" = None  # the call whose result this one's replaces
    later: Callable[[], Sequence[Invocation]] = tuple  # the valid calls after it in the model's reply, not prepared
    concerns: list[Concern] = field(default_factory=list)
    on_dialog: "list[Callable[[Call, Card], None]]" = field(default_factory=list)  # called before the user is asked
    own_result: Result | None = None  # as the tool gave it, whatever plug-ins make of it
    state: State = field(default_factory=State)

    @property
    def chain(self) -> "list[Call]":
        """The calls that this one follows, from the first, and then itself."""
        return [*self.follows.chain, self] if self.follows else [self]

    def ask(self, reason: str, grants: Sequence[Grant] = (), answers: Sequence[Answer] = ()) -> None:
        """Insist on a dialog, in every mode."""
        self.concerns.append(Concern(reason, grants, answers))


class Plugin:
    """Each method does nothing until overridden. They are called in this order, and plug-ins in theirs.

    Subagents share the session's plug-ins, and are told apart by `agent.name`. So what belongs to one agent, turn or
    call is kept in the `state` of that, and not in the plug-in.
    """

    variable = ""  # by which a custom system prompt can place this plug-in's `instructions`

    def tools(self) -> Sequence[Tool]:
        return ()

    def choose_tools(self, agent: "Agent", tools: Sequence[Tool]) -> Sequence[Tool]:
        """Which of the agent's tools a request declares. The others can still be called."""
        return tools

    def commands(self) -> Sequence[Command]:
        return ()

    async def before_prompt(self, agent: "Agent") -> None:
        """The user has sent something, which may be a slash command. Questions can be asked from here on."""

    async def before_turn(self, agent: "Agent", prompt: Sequence[Part]) -> Sequence[Part]:
        """The prompt as the model should get it."""
        return prompt

    async def instructions(self, agent: "Agent") -> str:
        """A section of the system prompt, asked for once a turn. `prefix.py` says how a change reaches the model."""
        return ""

    async def before_step(self, agent: "Agent") -> None:
        """The model is about to be asked what to do next."""

    async def before_request(self, agent: "Agent", request: Request) -> Request:
        """The model is chosen by now. Called for each attempt, and again if a plug-in has shortened the history."""
        return request

    def around_model(self, agent: "Agent", model: Model) -> Model:
        return model

    async def recover(self, agent: "Agent", request: Request, error: ModelError) -> bool:
        """Retries cannot mend this error. Return True, a bounded number of times, if the step is worth another try."""
        return False

    async def before_call(self, agent: "Agent", call: Call) -> None:
        """May replace `call.args`, which are then validated again, or refuse with `ToolError`."""

    async def review(self, agent: "Agent", call: Call) -> Sequence[Block]:
        """The call is prepared, so its `proposals` are known, and nobody has been asked. Gives more for its card."""
        return ()

    async def after_call(self, agent: "Agent", call: Call, result: Result) -> Result:
        return result

    async def after_answer(self, agent: "Agent") -> bool:
        """The model has nothing more to do. To keep the turn going, give it something and return True."""
        return False

    def after_prompt(self, agent: "Agent") -> None:
        """Every card has ended, however the prompt did, and the reply is next. Never waits, so a cancel is prompt."""

    async def close(self) -> None:
        """The session is ending. There is little time, and a killed server never gets here."""


class Toolbox(Plugin):
    """A fixed set of tools and commands."""

    def __init__(self, tools: Sequence[Tool] = (), commands: Sequence[Command] = ()) -> None:
        self._tools = tools
        self._commands = commands

    def tools(self) -> Sequence[Tool]:
        return self._tools

    def commands(self) -> Sequence[Command]:
        return self._commands
