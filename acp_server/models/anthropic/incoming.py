"""The events of a streamed message as Gemini's chunks. Pure."""

import json
from collections import Counter
from typing import Any, cast

from acp_server.models.anthropic.grounding import Grounding
from acp_server.models.anthropic.messages import THINKING
from acp_server.models.anthropic.outgoing import Outgoing
from acp_server.models.errors import passing
from acp_server.models.wire import FunctionCall, Json, Part, count_in, opaque_part

_FINISH_REASONS = {
    "end_turn": "STOP",
    "tool_use": "STOP",
    "stop_sequence": "STOP",
    "max_tokens": "MAX_TOKENS",
    "model_context_window_exceeded": "MAX_TOKENS",
    "refusal": "SAFETY",
    "schema_enforcement_failed": "MALFORMED_RESPONSE",
}
_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")


class ReplyTranslator:
    """Reads one reply, which is several messages where the API pauses a long search."""

    def __init__(self, request: Outgoing) -> None:
        self._request = request
        self.blocks: list[Json] = []  # the whole ones, as the API takes them back
        self.stop_reason: str | None = None
        self._open: dict[int, Json] = {}
        self._usages: list[dict[str, int]] = []
        self._grounding = Grounding()
        self._has_broken_call = False

    def add(self, event: object) -> Json:
        """The chunk for an event. Even an empty one shows that the model is at work. Raises `ModelError`."""
        try:
            return self._read(event)
        except (KeyError, IndexError, TypeError, AttributeError):
            raise passing("The API sent a malformed reply.") from None

    def end(self) -> Json:
        reason = _FINISH_REASONS.get(self.stop_reason or "", self.stop_reason)
        if reason == "STOP" and (self._has_broken_call or self._open):
            reason = "MALFORMED_FUNCTION_CALL"
        return {"candidates": [{"finishReason": reason, **self._grounding.metadata()}], **self._usage()}

    def _read(self, event: Any) -> Json:
        parts: list[Part] = []
        match event["type"]:
            case "message_start":
                self.stop_reason = None
                self._usages.append({})
                return self._count(event["message"].get("usage"))
            case "message_delta":
                self.stop_reason = event["delta"].get("stop_reason") or self.stop_reason
                return self._count(event.get("usage"))
            case "content_block_start":
                block = self._open[event["index"]] = dict(event["content_block"])
                parts = self._gap_before(block) + self._shown(block)
            case "content_block_delta":
                _extend(self._open[event["index"]], event["delta"])
                parts = self._shown(event["delta"])
            case "content_block_stop":
                parts = self._close(self._open.pop(event["index"]))
        return {"candidates": [{"content": {"role": "model", "parts": parts}}]} if parts else {}

    def _gap_before(self, block: Json) -> list[Part]:
        """A break between the words before a search and those after it. Other texts are pieces of one sentence."""
        follows_search = self.blocks and self.blocks[-1]["type"].endswith("_tool_result")
        return (
            self._shown({"text": "\n\n"}) if block["type"] == "text" and follows_search and self._grounding.end else []
        )

    def _shown(self, piece: Json) -> list[Part]:
        if text := piece.get("text"):
            self._grounding.advance(text)
            return [{"text": text}]
        return [{"text": thought, "thought": True}] if (thought := piece.get("thinking")) else []

    def _close(self, block: Json) -> list[Part]:
        if arguments := block.pop("partial_json", ""):
            try:
                block["input"] = json.loads(arguments)
            except (ValueError, RecursionError):  # as when the length limit cuts a call
                self._has_broken_call = True
                return []
        self.blocks.append(block)
        self._grounding.note(block)
        if block["type"] in THINKING:
            return [opaque_part(self._request.maker, block | {"prefix": self._request.prefix})]
        if block["type"] == "tool_use":
            call = cast(FunctionCall, {"name": block["name"], "args": block.get("input", {}), "id": block["id"]})
            return [{"functionCall": self._request.tools.own_call(call)}]
        return []

    def _count(self, usage: Json | None) -> Json:
        """A message's counts are running totals, and a later event may leave some out."""
        counts = {name: count_in(usage, name) for name in _COUNTS}
        counts["thinking_tokens"] = count_in((usage or {}).get("output_tokens_details"), "thinking_tokens")
        self._usages[-1] |= {name: count for name, count in counts.items() if count}
        return self._usage()

    def _usage(self) -> Json:
        total = sum(map(Counter, self._usages), Counter[str]())
        fresh, read, written, output = (total[name] for name in _COUNTS)
        usage = {
            "promptTokenCount": fresh + read + written,
            "cachedContentTokenCount": read,
            "cacheWriteTokenCount": written,
            "candidatesTokenCount": max(output - total["thinking_tokens"], 0),
            "thoughtsTokenCount": total["thinking_tokens"],
        }
        return {"usageMetadata": usage}


def _extend(block: Json, delta: Json) -> None:
    for key in delta.keys() & {"text", "thinking", "signature", "partial_json"}:
        block[key] = (block.get(key) or "") + delta[key]
    if "citation" in delta:
        block["citations"] = [*(block.get("citations") or ()), delta["citation"]]
