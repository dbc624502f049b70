"""What an external checker reads and writes: version 1.0.0 of Gemini CLI's safety checker protocol. Pure."""

from collections.abc import Sequence
from pathlib import Path

from acp_server.config.validation import CamelModel
from acp_server.models.wire import Content, Json, text_in
from acp_server.policy.checking import CheckerSpec
from acp_server.policy.verdicts import Action, Decision


class CheckerAnswer(CamelModel):
    decision: Decision
    reason: str | None = None


def checker_input(spec: CheckerSpec, action: Action, roots: Sequence[Path], history: Sequence[Content]) -> Json:
    context = {
        "environment": {"cwd": str(roots[0]), "workspaces": [str(root) for root in roots]},
        "history": {"turns": _turns(history)},
    }
    return {
        "protocolVersion": "1.0.0",
        "toolCall": {"name": action.tool, "args": dict(action.args)},
        "context": {key: value for key, value in context.items() if key in (spec.required_context or context)},
        "config": dict(spec.config),
    }


def _turns(history: Sequence[Content]) -> list[Json]:
    """Each message to the model, with its reply. Tool results have no text, so they stay out."""
    turns: list[Json] = []
    for content in history:
        text = text_in(content["parts"])
        if content["role"] == "user":
            turns.append({"user": {"text": text}, "model": {}})
            continue
        if not turns or turns[-1]["model"]:
            turns.append({"user": {"text": ""}})
        calls = [part["functionCall"] for part in content["parts"] if "functionCall" in part]
        turns[-1]["model"] = {"text": text, "toolCalls": calls}
    return turns
