"""Caps each tool result before it enters the history, and keeps the whole of it in a file."""

import dataclasses
from collections.abc import Callable

import anyio.to_thread

from acp_server.agent.agent import Agent
from acp_server.agent.observations import OutputCut
from acp_server.agent.plugin import Call, Plugin
from acp_server.agent.tool import Result
from acp_server.base.redaction import Redactor
from acp_server.conversations.messages import tokens_in
from acp_server.features.compression.archive import Archive
from acp_server.features.compression.budget import Budget
from acp_server.features.compression.clipping import characters_for, clip_to_tokens
from acp_server.features.compression.summariser import Summariser
from acp_server.models.catalog import resolve_model
from acp_server.models.errors import ModelError

MAX_DISTILLED_TOKENS = 200_000
_MAX_DIGEST_TOKENS = 1_000
_DISTILLER = "flash-lite"
# These page their own output, and record which lines the model saw.
_PAGED = ("read_file", "read_many_files")


class OutputCap(Plugin):
    def __init__(self, budget: Callable[[], Budget], archive: Archive, redactor: Redactor) -> None:
        self._budget, self._archive, self._redactor = budget, archive, redactor

    async def after_call(self, agent: Agent, call: Call, result: Result) -> Result:
        budget, text = self._budget(), result.text
        limit = budget.output_characters if budget.output_characters > 0 else len(text)
        if budget.managed:
            limit = min(limit, characters_for(budget.managed.distillation.max_output_tokens, text))
        if len(text) <= limit or call.tool.name in _PAGED:
            return result
        shown = await self._clip(text, limit)
        if budget.managed and tokens_in(text) > budget.managed.distillation.summarization_threshold_tokens:
            shown += await self._distil(agent, text)
        agent.report(OutputCut(call.tool.name, len(text), len(shown), limit))
        output, notes = result.output and await self._clip(result.output, limit), await self._clip(result.notes, limit)
        seen = [each for each in result.seen if each.own]
        return dataclasses.replace(result, text=shown, output=output, notes=notes, seen=seen)

    async def _clip(self, text: str, limit: int) -> str:
        return await anyio.to_thread.run_sync(self._archive.clip, text, limit) if len(text) > limit else text

    async def _distil(self, agent: Agent, text: str) -> str:
        summariser = Summariser(agent.model, resolve_model(_DISTILLER), self._redactor)
        try:
            summary = await summariser.output(clip_to_tokens(self._redactor.hide_known(text), MAX_DISTILLED_TOKENS))
        except ModelError:
            return ""  # both ends and the file are still there
        return f"\n\n[A model's summary of the whole output:]\n{clip_to_tokens(summary, _MAX_DIGEST_TOKENS)}"
