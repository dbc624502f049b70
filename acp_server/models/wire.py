"""Requests and replies in Gemini's REST format, which is also how history is kept.

Plain dictionaries go out as they came in, so a signature or a field that we don't know survives untouched, and a long
history costs no conversion.
"""

from collections.abc import AsyncGenerator, Iterable, Sequence
from dataclasses import field
from typing import Any, Literal, NotRequired, Protocol

from typing_extensions import TypedDict

from acp_server.base.values import value_type

Json = dict[str, Any]

#: Stands in for the signature of a call that this API did not make, or that it no longer accepts.
UNSIGNED = "skip_thought_signature_validator"

#: Purposes of a request.
MAIN, SUBAGENT, UTILITY, ROUTING, LOOP_CHECK = "main", "subagent", "utility", "routing", "loop_check"
COMPRESSION, DISTILLATION = "compression", "distillation"


class Blob(TypedDict):
    mimeType: str
    data: str


class FunctionCall(TypedDict):
    name: str
    args: NotRequired[Json]
    id: NotRequired[str]


class FunctionResponse(TypedDict):
    name: str
    response: dict[str, str]
    id: NotRequired[str]
    parts: NotRequired[list["Part"]]


class Opaque(TypedDict):
    """What a model needs back, unchanged, to go on with its reasoning. See `opaque_part`."""

    maker: str
    data: Json


class Part(TypedDict, total=False):
    text: str
    thought: bool
    thoughtSignature: str
    inlineData: Blob
    functionCall: FunctionCall
    functionResponse: FunctionResponse
    opaque: Opaque  # our own field, and alone in its part


class Content(TypedDict):
    role: Literal["user", "model"]
    parts: list[Part]


@value_type
class Request:
    model: str
    contents: Sequence[Content]
    system: str = ""
    declarations: Sequence[Json] = ()
    config: Json = field(default_factory=dict)  # merged into `generationConfig`
    builtin_tools: Sequence[Json] = ()  # those that the API runs itself, such as {"googleSearch": {}}
    aside: bool = False  # not a step of a turn; set by `ask_aside`
    purpose: str = MAIN  # or the name of a utility, for the statistics
    tool_mode: str = ""  # ANY forces a call, and NONE forbids one
    safety: Sequence[Json] = ()  # `safetySettings`
    owner: str | None = None  # for the text of another conversation: its provider, which alone may be sent this


#: These stand for any search, and any reading of a page, in asking where one may go.
WEB_REQUEST = Request("flash", (), builtin_tools=[{"googleSearch": {}}], purpose=UTILITY)
PAGE_REQUEST = Request("flash", (), builtin_tools=[{"urlContext": {}}], purpose=UTILITY)


class Model(Protocol):
    def stream(self, request: Request) -> AsyncGenerator[Json, None]:
        """Yield `GenerateContentResponse` chunks. Raises `ModelError`."""
        ...


def text_in(parts: Iterable[Part]) -> str:
    """The parts' text, without the thoughts."""
    return "".join(part.get("text") or "" for part in parts if not part.get("thought"))


def opaque_part(maker: str, data: Json) -> Part:
    """A part of a reply that is never shown, keeps its place in history, and goes back only to its maker.

    `maker` names the API and the model, as in `anthropic:work/claude-opus-4-5`: one provider can serve models that
    refuse each other's data. After `Fault.SIGNATURE`, history drops all such parts.
    """
    return {"opaque": {"maker": maker, "data": data}}


def opaque_in(part: Part, maker: str) -> Json | None:
    """The part's opaque data, if it has some from this maker."""
    opaque = part.get("opaque")
    return opaque["data"] if opaque and opaque["maker"] == maker else None


def count_in(usage: object, name: str) -> int:
    """A count of tokens, or 0: a bad one is no reason to throw a reply away."""
    count = usage.get(name) if isinstance(usage, dict) else None
    return count if isinstance(count, int) else 0
