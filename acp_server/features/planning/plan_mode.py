"""`enter_plan_mode`, `exit_plan_mode` and `/plan`. What plan mode allows is the policy's business."""

import contextlib
import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import AliasChoices, Field

from acp_server.agent.agent import Agent
from acp_server.agent.events import ControlsChanged
from acp_server.agent.plugin import Command, CommandError, Expansion
from acp_server.agent.prompt import expand
from acp_server.agent.resuming import remember_controls
from acp_server.agent.tool import CallContext, Params, Result, ToolError, define
from acp_server.agent.user import NoAnswerError, Option, ask
from acp_server.base.display import Block, Card, Kind, Location, Markdown
from acp_server.base.markdown import code, fenced, inert
from acp_server.config.files import ConfigError
from acp_server.conversations.entries import CallFinished
from acp_server.features.planning.call import ConversationCall
from acp_server.policy.modes import LABELS, Mode
from acp_server.policy.places import Places
from acp_server.workspace.errors import FileError, MissingFileError
from acp_server.workspace.view import View

MAX_PLAN_CHARACTERS = 100_000
_EXIT = "exit_plan_mode"
_APPROVALS = {
    Option("approve", "Approve, and ask before edits"): Mode.DEFAULT,
    Option("approve_auto_edit", "Approve, and auto-edit", lasting=True): Mode.AUTO_EDIT,
}
_BACK_TO_SANDBOXED = {Option("approve_sandboxed", "Approve, and go on sandboxed", lasting=True): Mode.SANDBOXED}
_BACK_TO_DRAFT = {Option("approve_draft", "Approve, and go on in the draft"): Mode.DRAFT}
_FEEDBACK = Option("feedback", "Give feedback", allows=False)
_FEEDBACK_FORM = {"type": "object", "properties": {"feedback": {"type": "string", "title": "Feedback"}}}
_NOT_APPROVED = "The user has not approved the plan, and plan mode stays on."
_OPENING = re.compile(r"(?P<indent>\s*+)(?P<fence>`{3,}+|~{3,}+)\s*+(?P<language>[\w+-]*+)[^`]*")


class EnterParams(Params):
    reason: str = ""


class ExitParams(Params):
    # Gemini CLI declares the first name, and its manual gives the second.
    plan_filename: str = Field(min_length=1, validation_alias=AliasChoices("plan_filename", "plan_path"))


class PlanMode:
    def __init__(self, places: Places) -> None:
        self.places = places
        self.left_by_model: Mode | None = None  # the mode before `enter_plan_mode`
        self.tools = [
            define("enter_plan_mode", Kind.OTHER, EnterParams, functools.partial(_Enter, self)),
            define(_EXIT, Kind.OTHER, ExitParams, functools.partial(_Exit, self)),
        ]
        self.command = Command("plan", "Switch to plan mode, and show the plan so far", self._plan, "a goal, or copy")

    async def _plan(self, agent: Agent, goal: str) -> str | Expansion:
        if goal.lower() == "copy":
            if plan := await self._latest(agent):
                return fenced(plan, "markdown")
            raise CommandError("No plan has been written yet. `/plan GOAL` starts one.")
        _switch(agent, Mode.PLAN)
        if goal:
            return await expand(agent, [goal])
        plan = await self._latest(agent)
        return f"Plan mode is on. Plans go in {code(str(self.places.plans))}.\n\n{readable(plan)}".strip()

    async def _latest(self, agent: Agent) -> str:
        """The text of the plan file that this conversation last wrote or presented."""
        for _, entry in reversed(agent.conversation.line()):
            match entry:
                case CallFinished(failed=False, card=Card(locations=[at]) as card) if (
                    card.kind is Kind.EDIT or card.tool == _EXIT
                ) and self.places.is_plan(at.path):
                    with contextlib.suppress(FileError):
                        return (await agent.view.workspace.read(at.path)).text[:MAX_PLAN_CHARACTERS]
        return ""


def _switch(agent: Agent, mode: Mode) -> None:
    agent.controls.choose_mode(mode)
    remember_controls(agent)
    agent.user.emit(ControlsChanged())


class _Enter(ConversationCall[EnterParams]):
    title = "Switch to plan mode"

    def __init__(self, plan_mode: PlanMode, params: EnterParams, view: View) -> None:
        super().__init__(params, view)
        self._plan_mode = plan_mode

    async def prepare(self, context: CallContext) -> Sequence[Block]:
        if reason := context.agent.controls.barred.get(Mode.PLAN):
            raise ToolError(reason)
        return [Markdown(inert(self.params.reason))] if self.params.reason.strip() else []

    async def run(self, context: CallContext) -> Result:
        before = context.agent.controls.mode
        try:
            _switch(context.agent, Mode.PLAN)
        except ConfigError as error:
            raise ToolError(str(error)) from None
        if before is not Mode.PLAN:
            self._plan_mode.left_by_model = before
        folder = self._plan_mode.places.plans
        return Result(f"Switched to plan mode. Write the plan as a Markdown file in {folder}, then call {_EXIT}.")


