"""Plans each command before the gate prepares it, asks for its grants, and writes back a formatter's changes."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial

from acp_server.agent.agent import Agent
from acp_server.agent.gate import run_call
from acp_server.agent.plugin import Answer, Call, Command, CommandError, Halt, Plugin
from acp_server.agent.tool import Result, Tool
from acp_server.base.markdown import code, inert
from acp_server.config.files import ConfigError
from acp_server.features.shell.command_tool import RunCommand, command_tool
from acp_server.features.shell.job_tools import answer_about_jobs, ended_jobs, job_tools
from acp_server.features.shell.results import CommandResult
from acp_server.features.shell.sandboxing.grants import Grants, LastingGrants
from acp_server.features.shell.sandboxing.hiding import ReadRules
from acp_server.features.shell.shell import Shell
from acp_server.features.shell.unsaved.overlay import Rewrite
from acp_server.features.shell.unsaved.saving import Saving
from acp_server.policy.modes import Mode
from acp_server.policy.tool_names import WRITE_FILE
from acp_server.policy.verdicts import Grant
from acp_server.workspace.errors import FileError
from acp_server.workspace.staleness import BufferState
from acp_server.workspace.view import View

_BUTTON_ROOM = 30
_UNCONFINED = (
    "Commands are not confined, since no sandbox works here: they have your rights, and see only what is saved. "
    "`acp-server doctor` says more."
)
_UNCONFINED_DRAFT = (
    "No sandbox confines commands here. This one runs in the draft's copy of the project, but nothing keeps it from "
    "changing your own files, their dependencies or the repository."
)
_HIDES_IN_PART = (
    "The sandbox cannot hide all that is ignored here from commands that run unasked, since there is too much. "
    "In `.geminiignore`, name a folder in place of its files."
)


class ShellPlugin(Plugin):
    def __init__(
        self, shell: Shell, durations: Callable[[], Sequence[str]] = lambda: ("conversation", "project")
    ) -> None:
        """`durations` says how long the settings let a grant last."""
        self._shell, self._durations = shell, durations
        self._lasting = LastingGrants(shell.sandbox.roots()[0])
        self._tools = [command_tool(shell), *job_tools(shell)]
        self._warned = self._hides_in_part = False

    async def facts(self) -> dict[str, str]:
        return {"Sandbox": await self._shell.sandbox.describe()}

    def tools(self) -> Sequence[Tool]:
        return self._tools

    def commands(self) -> Sequence[Command]:
        return [
            Command("shells", "List the background jobs, or show or stop one", self._jobs, "[PID | stop PID]"),
            Command("sandbox", "Show what commands were granted, or take it back", self._sandbox, "[forget]"),
        ]

    async def before_prompt(self, agent: Agent) -> None:
        workspace = agent.view.workspace
        if not (draft := workspace.draft):
            await self._shell.overlays.notice_discards(workspace)
        elif draft not in self._shell.drafts and draft.folder.is_dir():
            await self._shell.in_draft(draft).recover(workspace)

    async def before_step(self, agent: Agent) -> None:
        if agent.name is None:  # beside a subagent, another's card may still be open
            self._shell.terminals.release(only_exited=True)
            if self._shell.jobs:
                may_read = any(tool.name == "read_background_output" for tool in agent.available_tools())
                if ended := ended_jobs(self._shell, with_output=may_read):
                    agent.remind(ended)
        if (draft := agent.view.workspace.draft) and (commands := self._shell.drafts.get(draft)):
            for news in commands.take_news():
                agent.remind(news)

    async def before_call(self, agent: Agent, call: Call) -> None:
        if not isinstance(call.invocation, RunCommand):
            return
        if not self._warned:
            await self._say_what_is_lost(agent)
        in_draft = bool(agent.view.workspace.draft)
        strict = in_draft or agent.controls.mode is Mode.SANDBOXED
        plan = partial(call.invocation.plan, self._granted(agent), strict=strict, notify=agent.notice)
        try:
            needs = await plan(rules=_read_rules(agent))
        except FileError as error:
            call.ask(f"The sandbox cannot tell what to hide from this command. {inert(str(error))}")
            needs = await plan()
        if in_draft and not (backend := await self._shell.sandbox.backend()):
            call.ask(_UNCONFINED_DRAFT)
        elif in_draft and backend and not backend.can_go_offline:
            call.ask(f"This command would have the network, which {backend.name} cannot turn off here.")
        if call.invocation.command.hidden.is_partial and not self._hides_in_part:
            self._hides_in_part = True
            agent.notice(_HIDES_IN_PART)
        if needs:
            opened = "".join(f"\n- **May** {code(phrase)}" for phrase in needs.phrases())
            why = "\n\nGit cannot do all of its work without that." if call.invocation.command.git.asked else ""
            call.ask(f"This command needs more than the sandbox allows:\n{opened}{why}", self._lasting_answers(needs))
        if agent.user.present and agent.controls.mode is not Mode.YOLO:
            await _offer_to_save(agent, call, call.invocation.saving)

    async def after_call(self, agent: Agent, call: Call, result: Result) -> Result:
        if not isinstance(call.own_result, CommandResult):
            return result
        rewrites, outcomes = call.own_result.rewrites, []
        try:
            for rewrite in rewrites:
                outcomes.append(await _write_back(agent, rewrite))
        except Halt as halt:
            names = agent.view.workspace.display_all(rewrite.path for rewrite in rewrites[len(outcomes) :])
            halt.add_note("\n".join([*outcomes, f"The turn was stopped, so the change to {names} was not kept."]))
            raise
        return result.with_notes(outcomes)

    async def after_answer(self, agent: Agent) -> bool:
        await self._shell.terminals.settle()
        return False

    def after_prompt(self, agent: Agent) -> None:
        self._shell.terminals.release()

    async def close(self) -> None:
        await self._shell.sandbox.close()

    async def _jobs(self, agent: Agent, rest: str) -> str:
        return await answer_about_jobs(self._shell, rest)

    async def _sandbox(self, agent: Agent, rest: str) -> str:
        match rest.strip().lower():
            case "forget":
                self._lasting.forget()
                return "The grants for this conversation and this project are forgotten."
            case "":
                granted = "".join(f"\n- {code(phrase)}" for phrase in self._granted(agent).phrases())
                more = f"Commands may also:\n{granted}\n\n`/sandbox forget` takes that back." if granted else ""
                offline = agent.controls.mode is Mode.SANDBOXED or agent.controls.in_draft
                state = await self._shell.sandbox.describe(offline=offline)
                return f"Sandbox: {state}. {more}".strip()
        raise CommandError("Use /sandbox, or /sandbox forget.")

    def _granted(self, agent: Agent) -> Grants:
        try:
            return self._lasting.current() if self._durations() else Grants()
        except ConfigError as error:
            agent.notice(f"{error} Its grants are not used; mend it, or run `/sandbox forget`.")
            return self._lasting.for_conversation

    def _lasting_answers(self, needs: Grants) -> list[Grant]:
        # An editor cuts a long button short, which would hide how long the answer lasts.
        scope = f"any command to {needs}" if len(str(needs)) <= _BUTTON_ROOM else "any command this access"
        answers = [
            Grant("conversation", scope, partial(self._lasting.remember, needs)),
            Grant("project", scope, partial(self._lasting.save, needs)),
        ]
        return [answer for answer in answers if answer.id in self._durations()]

    async def _say_what_is_lost(self, agent: Agent) -> None:
        sandbox = self._shell.sandbox
        backend, lost = await sandbox.backend(), await sandbox.passed_over()
        self._warned = True
        if lost:
            agent.notice(lost)
        elif not backend and self._shell.options().sandbox is None:
            agent.notice(_UNCONFINED)


def _read_rules(agent: Agent) -> ReadRules:
    reading, policy = agent.read_action(), agent.policy
    return ReadRules(
        reading.mode,
        policy.restrictions(reading),
        lambda path: policy.withholds(dataclasses.replace(reading, paths=[path])),
    )


async def _offer_to_save(agent: Agent, call: Call, saving: Saving) -> None:
    """Ask to save the user's typing. No answer to this lasts."""
    if typed := await saving.typing():
        files = "1 file" if len(typed) == 1 else f"{len(typed)} files"
        answers = [
            Answer("save", f"Save {files} and run", partial(saving.agree, typed)),
            Answer("allow", "Run on the saved text"),
        ]
        names = partial(agent.view.workspace.display_all, mark=code)
        reason = f"This command sees your unsaved changes only if they are saved: {names(file.path for file in typed)}"
        if changed := [file.path for file in typed if file.state is BufferState.OVERRULED]:
            reason += f"\n\nSaving replaces a version on disk that the editor has not loaded: {names(changed)}"
        call.ask(reason, answers=answers)


async def _write_back(agent: Agent, rewrite: Rewrite) -> str:
    """The command gets a view of its own, whose base is the text that it was shown. Typing since then is merged."""
    view = await View.knowing(agent.view.workspace, rewrite.path, rewrite.before)
    args = {"file_path": str(rewrite.path), "content": rewrite.after}
    edit = await run_call(agent, WRITE_FILE, args, view=view)
    name = view.workspace.display(rewrite.path)
    if edit.failed:
        return f"The command's change to {name}, which has unsaved text, was not kept. {edit.text}"
    return f"The command changed {name}, which had unsaved text. That was applied as an edit."
