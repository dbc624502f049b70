"""What the translations of a history into the chat, Messages and Responses APIs share. Pure."""

import json
from collections import deque

from acp_server.models.wire import Blob, FunctionCall, FunctionResponse, Json

COMMON_IMAGES = ("image/jpeg", "image/png", "image/gif", "image/webp")
TOOL_CHOICES = {"ANY": "required", "NONE": "none"}  # OpenAI's words, in both of its APIs
CACHE_MARK = {"cache_control": {"type": "ephemeral"}}  # Anthropic's, which OpenRouter passes on


class CallIds:
    """Gives each call an id of its own, since a server's may be missing or repeat. Results follow in the same order.

    An id depends only on the calls before it, so a longer history keeps its prefix.
    """

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._used: set[str] = set()
        self.unanswered: deque[str] = deque()

    def issue(self, wanted: object) -> str:
        call_id, number = wanted if isinstance(wanted, str) else "", len(self._used)
        while not call_id or call_id in self._used:
            number += 1
            call_id = f"{self._prefix}{number:08}"
        self._used.add(call_id)
        self.unanswered.append(call_id)
        return call_id


def call_in_words(call: FunctionCall) -> str:
    """For a request that has no tools."""
    return f"[Called {call['name']} with {json.dumps(call.get('args', {}), ensure_ascii=False)}]"


def result_text(result: FunctionResponse) -> str:
    """For an API that has no field to mark a failure."""
    response = result["response"]
    return f"Error: {response['error']}" if "error" in response else response.get("output", "")


def data_url(blob: Blob) -> str:
    return f"data:{blob['mimeType'].lower()};base64,{blob['data']}"


def left_out(kind: str, reason: str = "this model cannot read it") -> str:
    return f"[An attachment of type {kind} was left out, since {reason}.]"


def asking_for(schema: Json) -> str:
    """For the system prompt: a server may enforce a schema without showing it to the model, or ignore it."""
    return f"Answer with nothing but JSON that fits this schema: {json.dumps(schema)}"
