"""A streamed chat completion as Gemini's chunks. Pure."""

import json
from dataclasses import dataclass
from typing import Any

from acp_server.models.chat.search import CitedPages
from acp_server.models.errors import passing
from acp_server.models.wire import Json, Part, count_in

_REASONS = {"length": "MAX_TOKENS", "content_filter": "SAFETY", "error": None, "abort": None}  # any other is STOP
_OPEN, _CLOSE = "<think>", "</think>"


@dataclass
class _Call:
    id: str
    name: str = ""
    arguments: str = ""

    def whole(self) -> Json:
        """The finished call as a part.

        Arguments that are not JSON go to the gate as they came, and it tells the model so.
        """
        try:
            args = json.loads(self.arguments.strip() or "{}")
            json.dumps(args, allow_nan=False)  # Python reads NaN, which would spoil every later request
        except (ValueError, RecursionError):
            args = self.arguments
        return {"functionCall": {"name": self.name, "args": args}}


class ReplyTranslator:
    """Translates one reply. Text passes at once, and calls are held until they are whole."""

    def __init__(self) -> None:
        self._words = _ThinkTags()
        self._calls: list[_Call] = []
        self._by_index: dict[int, _Call] = {}
        self._reason: str | None = None
        self._refused = False
        self._pages = CitedPages()

    def add(self, event: object) -> Json:
        """A chunk, also for an event with nothing to show: it is a sign of life. Raises `ModelError`."""
        choice: object = next(iter(_field(event, "choices", list)), {})
        delta = _field(choice, "delta", dict)
        parts: list[Part] = []
        words, thinking = _content(delta)
        if thought := _field(delta, "reasoning_content", str) or _field(delta, "reasoning", str) or thinking:
            parts.append({"text": thought, "thought": True})
        refusal = _field(delta, "refusal", str)
        self._refused |= bool(refusal)
        parts += self._words.add(words + refusal)
        for piece in _field(delta, "tool_calls", list):
            self._add_to_call(piece)
        self._pages.add(delta)
        if reason := _field(choice, "finish_reason", str):
            self._reason = _REASONS.get(reason, "STOP")
        chunk: Json = {"candidates": [{"content": {"role": "model", "parts": parts}}]}
        if usage := _field(event, "usage", dict):
            chunk["usageMetadata"] = _usage(usage)
        return chunk

    def end(self) -> Json:
        parts = [*self._words.end(), *(call.whole() for call in self._calls)]
        reason = "SAFETY" if self._refused else self._reason
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": reason}
        return {"candidates": [candidate | self._pages.grounding()]}

    def _add_to_call(self, piece: object) -> None:
        """Add a piece to its call.

        Some servers give every call the index 0, or none, and some repeat its id and name in each piece.
        """
        index, call_id = _field(piece, "index", int), _field(piece, "id", str)
        function = _field(piece, "function", dict)
        name, arguments = _field(function, "name", str), function.get("arguments") or ""
        call = self._by_index.get(index)
        if call is None or (name and call.name and (call_id != call.id if call_id else _is_json(call.arguments))):
            call = self._by_index[index] = _Call(call_id)
            self._calls.append(call)
        call.name = call.name or name
        call.arguments += arguments if isinstance(arguments, str) else json.dumps(arguments)


class _ThinkTags:
    """Splits off reasoning that a server has left at the start of the text, in tags that a chunk may cut."""

    def __init__(self) -> None:
        self._held = ""
        self._thinking = self._answering = False

    def add(self, text: str) -> list[Part]:
        self._held += text
        if self._answering:
            return self.end()
        if not self._thinking:
            start = self._held.lstrip()
            if not start.startswith(_OPEN):
                self._answering = not _OPEN.startswith(start)
                return self.end() if self._answering else []
            self._thinking, self._held = True, start.removeprefix(_OPEN)
        thought, closed, rest = self._held.partition(_CLOSE)
        if closed:
            self._held, self._thinking, self._answering = rest, False, True
            return [*_parts(thought, thought=True), *self.end()]
        thought, self._held = thought[: -len(_CLOSE)], thought[-len(_CLOSE) :]
        return _parts(thought, thought=True)

    def end(self) -> list[Part]:
        text, self._held = self._held, ""
        return _parts(text, thought=self._thinking)


def _content(delta: Json) -> tuple[str, str]:
    """Its text and its reasoning. Some servers send a list of typed pieces in place of a string."""
    if not isinstance(pieces := delta.get("content"), list):
        return _field(delta, "content", str), ""
    thoughts = [thought for piece in pieces for thought in _field(piece, "thinking", list)]
    return _text_of(pieces), _text_of(thoughts)


def _text_of(pieces: list[object]) -> str:
    return "".join(_field(piece, "text", str) for piece in pieces)


def _parts(text: str, *, thought: bool) -> list[Part]:
    part: Part = {"text": text, "thought": True} if thought else {"text": text}
    return [part] if text else []


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _field(holder: object, name: str, kind: type) -> Any:
    """A field's value, or the empty value of its kind if it is missing or null."""
    if not isinstance(holder, dict) or not isinstance(holder.get(name), kind | None):
        raise passing("The server sent a malformed reply.")
    return holder.get(name) or kind()


def _usage(usage: Json) -> Json:
    thoughts = count_in(usage.get("completion_tokens_details"), "reasoning_tokens")
    return {
        "promptTokenCount": count_in(usage, "prompt_tokens"),
        "cachedContentTokenCount": count_in(usage.get("prompt_tokens_details"), "cached_tokens"),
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
