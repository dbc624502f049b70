"""Running a subagent on the one loop: its own history and bases, and the session's workspace, policy and plug-ins."""

import dataclasses
import difflib
import json
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from acp_server.agent.agent import Agent, Controls, DraftKeeper
from acp_server.agent.events import Notice, Stop
from acp_server.agent.loop import run_turn
from acp_server.agent.plugin import Expansion, Halt, Plugin
from acp_server.agent.tool import CallContext, Invocation, Params, Result, Tool, ToolError, define
from acp_server.base.display import Kind
from acp_server.base.markdown import code
from acp_server.config.files import ConfigError
from acp_server.conversations.conversation import Conversation
from acp_server.conversations.entries import Replied
from acp_server.features.subagents.definition import INHERIT, Definition, names
from acp_server.features.subagents.registry import prompt_text
from acp_server.features.subagents.task import Report, Task
from acp_server.models.catalog import model_choice
from acp_server.models.errors import ModelError
from acp_server.models.wire import text_in
from acp_server.policy.modes import Mode
from acp_server.workspace.view import View
from acp_server.workspace.workspace import Workspace

LAST_CHANCE_SECONDS = 60


class CompletionPlugin(Plugin):
    """What a subagent has beyond the session's plug-ins: `complete_task`, and its limit on steps."""

    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        self.complete_task = define("complete_task", Kind.THINK, _Outcome, lambda given, _: _Complete(self, given))
        self._steps_left = definition.max_turns
        self.report = ""
        self.fell_short = ""  # how, if the agent deserves a last chance
        self.is_last_chance = False

    def give_last_chance(self) -> None:
        """One more step, in which `complete_task` is the only tool."""
        self.is_last_chance, self._steps_left = True, 1

    def tools(self) -> Sequence[Tool]:
        return [self.complete_task]

    async def instructions(self, agent: Agent) -> str:
        return prompt_text("subagent").format(turns=self._definition.max_turns, minutes=self._definition.minutes)

    async def before_step(self, agent: Agent) -> None:
        if self.report:
            raise Halt(Stop.END_TURN)
        if not self._steps_left:
            self.fell_short = f"reached the limit of {self._definition.max_turns} turns"
            raise Halt(Stop.MAX_STEPS)
        self._steps_left -= 1

    async def after_answer(self, agent: Agent) -> bool:
        self.fell_short = "stopped without calling `complete_task`"
        return False


def _as_text(value: Any) -> str:
    """A model that was asked for structured findings may send them as they are."""
    return value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=1)


class _Outcome(Params):
    result: Annotated[str, Field(min_length=1), BeforeValidator(_as_text)] = Field(description="Your whole report.")


class _Complete(Invocation):
    title = "Report"

    def __init__(self, completion: CompletionPlugin, outcome: _Outcome) -> None:
        self._completion, self._outcome = completion, outcome

    async def run(self, context: CallContext) -> Result:
        self._completion.report = "\n\n".join(filter(None, [self._completion.report, self._outcome.result]))
        return Result("Reported.")


async def run_local(task: Task, *extras: Plugin) -> Report:
    """The tools of `extras` are the agent's alone, and need no grant."""
    if not task.definition.has_own_draft:
        return await _run(task, extras, task.caller.view.workspace)
    keeper = next(plugin for plugin in task.caller.plugins if isinstance(plugin, DraftKeeper))
    try:
        async with keeper.own_draft() as own:
            report = await _run(task, extras, own.workspace)
    except ToolError as error:
        raise ToolError("\n".join([str(error), *own.notes])) from None
    return dataclasses.replace(report, text="\n\n".join([report.text, *own.notes]))


