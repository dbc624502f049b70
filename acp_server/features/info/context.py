"""`/context`: what fills the model's window."""

import json
from collections import Counter
from collections.abc import Callable

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Command
from acp_server.agent.prefix import instructions
from acp_server.base.markdown import code, table
from acp_server.conversations.messages import Source, tokens_in
from acp_server.models.catalog import resolve_model
from acp_server.models.wire import Request

_PARTS = {
    Source.SUMMARY: "Summary of earlier work",
    Source.PROMPT: "Your prompts and attachments",
    Source.NOTE: "Notices",
    Source.REPLY: "The model's replies",
    Source.RESULTS: "Tool results",
}


def context_command(threshold: Callable[[], float]) -> Command:
    async def show(agent: Agent, rest: str) -> str:
        history, models = agent.conversation.history, agent.controls.available_models
        model = models.answering_model(Request(resolve_model(models.meant(agent.controls.model)), ()))
        window, parts = models.window(model), await _estimates(agent)
        used = parts.total() if history.correction is None else max(history.tokens + history.correction, 1)
        scale = used / max(parts.total(), 1)  # to the provider's last count
        sizes = [
            *((part, round(size * scale)) for part, size in parts.items() if size),
            ("Free", max(window - used, 0)),
        ]
        return "\n\n".join(
            [
                f"About {used:,} of the {window:,} tokens of {code(model)} are in use.",
                table(["Part", "Tokens", "Share"], [(part, f"{n:,}", f"{n / window:.1%}") for part, n in sizes]),
                f"Older history is summarised at {threshold():.0%}. `/compress` does that now.",
            ]
        )

    return Command("context", "Show what fills the model's context window", show)


async def _estimates(agent: Agent) -> Counter[str]:
    parts = Counter({"System prompt, with context files": tokens_in(await instructions(agent))})
    for tool in agent.offered_tools():
        parts["MCP tools" if tool.mcp_server else "Built-in tools"] += tokens_in(json.dumps(tool.declare()))
    for message in agent.conversation.history.messages:
        parts[_PARTS[message.source]] += message.tokens
    return parts
