"""When the user and the model hear of what an edit breaks: on its card, in its result, late, and as the turn ends."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Call
from acp_server.agent.tool import Proposal, Result
from acp_server.base.display import Block
from acp_server.features.code.editor_errors import added_in_editor, editor_errors, still_in_editor
from acp_server.features.code.findings import EDITOR, SYNTAX, Finding, Verdict
from acp_server.features.code.judge import Judge, with_origins
from acp_server.features.code.report import for_card, for_model, tellable
from acp_server.features.code.servers.session import LanguageServers
from acp_server.features.code.steps import Changes, combined, foreseen

CHECK_SECONDS = 3  # for all the edits of a step
LAST_CHECK_SECONDS = 5

_TOGETHER = "Together with the other edits of this step:"
_NEW = "New errors from your edits (made all the same):"
_LATE = "New errors from your earlier edits, which a check has just found:"
_LEFT = "Your edits left these errors. Mend them, or tell the user why they stay:"
_SLOW = "A language server is slow, so what it finds in an edit may come after the edit."

log = logging.getLogger(__name__)


@dataclasses.dataclass
class _Step:
    landed: Changes = ()
    is_reported: bool = True  # as far as `landed` goes
    verdicts: dict[Changes, Verdict] = dataclasses.field(default_factory=dict)
    baselines: dict[Path, list[Finding]] = dataclasses.field(default_factory=dict)  # the editor's errors before it
    patience: float = CHECK_SECONDS


@dataclasses.dataclass
class _Turn:
    step: _Step = dataclasses.field(default_factory=_Step)
    edits: dict[Path, Proposal] = dataclasses.field(default_factory=dict)  # of each file, from first to last
    sources: set[Path] = dataclasses.field(default_factory=set)
    blamed: list[Finding] = dataclasses.field(default_factory=list)
    has_heard_what_is_left: bool = False


class _Awaited(list[Verdict]):
    """Verdicts on landed edits that the model has yet to hear in full. They can outlast a turn."""


class _Foreseen:
    is_last = True  # of its step's edits


class Checks:
    def __init__(self, servers: LanguageServers, tasks: TaskGroup) -> None:
        self._servers, self._tasks = servers, tasks
        self._has_said_slow = False

    async def review(self, agent: Agent, call: Call) -> Sequence[Block]:
        step, workspace, proposals = agent.turn.state[_Turn].step, agent.view.workspace, call.invocation.proposals
        so_far = await combined(step.landed, proposals)
        changes = await foreseen(so_far, call.later(), workspace)
        call.state[_Foreseen].is_last = changes == so_far
        findings = (await self._verdict(agent, changes)).findings
        for path in (it.path for it in proposals if it.after is not None and it.path not in step.baselines):
            has_server = await self._servers.server_for(workspace, path)
            if not has_server and (errors := await editor_errors(workspace, path)) is not None:
                step.baselines[path] = errors
        own = {proposal.path for proposal in proposals}
        findings = [each for each in findings if each.source != SYNTAX or each.path in own]
        alone = {change.path for change in changes if change in proposals}
        is_own = changes == tuple(proposals) or all(each.source == SYNTAX and each.path in alone for each in findings)
        return [for_card(findings, workspace, "" if is_own else _TOGETHER)] if findings else []

    async def after_edit(self, agent: Agent, call: Call, result: Result) -> Result:
        turn, workspace = agent.turn.state[_Turn], agent.view.workspace
        step = turn.step
        step.landed, step.is_reported = await combined(step.landed, call.invocation.proposals), False
        for change in with_origins(step.landed):
            turn.edits[change.path] = dataclasses.replace(turn.edits.get(change.path, change), after=change.after)
        if not call.state[_Foreseen].is_last or not (findings := await self._report_step(agent)):
            return result
        told = await tellable(agent, findings, turn.edits, turn.sources)
        result = dataclasses.replace(result, blocks=[*result.blocks, for_card(findings, workspace)])
        return result.with_notes([for_model(told, workspace, _NEW)] if told else [])

    async def before_step(self, agent: Agent) -> None:
        turn = agent.turn.state[_Turn]
        # The step's last edit may have failed or been rejected, and left the others without it.
        findings = [] if turn.step.is_reported else await self._report_step(agent)
        for verdict in turn.step.verdicts.values():
            if verdict not in agent.state[_Awaited]:  # on edits that were never made
                verdict.scope.cancel()
        turn.step = _Step()
        await self._remind(agent, [*findings, *self._late(agent)], _LATE)

    async def after_answer(self, agent: Agent) -> bool:
        turn, workspace, left = agent.turn.state[_Turn], agent.view.workspace, []
        if turn.has_heard_what_is_left or not turn.edits:
            return False
        with anyio.move_on_after(LAST_CHECK_SECONDS):
            for verdict in agent.state[_Awaited]:
                await verdict.done.wait()
            left = self._late(agent)  # as they were found, in case there is no time to look again
            ours = [finding for finding in turn.blamed if finding.source != EDITOR]
            left = await Judge(workspace, self._servers).still_there(ours, turn.edits)
            left += await still_in_editor(workspace, [each for each in turn.blamed if each.source == EDITOR])
        turn.has_heard_what_is_left = await self._remind(agent, left, _LEFT)
        return turn.has_heard_what_is_left

    async def _report_step(self, agent: Agent) -> list[Finding]:
        """What is known of the edits that have landed. The rest is awaited."""
        step = agent.turn.state[_Turn].step
        if (first := step.verdicts.get(step.landed)) and first.is_partial and first.done.is_set():
            self._begin(agent, step.landed, Verdict(list(first.findings)))
        verdict = await self._verdict(agent, step.landed)
        if not verdict.done.is_set():
            agent.state[_Awaited].append(verdict)
        findings = list(verdict.findings)
        unparsed = {finding.path for finding in findings}
        changes = [change for change in step.landed if change.path not in unparsed]
        findings += await added_in_editor(agent.view.workspace, changes, step.baselines)
        # An edit that follows, as a command's changes to unsaved files do, is judged by itself.
        step.landed, step.is_reported, step.baselines = (), True, {}
        return self._blame(agent, findings, verdict)

    def _late(self, agent: Agent) -> list[Finding]:
        awaited = agent.state[_Awaited]
        done = [verdict for verdict in awaited if verdict.done.is_set()]
        awaited[:] = [verdict for verdict in awaited if not verdict.done.is_set()]
        told, late = agent.turn.state[_Turn].blamed, []
        for verdict in done:
            late += self._blame(agent, [each for each in verdict.findings if each not in told], verdict)
        return late

    def _blame(self, agent: Agent, findings: list[Finding], verdict: Verdict) -> list[Finding]:
        turn = agent.turn.state[_Turn]
        turn.blamed += findings
        turn.sources |= verdict.sources if findings else set()
        return findings

    async def _remind(self, agent: Agent, findings: Sequence[Finding], heading: str) -> bool:
        turn = agent.turn.state[_Turn]
        if told := await tellable(agent, findings, turn.edits, turn.sources):
            agent.remind(for_model(told, agent.view.workspace, heading))
        for problem in self._servers.news() if turn.edits else ():
            agent.main.notice(problem)
        return bool(told)

    async def _verdict(self, agent: Agent, changes: Changes) -> Verdict:
        """Waits while the step has patience left. The check goes on after that."""
        step = agent.turn.state[_Turn].step
        if changes not in step.verdicts:
            self._begin(agent, changes, Verdict())
        verdict, began = step.verdicts[changes], anyio.current_time()
        await verdict.parsed.wait()
        with anyio.move_on_after(step.patience):
            await verdict.done.wait()
        step.patience -= anyio.current_time() - began
        if not (verdict.done.is_set() or self._has_said_slow):
            self._has_said_slow = True
            agent.main.notice(_SLOW)
        return verdict

    def _begin(self, agent: Agent, changes: Changes, verdict: Verdict) -> None:
        agent.turn.state[_Turn].step.verdicts[changes] = verdict
        self._tasks.start_soon(self._judge, agent, changes, verdict)

    async def _judge(self, agent: Agent, changes: Changes, verdict: Verdict) -> None:
        try:
            with verdict.scope:
                await Judge(agent.view.workspace, self._servers).judge(changes, verdict)
        except Exception:  # it runs among the session's tasks, and a check must never end those
            log.exception("An edit could not be checked")
        finally:
            verdict.parsed.set()
            verdict.done.set()