async def _run(task: Task, extras: Sequence[Plugin], workspace: Workspace) -> Report:
    completion, minutes = CompletionPlugin(task.definition), task.definition.minutes
    _report_unknown_tools(task, extras)
    agent = _subagent(task, extras, completion, workspace)
    try:
        with task.progress.time_limit(minutes * 60) as limit:
            await _turn(agent, task.prompt)
        if completion.report:
            return Report(completion.report)
        why = f"reached the limit of {minutes:g} minutes" if limit.cancelled_caught else completion.fell_short
        if not why:  # a hook, a guard or a refusal, none of which is to be talked round
            raise ToolError(f"{agent.name} was stopped. {task.progress.last_notice}".strip())
        completion.give_last_chance()
        with task.progress.time_limit(LAST_CHANCE_SECONDS):
            await _turn(agent, prompt_text("last_chance").format(why=why))
    except ModelError as error:
        raise ToolError(f"{agent.name} failed, perhaps with part of its work done. {error}") from None
    if text := completion.report or _last_words(agent):
        return Report(text, why)
    raise ToolError(f"{agent.name} {why}, and gave no report. It may have done part of its work.")


async def _turn(agent: Agent, prompt: str) -> None:
    if await run_turn(agent, [prompt], Expansion([{"text": prompt}])) is Stop.CANCELLED:
        raise Halt(Stop.CANCELLED)


def _subagent(task: Task, extras: Sequence[Plugin], completion: CompletionPlugin, workspace: Workspace) -> Agent:
    caller, definition, own = task.caller, task.definition, [*extras, completion]
    own_tools = {tool.name: tool for plugin in own for tool in plugin.tools()}

    def is_granted(tool: Tool) -> bool:
        if completion.is_last_chance:
            return tool is completion.complete_task
        if tool.name in own_tools:
            return tool is own_tools[tool.name]
        action = caller.action(tool, {})
        usual = tool.instead_of and definition.grants(dataclasses.replace(action, tool=tool.instead_of))
        return bool(usual) or definition.grants(action)

    try:
        model = caller.controls.model if definition.model == INHERIT else model_choice(definition.model)
    except ConfigError as error:
        raise ToolError(f"`agents.overrides.{definition.name}`: {error}") from None
    conversation = Conversation()
    return dataclasses.replace(
        caller,
        conversation=conversation,
        view=View(workspace, conversation.seen),
        controls=_InCallersMode(caller.controls, model, definition.model_is_users and definition.model != INHERIT),
        user=task.progress,
        plugins=[*caller.plugins, *own],
        name=definition.name,
        caller=caller,
        role=definition.role,
        is_granted=is_granted,
        sampling={} if definition.temperature is None else {"temperature": definition.temperature},
    )


class _InCallersMode(Controls):
    """The model is the subagent's own. The mode stays the user's, who may change it while the agent works."""

    def __init__(self, callers: Controls, model: str, was_chosen: bool) -> None:
        self._callers = callers
        super().__init__(
            callers.mode, model, callers.thinking, barred=callers.barred, available_models=callers.available_models
        )
        self.model_was_chosen = was_chosen

    @property
    def mode(self) -> Mode:
        return self._callers.mode

    @mode.setter
    def mode(self, mode: Mode) -> None:
        self._callers.mode = mode


def _report_unknown_tools(task: Task, extras: Sequence[Plugin]) -> None:
    """Name missing tools, now that MCP servers' are known."""
    tools = [*task.caller.tools(), *(tool for plugin in extras for tool in plugin.tools())]
    actions = [task.caller.action(tool, {}) for tool in tools]
    for pattern in task.definition.tools:
        if "*" not in pattern and pattern not in task.built_in_tools and not any(names(pattern, a) for a in actions):
            close = difflib.get_close_matches(pattern[:100].lower(), [tool.name for tool in tools], n=1)
            hint = f" Did you mean {code(close[0])}?" if close else ""
            task.caller.user.emit(Notice(f"{task.definition.origin.path}: there is no tool {code(pattern)}.{hint}"))


def _last_words(agent: Agent) -> str:
    for entry in reversed(agent.conversation.entries):
        parts = entry.parts if isinstance(entry, Replied) else ()
        if words := text_in(parts).strip():
            return words
    return ""
