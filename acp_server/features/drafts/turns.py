"""A draft from turn to turn: what the model is told of it, leaving its mode, and the summary that ends a turn."""

from functools import partial
from pathlib import Path

import anyio.to_thread

from acp_server.agent.agent import Agent
from acp_server.agent.events import ControlsChanged, Stop
from acp_server.agent.plugin import Halt
from acp_server.agent.user import Option, ask
from acp_server.base.display import Markdown
from acp_server.base.markdown import code
from acp_server.conversations.checkpoints import DraftSettling
from acp_server.conversations.entries import Reminded, Rewound
from acp_server.conversations.history import last_notice
from acp_server.features.drafts import commands, report
from acp_server.policy.modes import LABELS, Mode
from acp_server.policy.places import Places
from acp_server.workspace.draft.draft import Draft

_WHERE = "Where your changes go, from now on:"
_IN_DRAFT = (
    "To a private draft over the user's files. Your tools and commands see it, with what the user types meanwhile. "
    "The user's own files do not change until they send /apply, so say that your work is drafted, not done. "
    "What commands write to files that git ignores is never applied. "
    "Hooks, MCP tools and paths outside the workspace act on the real machine, which lacks the draft."
)
_FOR_REAL = "To the user's real files. What was in the draft is there only if they applied it."
_STAY = Option("stay", "Stay in the draft")
_APPLY = Option("apply", "Apply it")
_KEEP = Option("keep", "Keep it for later")
_DISCARD = Option("discard", "Discard it", allows=False)


class _Told:
    """What one agent's model knows."""

    def __init__(self) -> None:
        self.occasion: object = None  # for which its history was last searched
        self.conflicts: set[Path] = set()


class _Summary:
    text = ""
    of: object = None  # the draft's records


class DraftTurns:
    def __init__(self, agent: Agent, draft: Draft, places: Places) -> None:
        self._agent, self._draft, self._places = agent, draft, places
        self._kept_aside: object = None  # the records, when the user chose to go on without them

    def before_prompt(self) -> None:
        agent = self._agent
        self._follow_the_mode()
        for entry in reversed(agent.conversation.entries):
            if isinstance(entry, Reminded):
                break
            if isinstance(entry, DraftSettling):
                agent.notice(f"{code(entry.command)} was cut short. Nothing is lost: send it again to finish it.")
                agent.remind("The user began to apply the draft. Some of it may be in their real files by now.")
                break

    async def before_step(self, agent: Agent) -> None:
        if not agent.caller:
            self._follow_the_mode()
            if self._is_left_behind and agent.controls.mode is not Mode.PLAN:
                await self._ask_what_to_do()
        draft, told, history = agent.view.workspace.draft, agent.state[_Told], agent.conversation.history
        if told.occasion != (occasion := (bool(draft), history, history.rewrites, history.summary)):
            told.occasion, where = occasion, _IN_DRAFT if draft else _FOR_REAL
            if where != (last_notice(history.contents, _WHERE) or _FOR_REAL):
                agent.remind(f"{_WHERE}\n{where}")
        if draft:
            if agent.turn.steps == 0 and not agent.caller:
                await draft.files(on_error=_pass_over)
            self._tell_of_conflicts(agent, draft, told)

    async def sum_up(self) -> None:
        agent, summary = self._agent, self._agent.turn.state[_Summary]
        if agent.controls.in_draft and (files := await self._draft.files(on_error=_pass_over)):
            summary.of = self._draft.log.records
            summarise = partial(report.summary, files, list(agent.conversation.entries), agent.view.workspace)
            summary.text = await anyio.to_thread.run_sync(summarise)

    def after_prompt(self) -> None:
        agent, summary, entries = self._agent, self._agent.turn.state[_Summary], self._agent.conversation.entries
        was_cleared = Rewound(0) in entries[agent.turn.start :]
        if self._draft.paths and (was_cleared or (agent.turn.steps and agent.controls.in_draft)):
            agent.notice(summary.text if summary.of is self._draft.log.records else self._in_short())

    @property
    def _is_left_behind(self) -> bool:
        records = self._draft.log.records
        return bool(records) and self._agent.controls.mode is not Mode.DRAFT and records is not self._kept_aside

    def _follow_the_mode(self) -> None:
        """Until the user has said what becomes of the work, tools go on seeing it."""
        controls = self._agent.controls
        if controls.mode is Mode.DRAFT:
            self._kept_aside = None
        controls.stays_in_draft = controls.mode is Mode.DRAFT or self._is_left_behind

    async def _ask_what_to_do(self) -> None:
        agent, draft = self._agent, self._draft
        choice: Option | None = _KEEP
        if agent.user.present:
            text = (
                f"{self._holding()} In the mode {LABELS[agent.controls.mode][0]}, the agent works on your real files."
            )
            choice = await ask(
                agent.user, "What becomes of the draft?", [Markdown(text)], [_STAY, _APPLY, _KEEP, _DISCARD]
            )
        if choice is None:
            raise Halt(Stop.CANCELLED)
        if choice == _STAY:
            agent.controls.choose_mode(Mode.DRAFT)
            agent.user.emit(ControlsChanged())
            return
        if choice == _APPLY:
            held = draft.log.records
            agent.notice(await commands.apply(agent, draft, self._places, ""))
            if draft.paths and draft.paths == sorted(held):
                raise Halt(Stop.END_TURN, "The turn has stopped here, since the draft was not applied.")
        elif choice == _DISCARD:
            agent.notice(commands.discard(agent, draft, ""))
        if draft.paths:
            agent.notice(
                f"{self._holding()} It is kept aside: choose the mode Draft to go on with it, or send `/apply`."
            )
        self._kept_aside = draft.log.records
        self._follow_the_mode()

    def _tell_of_conflicts(self, agent: Agent, draft: Draft, told: _Told) -> None:
        new, told.conflicts = draft.conflicts.keys() - told.conflicts, set(draft.conflicts)
        if new:
            names = partial(agent.view.workspace.display_all, new)
            agent.remind(
                f"The user has changed {names()} where the draft changes it too. You see the draft's text, without "
                "their change, and it cannot be applied so. Tell them: after /discard PATH you can redo it."
            )
            if not agent.caller:
                agent.notice(f"Your changes to {names(code)} conflict with the draft. Your text is as you left it.")

    def _holding(self) -> str:
        paths = report.named(self._draft.log.records)
        return f"The draft holds {report.count(paths)}: {self._agent.view.workspace.display_all(paths, code)}."

    def _in_short(self) -> str:
        return f"{self._holding()} {report.NEXT_STEPS}"


def _pass_over(path: Path, error: Exception) -> None:
    """Whoever reads or applies the file will be told why it cannot be."""
