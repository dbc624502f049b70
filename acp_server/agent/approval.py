"""The gate's decision: the policy's verdict, and the user's where the policy leaves it to them."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from acp_server.agent.agent import Agent
from acp_server.agent.call_card import CallCard
from acp_server.agent.events import Stop
from acp_server.agent.plugin import Call, Concern, Halt
from acp_server.agent.tool import Reach, ToolError
from acp_server.agent.user import NoAnswerError, Option
from acp_server.config.files import ConfigError
from acp_server.policy.verdicts import Action, Decision, Grant

_ALLOW = Option("allow", "Allow once")
_REJECT = Option("reject", "Reject", allows=False)
_LASTING = {"conversation": "Allow {} in this conversation", "project": "Always allow {} in this project"}
_REJECTED = "The user rejected this call. Don't try it another way; ask what they would like instead."


async def approve(agent: Agent, call: Call, card: CallCard, *, ask: bool) -> bool:
    """Whether the user was asked, and said yes. Raises `ToolError`, with words for the model, if it may not run."""
    action, reach = agent.action(call.tool, call.args, call.invocation.paths), await call.invocation.reach()
    verdict = await agent.policy.judge(_reaching(action, reach))
    if verdict.decision is Decision.DENY:
        raise ToolError(f"Denied by policy. {verdict.reason}".strip())
    concerns = [
        *([Concern(verdict.reason, verdict.grants)] if verdict.decision is Decision.ASK else []),
        *call.concerns,
    ]
    if not (ask and concerns):
        return False
    if not agent.user.present:
        raise ToolError(f"Denied: this needs approval, and there is nobody to ask. {_reasons(concerns)}".strip())
    mode = agent.controls.mode
    await _ask(agent, call, card, concerns)
    if agent.controls.mode is not mode:  # the user may have gone to plan mode with the dialog open
        await approve(agent, call, card, ask=False)
    return True


def _reaching(action: Action, reach: Reach) -> Action:
    parts = [
        _reaching(Action(each.tool, action.mode, each.args, each.paths, subagent=action.subagent), each.reach)
        for each in reach.equivalents
    ]
    return dataclasses.replace(action, edits=reach.edits, reads=reach.reads, secrets=reach.secrets, parts=parts)


async def may_quote(agent: Agent, path: Path) -> bool:
    """Whether the model could have read the file for itself, unasked."""
    if agent.view.workspace.secret_files.secrecy(path):
        return False
    return (await agent.policy.judge(agent.read_action(path))).decision is Decision.ALLOW


def is_withheld(agent: Agent, call: Call, path: Path) -> bool:
    """Whether the policy keeps from the model a file that the call comes upon. Its own paths are judged already."""
    return path not in call.invocation.paths and agent.policy.withholds(agent.action(call.tool, call.args, [path]))


def _reasons(concerns: Sequence[Concern]) -> str:
    return "\n\n".join(dict.fromkeys(concern.reason for concern in reversed(concerns) if concern.reason))


def _lasting_options(concerns: Sequence[Concern]) -> dict[Option, list[Grant]]:
    """The lasting answers that settle every concern, so the call won't ask again."""
    options = {}
    for length, label in _LASTING.items():
        grants = [grant for concern in concerns for grant in concern.grants if grant.id == length]
        if len(grants) == len(concerns):
            options[Option(length, label.format(" and ".join(grant.scope for grant in grants)), lasting=True)] = grants
    return options


async def _ask(agent: Agent, call: Call, card: CallCard, concerns: Sequence[Concern]) -> None:
    grants = _lasting_options(concerns)
    answers = {Option(answer.id, answer.label): answer for concern in concerns for answer in concern.answers}
    for listener in call.on_dialog:
        listener(call, card.shown)
    try:
        chosen = await card.choose(_reasons(concerns), [*(answers or [_ALLOW]), *grants, _REJECT])
    except NoAnswerError as error:
        raise ToolError(f"Not run: the user could not be asked ({error}).") from None
    if chosen is None:
        raise Halt(Stop.CANCELLED)
    if not chosen.allows:
        raise ToolError(_REJECTED, shown="You rejected this.")
    if chosen.new_text is not None:
        call.invocation.alter(chosen.new_text)
    if chosen in answers:
        answers[chosen].take()
    for grant in grants.get(chosen, ()):
        try:
            grant.give()
        except ConfigError as error:
            agent.notice(f"The approval was not saved. {error}")
