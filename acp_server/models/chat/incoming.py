"""A streamed chat completion as Gemini's chunks. Pure."""

import json
from dataclasses import dataclass

from acp_server.models.chat.call_repair import CallRepair, parsed
from acp_server.models.chat.quirks import Quirks
from acp_server.models.chat.reasoning import ReasoningRecord
from acp_server.models.chat.search import CitedPages
from acp_server.models.chat.think_tags import ThinkTags
from acp_server.models.chat.written_calls import Written, calls_written, may_be_a_call, seems_to_call
from acp_server.models.event_fields import field_of
from acp_server.models.reply import CALL_AS_TEXT, WAS_THINKING
from acp_server.models.tool_fitting import FittedTools
from acp_server.models.wire import Json, Part, count_in, opaque_part

_REASONS = {"length": "MAX_TOKENS", "content_filter": "SAFETY", "error": None, "abort": None}  # any other is STOP


@dataclass
class _Call:
    id: str
    name: str = ""
    arguments: str = ""
    extra: Json | None = None  # holds Gemini's signature

    @property
    def fields(self) -> Json:
        """What goes back with the call. A signature may name the call by its id."""
        return {key: value for key, value in (("id", self.id), ("extra_content", self.extra)) if value}


class ReplyTranslator:
    """Translates one reply. Text passes at once, unless it may be a call, and calls are held until they are whole."""

    def __init__(self, tools: FittedTools, quirks: Quirks) -> None:
        """`tools` are those that the model may call."""
        self._repair, self._quirks = CallRepair(tools), quirks
        self._tags, self._reasoning = ThinkTags(opens_thinking=quirks.opens_thinking), ReasoningRecord()
        self._answer = ""
        self._holds_answer = bool(self._repair.names)
        self._calls: list[_Call] = []
        self._by_index: dict[int, _Call] = {}
        self._reason: str | None = None
        self._refused = False
        self._pages = CitedPages()
        self.prompt_tokens = 0

    @property
    def reached_its_limit(self) -> bool:
        return self._reason == "MAX_TOKENS"

    def add(self, event: object) -> Json:
        """A chunk, also for an event with nothing to show: it is a sign of life. Raises `ModelError`."""
        choice: object = next(iter(field_of(event, "choices", list)), {})
        delta = field_of(choice, "delta", dict)
        parts: list[Part] = []
        words, thinking = _content(delta)
        self._reasoning.add_delta(delta)
        self._reasoning.add_text("thinking", thinking)
        if thought := field_of(delta, "reasoning_content", str) or field_of(delta, "reasoning", str) or thinking:
            self._tags.reasoning_came_apart()
            parts.append({"text": thought, "thought": True})
        refusal = field_of(delta, "refusal", str)
        self._refused |= bool(refusal)
        for piece in field_of(delta, "tool_calls", list):
            self._add_to_call(piece)
        self._pages.add(delta)
        if reason := field_of(choice, "finish_reason", str):
            self._reason = _REASONS.get(reason, "STOP")
        chunk = self._chunk(parts + self._tags.add(words + refusal))
        holders = (event, choice, field_of(event, "x_groq", dict))  # Kimi and Groq have places of their own
        if usage := next(filter(None, (field_of(holder, "usage", dict) for holder in holders)), None):
            chunk["usageMetadata"], self.prompt_tokens = _usage(usage), count_in(usage, "prompt_tokens")
        return chunk

    def add_rejected(self, generation: str) -> None:
        """Take in a call that the server itself found wrong, as Groq does. The gate will tell the model why."""
        calls = [_Call("", name, json.dumps(arguments)) for name, arguments in calls_written(generation)]
        self._calls += calls
        self._reason = "STOP" if calls else "MALFORMED_FUNCTION_CALL"

    def end(self) -> Json:
        reason = "SAFETY" if self._refused else self._reason
        chunk = self._chunk(self._tags.end(is_whole=reason == "STOP"))
        parts = chunk["candidates"][0]["content"]["parts"]
        written = self._written_calls() if reason == "STOP" and not self._calls else []
        if self._holds_answer and self._answer and not written:
            parts.append({"text": self._answer})
        calls = written or [(call.name, call.arguments) for call in self._calls]
        if reason == "STOP" and not calls and seems_to_call(self._answer, self._repair.offered_name):
            reason = CALL_AS_TEXT
        self._reasoning.add_text("tagged", self._tags.tagged if calls else "")
        if data := self._reasoning.data([call.fields for call in self._calls]):
            parts.append(opaque_part(self._quirks.maker, data))
        parts += [{"functionCall": self._repair.call(*call)} for call in calls]
        if "reasoning_content" in data.get("fields", ()):
            self._quirks.wants_reasoning = True
        if reason == "STOP":
            self._quirks.opens_thinking = self._tags.closed_alone
        chunk["candidates"][0] |= {"finishReason": reason} | self._pages.grounding()
        return chunk

    def _chunk(self, parts: list[Part]) -> Json:
        """The parts, less the start of an answer that may yet turn out to be a call."""
        shown: list[Part] = []
        chunk: Json = {"candidates": [{"content": {"role": "model", "parts": shown}}]}
        if self._tags.was_mistaken:
            chunk[WAS_THINKING], self._tags.was_mistaken = True, False
            shown += [{"text": self._answer, "thought": True}] if self._holds_answer else []
            self._answer, self._holds_answer = "", bool(self._repair.names)
        for part in parts:
            if part.get("thought"):
                shown.append(part)
                continue
            self._answer += part["text"]
            if not self._holds_answer:
                shown.append(part)
            elif not may_be_a_call(self._answer):
                self._holds_answer = False
                shown.append({"text": self._answer})
        return chunk

    def _written_calls(self) -> list[Written]:
        """Bare JSON is an answer like any other, unless it names a tool."""
        calls = calls_written(self._answer) if self._holds_answer else []
        is_bare = self._answer.lstrip().startswith(("{", "[{", "[\n", "[ "))
        return [] if is_bare and not all(self._repair.offered_name(name) for name, _ in calls) else calls

    def _add_to_call(self, piece: object) -> None:
        """Add a piece to its call.

        Some servers give every call the index 0, or none, and some repeat its id and name in each piece.
        """
        index, call_id = field_of(piece, "index", int), field_of(piece, "id", str)
        function = field_of(piece, "function", dict)
        name, arguments = field_of(function, "name", str), function.get("arguments") or ""
        call = self._by_index.get(index)
        if call is None or (
            name and call.name and (call_id != call.id if call_id else parsed(call.arguments) is not None)
        ):
            call = self._by_index[index] = _Call(call_id)
            self._calls.append(call)
        call.name, call.extra = call.name or name, call.extra or field_of(piece, "extra_content", dict)
        call.arguments += arguments if isinstance(arguments, str) else json.dumps(arguments)


