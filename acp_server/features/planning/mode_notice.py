"""Tells the model when plan mode begins and ends. Its tools and system prompt are the same in every mode."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Plugin
from acp_server.conversations.history import holds, last_notice
from acp_server.models.wire import Request
from acp_server.policy.modes import Mode

_HEADING = "The mode has changed."
_ON = "Plan mode is on: investigate and propose a plan. Change nothing."
_OFF = "Plan mode is off: you may make changes again."


class _Told:
    occasion: object = None  # for which the history was last searched


class ModeNotice(Plugin):
    def __init__(self, plans: Callable[[], Path]) -> None:
        self._plans = plans

    async def before_request(self, agent: Agent, request: Request) -> Request:
        """What the model knows is read from the history, since a word that was sent once may have been dropped."""
        is_planning, history, told = (
            agent.controls.mode is Mode.PLAN,
            agent.conversation.history,
            agent.turn.state[_Told],
        )
        if told.occasion == (occasion := (is_planning, history, history.rewrites)):
            return request
        told.occasion = occasion
        known = last_notice(history.contents, _HEADING)
        if known is None and not holds(history.contents, f"{_ON}\n</notice>"):  # as stored conversations may have it
            known = _OFF
        if known == (word := self._rules(agent) if is_planning else _OFF):
            return request
        agent.remind(f"{_HEADING}\n{word}")
        return dataclasses.replace(request, contents=agent.conversation.contents)

    def _rules(self, agent: Agent) -> str:
        tools = agent.offered_tools()
        lines = [_ON, f"Only Markdown files in {self._plans()} can be written."]
        if any(tool.name == "exit_plan_mode" for tool in tools):
            lines.append(
                "Write the plan there: the goal, the steps with their files, and how to check the result. "
                "Then call exit_plan_mode."
            )
        if denied := [tool.name for tool in tools if agent.is_denied(tool)]:
            lines.append(f"These tools are denied until it ends: {', '.join(denied)}.")
        return "\n".join(lines)
