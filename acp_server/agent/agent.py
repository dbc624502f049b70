"""One model history, and the ports through which the loop carries it on."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from acp_server.agent.command_names import by_name
from acp_server.agent.events import Notice, TitleChanged
from acp_server.agent.observations import Observer, unobserved
from acp_server.agent.plugin import Command, Plugin
from acp_server.agent.tool import Tool
from acp_server.agent.turn import State, Turn
from acp_server.agent.user import User
from acp_server.config.files import ConfigError
from acp_server.conversations.conversation import Conversation, as_title, chosen_title
from acp_server.conversations.entries import Noted, Reminded, Titled
from acp_server.models.available import AvailableModels
from acp_server.models.catalog import model_choice
from acp_server.models.retry_limits import RetryLimits
from acp_server.models.wire import Json, Model, Part, Request
from acp_server.policy.modes import Mode
from acp_server.policy.tool_names import READ_FILE
from acp_server.policy.verdicts import Action, Policy
from acp_server.workspace.seen import ShownText
from acp_server.workspace.view import View
from acp_server.workspace.workspace import Workspace

if TYPE_CHECKING:
    from acp_server.agent.families import Family
    from acp_server.workspace.draft.draft import Draft

THINKING_LEVELS = {
    "auto": "The model's own default",
    "low": "Answers soonest",
    "medium": "Thinks a while",
    "high": "Thinks longest",
}


@dataclass
class Controls:
    """What the user can change at any moment."""

    mode: Mode
    model: str
    thinking: str = "auto"  # one of `THINKING_LEVELS`
    mode_was_chosen: bool = False  # by the user, so that settings no longer move it
    barred: Mapping[Mode, str] = field(default_factory=dict)  # with the reason
    available_models: AvailableModels = field(default_factory=AvailableModels)  # what `model` can be
    model_was_chosen: bool = False  # by the user, so that settings no longer move it
    on_model_chosen: list[Callable[[], None]] = field(default_factory=list)
    stays_in_draft: bool = False  # the mode was `draft`, and the user has yet to say what becomes of its work

    @property
    def in_draft(self) -> bool:
        return self.mode is Mode.DRAFT or self.stays_in_draft

    def choose_model(self, name: str | None, *, is_certain: bool = True) -> None:
        """Take the user's choice. If it is certainly theirs, it also picks the provider. Raises `ConfigError`."""
        self.model, self.model_was_chosen = model_choice(name), True
        for listener in self.on_model_chosen if is_certain else ():
            listener()

    def choose_mode(self, mode: Mode) -> None:
        """Raises `ConfigError` for a mode that settings forbid."""
        if mode in self.barred:
            raise ConfigError(self.barred[mode])
        self.stays_in_draft = self.in_draft
        self.mode, self.mode_was_chosen = mode, True


class UserHooks:
    """The moments that only the user's hooks act on. By default nothing happens."""

    async def before_words(self, agent: "Agent", words: Sequence[Part]) -> Sequence[Part]:
        """A prompt, or what steers a turn, is about to join the history. May add to it, or raise `Refusal`."""
        return words

    async def before_compression(self, agent: "Agent", *, manual: bool) -> None:
        """The history is about to be summarised."""

    async def after_clear(self, agent: "Agent") -> None:
        """The user has emptied the history."""


class Resources:
    """What a prompt can mention besides files. By default there is nothing."""

    async def mentioned(self, agent: "Agent", typed: str) -> Sequence[Part]:
        return ()


@dataclass
class OwnDraft:
    workspace: Workspace  # with that draft on top
    notes: list[str] = field(
        default_factory=list
    )  # for the caller's model, once its work has joined the conversation's


class DraftKeeper(ABC):
    """The plug-in that keeps drafts."""

    @abstractmethod
    def own_draft(self) -> AbstractAsyncContextManager[OwnDraft]:
        """A draft for one subagent's task."""

    @abstractmethod
    def kept_aside(self) -> "Draft | None":
        """The conversation's draft, if it has had one that the tools do not see now."""


class _Modes(set[Mode]):
    """Those that an agent has been in."""


class _Available:
    """The tools of the last step, and all that they followed from: judging each again would slow every step."""

    inputs: object = None
    tools: Sequence[Tool] = ()


