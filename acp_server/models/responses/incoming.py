"""A streamed response as Gemini's chunks. Pure."""

from collections.abc import Callable

from acp_server.models.errors import ModelError
from acp_server.models.event_fields import arguments_in, field_of
from acp_server.models.tool_fitting import FittedTools
from acp_server.models.wire import Json, Part, count_in, opaque_part

_WORDS = ("response.output_text.delta", "response.refusal.delta")
_THOUGHTS = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")
_ENDS = ("response.completed", "response.incomplete")
_CUT_BY = {"max_output_tokens": "MAX_TOKENS", "content_filter": "SAFETY"}
_STATUSES = {"server_error": 500, "server_is_overloaded": 503, "rate_limit_exceeded": 429, "": 500}  # any other is 400


class ReplyTranslator:
    """Translates one reply. Text passes at once, and the rest of an item when it is done."""

    def __init__(self, maker: str, tools: FittedTools, failure: Callable[[int, Json], ModelError]) -> None:
        """`failure` makes the error for a status and the server's error object."""
        self._maker, self._tools, self._failure = maker, tools, failure
        self._done = 0  # how far into the output the stream has come
        self._was_streamed = False  # the text of the item under way
        self._has_thought = self._has_reasoning = self._refused = False
        self._said_bytes = 0
        self._sources: dict[str, Json] = {}
        self._supports: list[Json] = []

    def add(self, event: object) -> Json:
        """A chunk, also for an event with nothing to show: it is a sign of life. Raises `ModelError`."""
        kind, parts = field_of(event, "type", str), list[Part]()
        if kind in _WORDS or kind in _THOUGHTS:
            self._was_streamed = True
            self._has_thought |= kind in _THOUGHTS
            text = field_of(event, "delta", str)
            parts = [{"text": text, "thought": True} if kind in _THOUGHTS else {"text": text}]
        elif kind == "response.reasoning_summary_part.added" and self._has_thought:
            parts = [{"text": "\n\n", "thought": True}]
        elif kind == "response.output_item.done":
            self._done = max(self._done, field_of(event, "output_index", int)) + 1
            parts = self._finish(field_of(event, "item", dict))
        elif kind in _ENDS:
            return self._end(field_of(event, "response", dict))
        elif kind in ("response.failed", "error"):
            error = event if kind == "error" else field_of(field_of(event, "response", dict), "error", dict)
            code, message = field_of(error, "code", str), field_of(error, "message", str)
            raise self._failure(_STATUSES.get(code, 400), {"code": code or None, "message": message or "it failed"})
        return {"candidates": [{"content": {"role": "model", "parts": parts}}]}

    def _end(self, response: Json) -> Json:
        rest = field_of(response, "output", list)[self._done :]
        parts = [part for item in rest for part in self._finish(item)]
        reason = "SAFETY" if self._refused else "STOP"
        if response.get("status") == "incomplete":
            cause = field_of(field_of(response, "incomplete_details", dict), "reason", str)
            reason = _CUT_BY.get(cause, cause or "OTHER")
        candidate: Json = {"content": {"role": "model", "parts": parts}, "finishReason": reason}
        if self._sources:
            chunks = [{"web": source} for source in self._sources.values()]
            candidate["groundingMetadata"] = {"groundingChunks": chunks, "groundingSupports": self._supports}
        return {"candidates": [candidate], "usageMetadata": _usage(field_of(response, "usage", dict))}

    def _finish(self, item: Json) -> list[Part]:
        was_streamed, self._was_streamed = self._was_streamed, False
        match field_of(item, "type", str):
            case "reasoning":
                return self._reasoning(item, was_streamed)
            case "message":
                text = "".join(map(self._words, field_of(item, "content", list)))
                return [*([] if was_streamed else [Part(text=text)]), *(self._marks(item, "phase") if text else [])]
            case "function_call":
                name, arguments = field_of(item, "name", str), field_of(item, "arguments", str)
                call = self._tools.own_call({"name": name, "args": arguments_in(arguments)})
                return [{"functionCall": call}, *self._marks(item, "call_id")]
        return []

    def _reasoning(self, item: Json, was_streamed: bool) -> list[Part]:
        summary = [field_of(piece, "text", str) for piece in field_of(item, "summary", list)]
        parts: list[Part] = [] if was_streamed or not summary else [{"text": "\n\n".join(summary), "thought": True}]
        if encrypted := field_of(item, "encrypted_content", str):  # without it, the id would name nothing stored
            self._has_reasoning = True
            kept = [{"type": "summary_text", "text": text} for text in summary]
            data = {"type": "reasoning", "id": field_of(item, "id", str), "summary": kept}
            parts.append(opaque_part(self._maker, data | {"encrypted_content": encrypted}))
        return parts

    def _marks(self, item: Json, name: str) -> list[Part]:
        """What must go back with an item. Its id ties it to the reasoning before it, and is refused without that."""
        names = (name, "id") if self._has_reasoning else (name,)
        marks = {name: value for name in names if (value := field_of(item, name, str))}
        return [opaque_part(self._maker, {"type": item["type"], **marks})] if marks else []

    def _words(self, piece: object) -> str:
        """A piece's text, whose citations are noted. They count characters, where Gemini's count bytes."""
        self._refused |= field_of(piece, "type", str) == "refusal"
        text: str = field_of(piece, "text", str) or field_of(piece, "refusal", str)
        for note in field_of(piece, "annotations", list):
            if url := field_of(note, "url", str):
                self._sources.setdefault(url, {"uri": url, "title": field_of(note, "title", str)})
                segment = {"endIndex": self._said_bytes + _size(text[: field_of(note, "end_index", int)])}
                self._supports.append({"segment": segment, "groundingChunkIndices": [list(self._sources).index(url)]})
        self._said_bytes += _size(text)
        return text


def _size(text: str) -> int:
    return len(text.encode(errors="surrogatepass"))


def _usage(usage: Json) -> Json:
    thoughts = count_in(usage.get("output_tokens_details"), "reasoning_tokens")
    return {
        "promptTokenCount": count_in(usage, "input_tokens"),
        "cachedContentTokenCount": count_in(usage.get("input_tokens_details"), "cached_tokens"),
        "cacheWriteTokenCount": count_in(usage.get("input_tokens_details"), "cache_write_tokens"),
        "candidatesTokenCount": max(count_in(usage, "output_tokens") - thoughts, 0),
        "thoughtsTokenCount": thoughts,
    }
