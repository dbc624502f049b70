"""A history as the API's `messages`. Pure.

Each content becomes at most one message, which later contents do not change, so a cached prefix holds.
"""

import re
from collections.abc import Collection, Iterator, Sequence

from acp_server.models.tool_fitting import FittedTools
from acp_server.models.translation import COMMON_IMAGES, CallIds, call_in_words, left_out
from acp_server.models.wire import Blob, Content, FunctionCall, FunctionResponse, Json, Part, opaque_in

THINKING = ("thinking", "redacted_thinking")
MAX_IMAGE_CHARACTERS = 5 * 2**20  # of base64
_CALL_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")


class MessageWriter:
    """Writes one request's messages. A thinking block comes out with the `prefix` that it was stored with."""

    def __init__(self, maker: str, tools: FittedTools | None, inputs: Sequence[str], refused: Collection[int]) -> None:
        """Without `tools`, calls and results are written as text. `refused` has the hashes of media to leave out."""
        self._maker, self._tools, self._inputs, self._refused = maker, tools, inputs, refused
        self._ids = CallIds("toolu_")

    def write(self, contents: Sequence[Content]) -> list[Json]:
        messages: list[Json] = []
        for content in contents:
            is_reply = content["role"] == "model"
            blocks = [block for part in content["parts"] for block in self._blocks(part, is_reply=is_reply)]
            if not is_reply:
                messages.append({"role": "user", "content": blocks or [_text("(Nothing was said.)")]})
            elif blocks := _in_order(blocks):
                messages.append({"role": "assistant", "content": blocks})
        if not messages or messages[-1]["role"] != "user":  # recent models refuse to go on from their own words
            messages.append({"role": "user", "content": [_text("Go on.")]})
        return messages

    def _blocks(self, part: Part, *, is_reply: bool) -> Iterator[Json]:
        if block := opaque_in(part, self._maker):
            if block.get("type") in THINKING:
                yield block
        elif call := part.get("functionCall"):
            yield self._call(call)
        elif result := part.get("functionResponse"):
            yield from self._result(result)
        elif "inlineData" in part and not is_reply:
            yield self._media(part["inlineData"])
        elif part.get("text", "").strip() and not part.get("thought"):  # the API refuses a blank text
            yield _text(part["text"])

    def _call(self, call: FunctionCall) -> Json:
        if self._tools is None:
            return _text(call_in_words(call))
        call_id = self._ids.issue(call.get("id") if _CALL_ID.fullmatch(str(call.get("id"))) else None)
        sent = self._tools.sent_call(call)
        return {"type": "tool_use", "id": call_id, "name": sent["name"], "input": sent.get("args", {})}

    def _result(self, result: FunctionResponse) -> list[Json]:
        """Results follow in the order of their calls."""
        response = result["response"]
        text = response.get("error", response.get("output", ""))
        text = text if text.strip() else "(No output.)"
        media = [self._media(part["inlineData"]) for part in result.get("parts", ()) if "inlineData" in part]
        if not self._ids.unanswered:
            return [_text(f"[{'Error from' if 'error' in response else 'Result of'} {result['name']}]\n{text}"), *media]
        failed = "error" in response and not media  # the API takes only text in an error
        content = [_text(text), *media] if media else text
        call_id = self._ids.unanswered.popleft()
        return [{"type": "tool_result", "tool_use_id": call_id, "is_error": failed, "content": content}]

    def _media(self, blob: Blob) -> Json:
        kind, data = blob["mimeType"].lower().replace("image/jpg", "image/jpeg"), blob["data"]
        source = {"type": "base64", "media_type": kind, "data": data}
        if hash(data) in self._refused or (kind in COMMON_IMAGES and len(data) > MAX_IMAGE_CHARACTERS):
            return _text(left_out(kind, "it is too large for the API, or damaged"))
        if kind in COMMON_IMAGES and "image" in self._inputs:
            return {"type": "image", "source": source}
        if kind == "application/pdf" and "pdf" in self._inputs:
            return {"type": "document", "source": source}
        return _text(left_out(kind))


def _in_order(blocks: list[Json]) -> list[Json]:
    """A reply as the API takes it: thinking only where it opens the reply and does not end it, and calls last."""
    if blocks and blocks[0]["type"] in THINKING and blocks[-1]["type"] not in THINKING:
        return blocks
    return sorted(without_thinking(blocks), key=lambda block: block["type"] == "tool_use")


def without_thinking(blocks: Sequence[Json]) -> list[Json]:
    return [block for block in blocks if block["type"] not in THINKING]


def _text(text: str) -> Json:
    return {"type": "text", "text": text}