class _Exit(ConversationCall[ExitParams]):
    def __init__(self, plan_mode: PlanMode, params: ExitParams, view: View) -> None:
        super().__init__(params, view)
        self._plan_mode, self._folder = plan_mode, plan_mode.places.plans
        name = params.plan_filename
        self._path: Path = self._folder / name if Path(name).name == name else view.workspace.resolve(name)
        self._text = ""

    @property
    def title(self) -> str:
        return f"Present the plan {self._path.name}"

    @property
    def locations(self) -> Sequence[Location]:
        return [Location(self._path)]

    async def prepare(self, context: CallContext) -> Sequence[Block]:
        if context.agent.controls.mode is not Mode.PLAN:
            raise ToolError("The session is not in plan mode.")
        if not self._plan_mode.places.is_plan(self._path):
            raise ToolError(f"The plan must be a Markdown file in {self._folder}. Write it there first.")
        self._text = await self._read()
        return ()

    async def run(self, context: CallContext) -> Result:
        plan = [Markdown(readable(self._text))]
        if not context.agent.user.present:
            return Result(self._go_on_alone(context.agent), plan)
        approvals = _APPROVALS | (_BACK_TO_SANDBOXED if self._plan_mode.left_by_model is Mode.SANDBOXED else {})
        if context.agent.controls.in_draft or self._plan_mode.left_by_model is Mode.DRAFT:
            approvals = _BACK_TO_DRAFT | approvals
        offered = [option for option, mode in approvals.items() if mode not in context.agent.controls.barred]
        chosen = await ask(context.agent.user, "Carry out this plan?", plan, [*offered, _FEEDBACK], keeps_blocks=False)
        if chosen is None:
            return Result(f"{_NOT_APPROVED} Wait for their next message.", plan)
        if chosen == _FEEDBACK:
            return await self._take_feedback(context.agent, plan)
        approved = await self._read()  # the user can edit the file while the dialog is open
        _switch(context.agent, mode := approvals[chosen])
        text = f"The user approved the plan in {self._path}. The mode is now {LABELS[mode][0]}. Carry it out."
        altered = "" if approved == self._text else f"\nThey edited it first. Follow their version:\n{approved}"
        return Result(text + altered, [Markdown(readable(approved))])

    async def _read(self) -> str:
        try:
            text = (await self.view.workspace.read(self._path)).text
        except MissingFileError:
            text = ""
        if not text.strip():
            raise ToolError(f"{self._path} is missing or empty. Write the plan there first.")
        if len(text) > MAX_PLAN_CHARACTERS:
            raise ToolError(f"The plan is over the limit of {MAX_PLAN_CHARACTERS:,} characters. Shorten it.")
        return text

    def _go_on_alone(self, agent: Agent) -> str:
        """The model may undo its own switch, but never one that the user made."""
        mode, self._plan_mode.left_by_model = self._plan_mode.left_by_model, None
        if mode is None or mode in agent.controls.barred:
            return "Nobody is here to approve the plan, so plan mode stays on. Give the plan as your answer."
        _switch(agent, mode)
        return f"Nobody is here to review the plan. The mode is {LABELS[mode][0]} again. Carry it out."

    async def _take_feedback(self, agent: Agent, plan: Sequence[Block]) -> Result:
        values = None
        if agent.user.can_fill:
            with contextlib.suppress(NoAnswerError):
                values = await agent.user.fill("What should change in the plan?", _FEEDBACK_FORM)
        if not (feedback := str((values or {}).get("feedback") or "").strip()):
            return Result(f"{_NOT_APPROVED} Ask in your reply what should change, and end your turn.", plan)
        text = f"{_NOT_APPROVED} Revise it and present it again. Their feedback:\n{feedback}"
        return Result(text, [*plan, Markdown(inert(f"Feedback: {feedback}"))])


def readable(document: str) -> str:
    """A model's Markdown, safe to render: headings, lists and code stay. Links, images and HTML become text."""
    return "\n".join(_lines(iter(document.splitlines())))


def _lines(lines: Iterator[str]) -> Iterator[str]:
    for line in lines:
        if opening := _OPENING.fullmatch(line):
            # Fenced afresh at the margin, so that the editor cannot see the block end anywhere else.
            yield f"\n{fenced(_code(opening, lines), opening['language'])}\n"
        else:
            yield inert(line)


def _code(opening: re.Match[str], lines: Iterator[str]) -> str:
    closing = re.compile(rf"\s*{opening['fence']}+\s*")
    body = itertools.takewhile(lambda line: not closing.fullmatch(line), lines)
    return "\n".join(line.removeprefix(opening["indent"]) for line in body)
