"""Conseca: a model writes rules from the user's own words, and each call of the turn is judged by them.

The rules are written from nothing that the agent has read, so text planted in a file or a page cannot widen them.
"""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

import anyio

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Plugin
from acp_server.base.redaction import Redactor
from acp_server.config.files import packaged_text
from acp_server.config.validation import CamelModel
from acp_server.conversations.entries import Prompted
from acp_server.conversations.sendable import valid_unicode
from acp_server.models.catalog import resolve_model
from acp_server.models.errors import ModelError
from acp_server.models.side_requests import ask_aside_for
from acp_server.models.wire import Json, Model, Part, Request
from acp_server.policy.verdicts import Action, Decision, Verdict

EARLIER_PROMPTS = 5
MAX_CALL_CHARACTERS = 500_000


class _Rule(CamelModel):
    tool: str
    decision: Decision
    constraints: str


class _Rules(CamelModel):
    rules: list[_Rule]


class _Judgement(CamelModel):
    reason: str
    decision: Decision


class Conseca(Plugin):
    """A plug-in, to learn of prompts, and a `Checker`."""

    def __init__(self, model: Model, root: Path, redactor: Redactor, enabled: Callable[[], bool]) -> None:
        self._model = model
        self._root = root
        self._redactor = redactor
        self._enabled = enabled
        self._agent: Agent | None = None  # while the model has the turn
        self._rules: list[_Rule] | None = None
        self._deriving = anyio.Lock()

    async def before_prompt(self, agent: Agent) -> None:
        if agent.name is None:
            self._agent = None  # until the turn starts, a call is the user's own, as for `@file`

    async def before_turn(self, agent: Agent, prompt: Sequence[Part]) -> Sequence[Part]:
        if agent.name is None:  # a subagent's prompt is a model's words
            self._agent, self._rules = agent, None
        return prompt

    async def check(self, action: Action) -> Verdict:
        if self._agent is None or not self._enabled():
            return Verdict(Decision.ALLOW)
        try:
            rules = await self._derive(self._agent)
            return await self._judge(action, [rule for rule in rules if rule.tool == action.tool])
        except ModelError as error:
            return Verdict(Decision.DENY, f"Conseca could not check this call. {self._redactor.hide(str(error))}")

    async def _derive(self, agent: Agent) -> list[_Rule]:
        """Get the rules at the turn's first call, so a turn with none is free."""
        async with self._deriving:
            if self._rules is None:
                prompts = [entry for entry in agent.conversation.entries if isinstance(entry, Prompted) and entry.parts]
                *earlier, latest = [_own_words(prompt) for prompt in prompts[-EARLIER_PROMPTS - 1 :]] or [""]
                tools = [tool.declare() for tool in agent.available_tools()]
                facts = {"request": latest, "earlierRequests": earlier, "tools": tools}
                self._rules = (await ask_aside_for(_Rules, self._model, self._request("derive", facts))).rules
            return self._rules

    async def _judge(self, action: Action, rules: Sequence[_Rule]) -> Verdict:
        if all(rule.decision is Decision.DENY for rule in rules):
            return Verdict(Decision.DENY, f"Conseca: the user's request does not call for {action.tool}.")
        call = {"tool": action.tool, "args": dict(action.args)}
        if len(json.dumps(call, ensure_ascii=False)) > MAX_CALL_CHARACTERS:
            return Verdict(Decision.DENY, f"Conseca cannot check over {MAX_CALL_CHARACTERS:,} characters. Send less.")
        facts = {"rules": [rule.model_dump() for rule in rules], "call": call}
        judgement = await ask_aside_for(_Judgement, self._model, self._request("judge", facts))
        # The judge reads arguments that may be hostile, so it cannot grant more than the rules do.
        if judgement.decision is Decision.ALLOW and not any(rule.decision is Decision.ALLOW for rule in rules):
            return Verdict(Decision.ASK, f"Conseca: your request may not call for {action.tool}.")
        return Verdict(judgement.decision, f"Conseca: {judgement.reason}")

    def _request(self, task: str, facts: Json) -> Request:
        system = packaged_text(__file__, f"conseca_{task}.md")
        text = self._redactor.hide_known(json.dumps({"workspace": str(self._root)} | facts, ensure_ascii=False))
        return Request(
            resolve_model("flash"),
            [{"role": "user", "parts": [{"text": valid_unicode(text)}]}],
            system,
            purpose="conseca",
        )


def _own_words(prompt: Prompted) -> str:
    """What the user typed, less attached files. A slash command stands for its expansion."""
    typed = "".join(piece if isinstance(piece, str) else f" {piece.uri} " for piece in prompt.shown)
    return prompt.parts[0].get("text", typed) if typed.lstrip().startswith("/") else typed