def _content(delta: Json) -> tuple[str, str]:
    """Its text and its reasoning. Some servers send a list of typed pieces in place of a string."""
    if not isinstance(pieces := delta.get("content"), list):
        return field_of(delta, "content", str), ""
    thoughts = [thought for piece in pieces for thought in field_of(piece, "thinking", list)]
    return _text_of(pieces), _text_of(thoughts)


def _text_of(pieces: list[object]) -> str:
    return "".join(field_of(piece, "text", str) for piece in pieces)


def _usage(usage: Json) -> Json:
    thoughts = count_in(usage.get("completion_tokens_details"), "reasoning_tokens")
    details = usage.get("prompt_tokens_details")
    cached = count_in(usage, "prompt_cache_hit_tokens") or count_in(usage, "cached_tokens")  # DeepSeek's and Kimi's
    return {
        "promptTokenCount": count_in(usage, "prompt_tokens"),
        "cachedContentTokenCount": count_in(details, "cached_tokens") or cached,
        "cacheWriteTokenCount": count_in(details, "cache_write_tokens"),
        "candidatesTokenCount": max(count_in(usage, "completion_tokens") - thoughts, 0),
        "thoughtsTokenCount": thoughts,
        **_reported_cost(usage),
    }


def _reported_cost(usage: Json) -> Json:
    """OpenRouter's, in US dollars. With the user's own key there, `cost` is only its fee."""
    details = usage.get("cost_details") if usage.get("is_byok") else None
    parts = [usage.get("cost"), details.get("upstream_inference_cost") if isinstance(details, dict) else 0]
    amounts = [part for part in parts if isinstance(part, int | float)]
    return {"cost": sum(amounts)} if len(amounts) == len(parts) else {}
