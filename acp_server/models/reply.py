"""Streamed chunks, gathered into one reply that can go back into history. Pure."""

import re
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, cast

from acp_server.base.values import value_type
from acp_server.models.errors import passing
from acp_server.models.wire import Json, Part, text_in

#: What our own translations add to a chunk: a finish reason, a mark that the text so far was reasoning, and a warning.
CALL_AS_TEXT, WAS_THINKING, WARNING = "CALL_AS_TEXT", "wasThinking", "acpServerWarning"

_REFUSALS = {"SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "LANGUAGE", "MODEL_ARMOR"}
_UNFINISHED = {None, "FINISH_REASON_UNSPECIFIED", "CONTINUATION"}
_BROKEN = _UNFINISHED | {"MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL"}
_COUNTS = ("promptTokenCount", "cachedContentTokenCount", "candidatesTokenCount", "thoughtsTokenCount")

# The types of the fields that we read. A call is left to the gate, which tells the model what is wrong with it.
_PART = {"text": str, "thought": bool, "thoughtSignature": str, "inlineData": dict}
_CANDIDATE = {"content": {"parts": [_PART]}, "finishReason": str, "groundingMetadata": dict, "citationMetadata": dict}
_CHUNK = {"candidates": [_CANDIDATE], "promptFeedback": {"blockReason": str}, WARNING: str}


class Ending(Enum):
    COMPLETE = auto()
    MAX_TOKENS = auto()
    REFUSED = auto()
    EMPTY = auto()
    CALL_AS_TEXT = auto()  # complete, but for a call that could not be taken from its words
    BROKEN = auto()
    UNKNOWN = auto()


@value_type
class Usage:
    input: int = 0  # includes `cached`
    cached: int = 0
    output: int = 0  # excludes `thoughts`
    thoughts: int = 0


@dataclass
class Reply:
    parts: list[Part] = field(default_factory=list)
    reason: str | None = None
    blocked: bool = False
    usage: Usage = field(default_factory=Usage)
    grounding: Json = field(default_factory=dict)  # the last `groundingMetadata`
    citations: Json = field(default_factory=dict)  # the last `citationMetadata`

    def add(self, chunk: Json) -> list[Part]:
        """Take in a chunk, and return the parts that it brought. Raises `ModelError`."""
        check_chunk(chunk)
        if (usage := chunk.get("usageMetadata")) and isinstance(usage, dict):
            self.usage = Usage(*(_count(usage.get(name)) for name in _COUNTS))
        if reason := (chunk.get("promptFeedback") or {}).get("blockReason"):
            self.reason, self.blocked = reason, True
        if chunk.get(WAS_THINKING):
            self.parts = [part | {"thought": True} if _is_plain_text(part) else part for part in self.parts]
        candidate = (chunk.get("candidates") or [{}])[0]
        self.reason = candidate.get("finishReason") or self.reason
        self.grounding = candidate.get("groundingMetadata") or self.grounding
        self.citations = candidate.get("citationMetadata") or self.citations
        parts = [_without_nulls(part) for part in (candidate.get("content") or {}).get("parts") or ()]
        for part in parts:
            self._append(part)
        return parts

    @property
    def text(self) -> str:
        """The answer, without thoughts."""
        return text_in(self.parts)

    @property
    def ending(self) -> Ending:
        if self.blocked or (self.reason or "").removeprefix("IMAGE_") in _REFUSALS:
            return Ending.REFUSED
        if self.reason == "STOP":
            return Ending.COMPLETE if any(map(_says_something, self.parts)) else Ending.EMPTY
        if self.reason == CALL_AS_TEXT:
            return Ending.CALL_AS_TEXT
        if self.reason == "MAX_TOKENS":
            return Ending.MAX_TOKENS
        return Ending.BROKEN if self.reason in _BROKEN else Ending.UNKNOWN

    def _append(self, part: Part) -> None:
        last = self.parts[-1] if self.parts else None
        if not part:
            return
        if not _is_plain_text(part):
            self.parts.append(part)
        elif last and _is_plain_text(last) and last.get("thought") == part.get("thought"):
            last["text"] += part["text"]
        elif part.get("text"):
            self.parts.append(part.copy())


def check_chunk(chunk: Json) -> None:
    """Raise `ModelError`, of the kind that is retried, if a field has the wrong type."""
    if not _fits(chunk, _CHUNK):
        raise passing("The API sent a malformed reply.")


def _fits(value: Any, shape: Any) -> bool:
    if isinstance(shape, dict):
        return isinstance(value, dict) and all(
            value.get(key) is None or _fits(value[key], inner) for key, inner in shape.items()
        )
    if isinstance(shape, list):
        return isinstance(value, list) and all(_fits(item, shape[0]) for item in value)
    return isinstance(value, shape)


def _count(value: object) -> int:
    """A count of tokens, or 0: a bad one is no reason to throw a reply away."""
    return int(str(value)) if re.fullmatch(r"[0-9]{1,12}", str(value)) else 0


def _without_nulls(part: Json) -> Part:
    """The part without its null fields, which some gateways send."""
    return cast(Part, {key: value for key, value in part.items() if value is not None})


def _is_plain_text(part: Part) -> bool:
    """Whether a part is only text, and so can be joined. A signed one must go back exactly as it came."""
    return "text" in part and part.keys() <= {"text", "thought"}


def _says_something(part: Part) -> bool:
    return "functionCall" in part or (not part.get("thought") and bool(part.get("text", "").strip()))