@dataclass(eq=False)
class Agent:
    conversation: Conversation
    view: View
    model: Model
    controls: Controls
    policy: Policy
    user: User
    plugins: Sequence[Plugin]
    route: Callable[["Agent"], Awaitable[Request]]  # a step's model and its settings, in a request with no contents
    name: str | None = None  # of a subagent
    role: str = ""  # opens the system prompt, in place of our own text
    is_granted: Callable[[Tool], bool] = lambda tool: True  # any other tool does not exist for this agent
    report: Observer = unobserved
    sampling: Json = field(default_factory=dict)  # what a subagent's definition adds to `generationConfig`
    retry_limits: Callable[[], RetryLimits] = RetryLimits  # as settings now give them
    hooks: Callable[[], UserHooks] = UserHooks
    resources: Callable[[], Resources] = Resources
    caller: "Agent | None" = None  # of a subagent
    editor_folder: Path | None = None  # as in `SessionRequest`
    turn: Turn = field(default_factory=Turn, init=False)
    state: State = field(default_factory=State, init=False)  # for what a plug-in keeps from turn to turn

    @property
    def main(self) -> "Agent":
        """The agent that the user talks to."""
        return self.caller.main if self.caller else self

    def begin_turn(self) -> None:
        self.turn = Turn(len(self.conversation.entries))

    def tools(self) -> list[Tool]:
        return [tool for plugin in self.plugins for tool in plugin.tools() if self.is_granted(tool)]

    def offered_tools(self) -> Sequence[Tool]:
        """Those that the next request declares."""
        tools: Sequence[Tool] = self.available_tools()
        for plugin in self.plugins:
            tools = plugin.choose_tools(self, tools)
        return tools

    def available_tools(self) -> Sequence[Tool]:
        """Those that the model may be told of. A change of mode leaves them alone, and so the provider's cache."""
        tools, family, controls, last = self.tools(), self.family, self.controls, self.state[_Available]
        inputs = (tools, family, controls.mode, set(controls.barred), len(self.state[_Modes]), self.policy.edition())
        if inputs != last.inputs:
            last.inputs, last.tools = inputs, self._sifted(tools, family)
        return last.tools

    def _sifted(self, tools: list[Tool], family: "Family | None") -> Sequence[Tool]:
        tools = [tool for tool in tools if not self.never_runs(tool, {})]
        names, unwanted = {tool.name for tool in tools}, set[str]()
        for tool in (tool for tool in tools if tool.instead_of in names):
            unwanted.add(tool.instead_of if family and tool.name in family.prefers else tool.name)
        tools = [tool for tool in tools if tool.name not in unwanted]
        return family.fitted(tools) if family else tools

    @property
    def family(self) -> "Family | None":
        """How the chosen model's prompt and tools differ from the usual ones, which are Gemini's."""
        models = self.controls.available_models
        if (own := models.own_for(models.meant(self.controls.model, self.name))) is None:
            return None
        from acp_server.agent.families import family_of

        return family_of(own.name, models.window(own.id))

    def is_denied(self, tool: Tool) -> bool:
        """Whether the policy denies every call of it in the present mode."""
        return self.policy.hides(self.action(tool, {}))

    def never_runs(self, tool: Tool, args: Json) -> bool:
        """Whether the policy denies it in every mode that the user can choose, or else that this agent has been in."""
        action, modes = self.action(tool, args), self.state[_Modes]
        modes.add(action.mode)
        if not self.policy.hides(action):
            return False
        can_be_switched = self.user.present and not self.caller
        others = (set(Mode) if can_be_switched else modes) - {action.mode, *self.controls.barred}
        return all(self.policy.hides(replace(action, mode=mode)) for mode in others)

    def commands(self) -> dict[str, Command]:
        return by_name(command for plugin in self.plugins for command in plugin.commands())

    def action(self, tool: Tool, args: Json, paths: Sequence[Path] = ()) -> Action:
        return Action(
            tool.name,
            self.controls.mode,
            args,
            paths,
            only_looks=tool.kind.only_looks,
            mcp_server=tool.mcp_server,
            mcp_tool=tool.mcp_tool,
            annotations=tool.annotations,
            subagent=self.name,
            moves=tool.kind.moves,
            edits_by_path=tool.edits_by_path,
        )

    def read_action(self, path: Path | None = None) -> Action:
        """What the policy judges when a file's text would reach the model by some other way than `read_file`."""
        args = {"file_path": self.view.workspace.display(path)} if path else {}
        return Action(READ_FILE, self.controls.mode, args, [path] if path else [], only_looks=True, subagent=self.name)

    def withholds(self, path: Path) -> bool:
        """Whether a rule singles this file out, so that `read_file` would not read it unasked."""
        return self.policy.withholds(replace(self.read_action(), paths=[path]))

    def notice(self, text: str, topic: str = "") -> None:
        """Tell the user."""
        self.conversation.append(Noted(text, topic=topic))
        self.user.emit(Notice(text, topic))

    def set_title(self, text: str, *, is_chosen: bool = False) -> None:
        """Name the conversation, in the editor and in lists. The text is cut to one short line."""
        title = as_title(text)
        may_replace = is_chosen or (title != self.conversation.title and not chosen_title(self.conversation.entries))
        if title and may_replace and not self.name:
            self.conversation.append(Titled(title, is_chosen))
            self.user.emit(TitleChanged(title))

    def remind(self, text: str, seen: Sequence[ShownText] = ()) -> None:
        """Tell the model, with its next request. Not for use while calls are running."""
        self.conversation.append(Reminded(f"<notice>\n{text}\n</notice>", seen))
