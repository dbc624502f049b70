"""The latest steps of a conversation, read from its log, and short accounts of them for a side request. Pure."""

import json
from collections.abc import Callable, Sequence

from acp_server.base.values import value_type
from acp_server.conversations.entries import CallFinished, Entry, Replied
from acp_server.conversations.history import calls_in
from acp_server.conversations.sendable import valid_unicode
from acp_server.models.wire import FunctionCall, Json, Part

#: Masks the secrets in a text.
Hide = Callable[[str], str]


@value_type
class ModelStep:
    """A reply, with those of its calls that have ended."""

    words: str
    calls: list[tuple[FunctionCall, CallFinished]]


def steps_in(entries: Sequence[Entry]) -> list[ModelStep]:
    """The log also has the calls that were invalid or refused, which `after_call` never sees."""
    steps: list[ModelStep] = []
    asked: list[FunctionCall] = []
    for entry in entries:
        if isinstance(entry, Replied):
            asked = calls_in(entry.parts)
            steps.append(ModelStep(words_in(entry.parts), []))
        elif isinstance(entry, CallFinished) and entry.index < len(asked):
            steps[-1].calls.append((asked[entry.index], entry))
    for step in steps:
        step.calls.sort(key=lambda pair: pair[1].index)  # reads end in any order
    return steps


def words_in(parts: Sequence[Part]) -> str:
    return "\n".join(part["text"] for part in parts if part.get("text") and not part.get("thought"))


def gist(text: str, limit: int, hide: Hide) -> str:
    """Both ends of a long text. Secrets are masked first, since half of one would not be recognised."""
    text = hide(text)
    return text if len(text) <= limit else f"{text[: limit // 2]} […] {text[-limit // 2 :]}"


def as_json(facts: Json) -> str:
    return valid_unicode(json.dumps(facts, ensure_ascii=False))
