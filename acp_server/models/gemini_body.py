"""A request as the body that Gemini takes. Pure.

History is in Gemini's format already, so most contents go out as the very objects that they are.
"""

import functools
import itertools
from collections.abc import Callable

from acp_server.models.catalog import nests_media
from acp_server.models.memo import ContentMemo
from acp_server.models.tool_fitting import GEMINI_RULES, FittedTools, fit_tools
from acp_server.models.wire import Content, Json, Part, Request

_NESTING_TYPES = ("image/", "application/pdf")
_BEFORE_MEDIA: Content = {"role": "model", "parts": [{"text": "(Waiting for the attachments.)"}]}


class BodyBuilder:
    """Fits each content once, for as long as the tools and the kind of model stay the same."""

    def __init__(self) -> None:
        self._fitted_for: tuple[FittedTools, bool] | None = None
        self._contents: ContentMemo[list[Content]]

    def build(self, request: Request) -> tuple[Json, Callable[[Json], None]]:
        """The body, and what puts our own names back into the calls of each chunk of its reply."""
        tools = fit_tools(request.declarations, GEMINI_RULES)
        if (wanted := (tools, nests_media(request.model))) != self._fitted_for:
            self._fitted_for, self._contents = wanted, ContentMemo(functools.partial(_fitted, *wanted))
        contents = list(itertools.chain.from_iterable(self._contents.map(request.contents)))
        return _settings(request, tools) | {"contents": contents}, functools.partial(_restore_calls, tools)


def _restore_calls(tools: FittedTools, chunk: Json) -> None:
    for candidate in chunk.get("candidates") or ():
        for part in (candidate.get("content") or {}).get("parts") or ():
            match part:
                case {"functionCall": {"name": str()}}:
                    part["functionCall"] = tools.own_call(part["functionCall"])


def _settings(request: Request, tools: FittedTools) -> Json:
    body: Json = {}
    if request.system:
        body["systemInstruction"] = {"parts": [{"text": request.system}]}
    if request.declarations:
        body["tools"] = [{"functionDeclarations": tools.declarations}]
        body["generationConfig"] = {"thinkingConfig": {"includeThoughts": True}}
    if request.declarations and request.tool_mode:
        body["toolConfig"] = {"functionCallingConfig": {"mode": request.tool_mode}}
    if request.builtin_tools:
        body["tools"] = [*body.get("tools", ()), *request.builtin_tools]
    if request.config:
        body["generationConfig"] = body.get("generationConfig", {}) | request.config
    if request.safety:
        body["safetySettings"] = request.safety
    return body


def _fitted(tools: FittedTools, can_nest: bool, content: Content) -> list[Content]:
    """The content, and after it any media that its function responses cannot hold.

    Nothing may sit beside the responses, and a gateway may join two contents of one role, so the model's comes between.
    """
    parts: list[Part] = []
    later: list[Part] = []
    for part in content["parts"]:
        if call := part.get("functionCall"):
            parts.append(part | {"functionCall": tools.sent_call(call)})
        elif "functionResponse" in part:
            response = part["functionResponse"].copy()
            response["name"] = tools.sent_name(response["name"])
            media = response.pop("parts", [])
            if nested := [each for each in media if can_nest and _is_nesting_type(each)]:
                response["parts"] = nested
            if moved := [each for each in media if each not in nested]:
                later += [{"text": f"[Attached by {response['name']}]"}, *moved]
            parts.append(part | {"functionResponse": response})
        elif "opaque" not in part:  # only other providers make those
            parts.append(part)
    fitted: Content = content if parts == content["parts"] else {"role": content["role"], "parts": parts}
    return [fitted, _BEFORE_MEDIA, {"role": "user", "parts": later}] if later else [fitted]


def _is_nesting_type(part: Part) -> bool:
    return part["inlineData"]["mimeType"].lower().startswith(_NESTING_TYPES)
