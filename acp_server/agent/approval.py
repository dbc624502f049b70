"""The gate's decision: the policy's verdict, and the user's where the policy leaves it to them."""

import functools
from pathlib import Path

from acp_server.agent.agent import Agent
from acp_server.agent.call_card import CallCard
from acp_server.agent.events import Stop
from acp_server.agent.plugin import Call, Halt
from acp_server.agent.user import NoAnswerError, Option
from acp_server.config.files import ConfigError
from acp_server.policy.verdicts import Decision, Verdict
from acp_server.tools.read import READ_FILE
from acp_server.tools.tool import ToolError

_ALLOW = Option("allow", "Allow once")
_REJECT = Option("reject", "Reject", allows=False)
_REJECTED = "The user rejected this call. Don't try it another way; ask what they would like instead."


async def approve(agent: Agent, call: Call, card: CallCard, *, ask: bool) -> None:
    """Return if the call may run; otherwise raise `ToolError` with words for the model."""
    verdict = await agent.policy.judge(agent.action(call.tool, call.args, call.invocation.paths))
    if verdict.decision is Decision.DENY:
        raise ToolError(f"Denied by policy. {verdict.reason}".strip())
    call.invocation.withheld = functools.partial(_is_withheld, agent, call)
    if not ask or (verdict.decision is Decision.ALLOW and not call.must_ask):
        return
    if not agent.user.present:
        raise ToolError(f"Denied: this needs approval, and there is nobody to ask. {verdict.reason}".strip())
    mode = agent.controls.mode
    await _ask(agent, call, card, verdict, call.must_ask or verdict.reason)
    if agent.controls.mode is not mode:  # the user may have gone to plan mode with the dialog open
        await approve(agent, call, card, ask=False)


async def may_quote(agent: Agent, call: Call) -> bool:
    """Whether the model could have read the call's files for itself."""
    for path in call.invocation.paths:
        action = agent.action(READ_FILE, {"file_path": agent.view.workspace.display(path)}, [path])
        if (await agent.policy.judge(action)).decision is not Decision.ALLOW:
            return False
    return True


def _is_withheld(agent: Agent, call: Call, path: Path) -> bool:
    """The call's own paths have been judged already."""
    return path not in call.invocation.paths and agent.policy.withholds(agent.action(call.tool, call.args, [path]))


async def _ask(agent: Agent, call: Call, card: CallCard, verdict: Verdict, reason: str) -> None:
    grants = {Option(grant.id, grant.label, lasting=True): grant for grant in verdict.grants}
    for plugin in agent.plugins:
        plugin.before_dialog(agent, call, card.shown)
    try:
        chosen = await card.choose(reason, [_ALLOW, *grants, _REJECT])
    except NoAnswerError as error:
        raise ToolError(f"Not run: the user could not be asked ({error}).") from None
    if chosen is None:
        raise Halt(Stop.CANCELLED)
    if not chosen.allows:
        raise ToolError(_REJECTED, shown="You rejected this.")
    if chosen.new_text is not None:
        call.invocation.alter(chosen.new_text)
    if chosen in grants:
        try:
            grants[chosen].give()
        except ConfigError as error:
            agent.notice(f"The approval was not saved. {error}")
