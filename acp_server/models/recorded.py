"""Recording a model's replies and playing them back, in Gemini CLI's format: one JSON object a line."""

import contextlib
import json
from collections import deque
from collections.abc import AsyncGenerator
from pathlib import Path

import anyio

from acp_server.config.files import ConfigError, read_text
from acp_server.models.errors import Fault, ModelError
from acp_server.models.wire import LOOP_CHECK, ROUTING, Json, Model, Request

_STREAMED = "generateContentStream"
_WHOLE = "generateContent"
_MAX_RECORDING_BYTES = 200_000_000


class Playback:
    """Plays recorded replies back.

    Steps of a turn take the streamed replies in order. Side requests take the whole ones, in their own order.
    """

    def __init__(self, path: Path) -> None:
        text = read_text(path, limit=_MAX_RECORDING_BYTES)
        if text is None:
            raise ConfigError(f"{path}: no such file. --record-responses makes one.")
        self._path = path
        self._replies: deque[list[Json]] = deque()
        self._asides: deque[list[Json]] = deque()
        for number, line in enumerate(text.split("\n"), 1):
            if line.strip():
                self._add(line, f"{path}, line {number}")

    async def stream(self, request: Request) -> AsyncGenerator[Json, None]:
        replies, what = (self._asides, "replies to side requests") if request.aside else (self._replies, "replies")
        if not replies:
            raise ModelError(Fault.OTHER, f"{self._path} has no more {what}.", "Record it again.")
        for chunk in replies.popleft():
            await anyio.lowlevel.checkpoint()
            yield chunk

    def _add(self, line: str, place: str) -> None:
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            raise ConfigError(f"{place}: not valid JSON. Each line holds one whole reply.") from None
        match record:
            case {"method": "generateContentStream", "response": [*chunks]} if all(isinstance(c, dict) for c in chunks):
                self._replies.append(chunks)
            case {"method": "generateContent", "response": dict(response)}:
                self._asides.append([response])
            case {"method": "countTokens" | "embedContent"}:
                pass
            case _:
                raise ConfigError(f'{place}: expected {{"method": "{_STREAMED}", "response": [CHUNK, ...]}}.')


class Recorder:
    def __init__(self, model: Model, path: Path) -> None:
        try:
            path.open("ab").close()
        except OSError as error:
            raise ConfigError(f"{path} cannot be written: {error.strerror}.") from error
        self._model = model
        self._path = anyio.Path(path)

    async def stream(self, request: Request) -> AsyncGenerator[Json, None]:
        chunks = []
        async with contextlib.aclosing(self._model.stream(request)) as stream:
            async for chunk in stream:
                chunks.append(chunk)
                yield chunk
        if request.purpose in (ROUTING, LOOP_CHECK):  # a playback makes no such requests
            return
        method, response = (_WHOLE, _joined(chunks)) if request.aside else (_STREAMED, chunks)
        async with await self._path.open("a", encoding="utf-8") as file:
            await file.write(json.dumps({"method": method, "response": response}) + "\n")


def _joined(chunks: list[Json]) -> Json:
    """One response with the parts of every chunk, and the last value of every other field."""
    response: Json = {}
    candidate: Json = {}
    parts: list[Json] = []
    for chunk in chunks:
        response |= chunk
        for first in (chunk.get("candidates") or [])[:1]:
            candidate |= first
            parts += (first.get("content") or {}).get("parts") or []
    return response | {"candidates": [candidate | {"content": {"role": "model", "parts": parts}}]}
