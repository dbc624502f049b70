"""A request as the body of a response. Pure."""

import hashlib
import json
from collections.abc import Collection, Iterator, Sequence

from acp_server.models.available import OwnModel
from acp_server.models.tool_fitting import FittedTools
from acp_server.models.translation import COMMON_IMAGES, TOOL_CHOICES, CallIds, data_url, left_out, result_text
from acp_server.models.wire import Blob, Content, FunctionResponse, Json, Part, Request, opaque_in

_SAMPLING = {"temperature": "temperature", "topP": "top_p"}
_FEWEST_OUTPUT_TOKENS = 16  # the API refuses a lower limit


def maker_of(model: OwnModel) -> str:
    return f"responses:{model.id}"


def body_of(request: Request, model: OwnModel, tools: FittedTools, refused: Collection[str] = ()) -> Json:
    """The body to send, less the optional parameters that the model has `refused`."""
    body: Json = {"model": model.name, "stream": True, "store": False}
    body |= {name: value for name, value in _optional(request, model, refused).items() if name not in refused}
    if schema := request.config.get("responseJsonSchema"):
        # Strict mode takes only schemas in which every property is required.
        shape = {"type": "json_schema", "name": "answer", "schema": schema, "strict": False}
        body["text"] = body.get("text", {}) | {"format": shape}
    if request.builtin_tools:
        body |= {"tools": [{"type": "web_search"}], "tool_choice": "required"}
    elif tools.declarations and model.settings.tools:
        body["tools"] = [_tool(declaration) for declaration in tools.declarations]
        if request.tool_mode in TOOL_CHOICES:
            body["tool_choice"] = TOOL_CHOICES[request.tool_mode]
    if request.system:
        body["instructions"] = request.system
    return body | {"input": _Items(model, tools).of(request.contents)}


def _optional(request: Request, model: OwnModel, refused: Collection[str]) -> Json:
    config, options = request.config, model.settings.options
    # Requests with one key go to one cache, and the system prompt is what they all begin with.
    found: Json = {"prompt_cache_key": hashlib.sha256(request.system.encode(errors="replace")).hexdigest()[:32]}
    found |= {name: value for name, value in options.items() if name not in ("model", "stream", "store")}
    if limit := config.get("maxOutputTokens"):
        found["max_output_tokens"] = max(limit, _FEWEST_OUTPUT_TOKENS)
    if not model.settings.reasoning_effort:
        return found | {theirs: config[ours] for ours, theirs in _SAMPLING.items() if ours in config}
    reasoning = ({} if request.aside else {"summary": "auto"}) | options.get("reasoning", {})
    if level := config.get("thinkingConfig", {}).get("thinkingLevel"):
        reasoning["effort"] = level.lower()
    if reasoning := {name: value for name, value in reasoning.items() if f"reasoning.{name}" not in refused}:
        return found | {"include": ["reasoning.encrypted_content"], "reasoning": reasoning}
    found.pop("reasoning", None)
    return found | {"include": ["reasoning.encrypted_content"]}


def _tool(declaration: Json) -> Json:
    """Unless told otherwise, the API makes a schema strict, and the model then fills in every optional parameter."""
    described = {"type": "function", "name": declaration["name"], "description": declaration["description"]}
    return described | {"parameters": declaration["parametersJsonSchema"], "strict": False}


class _Items:
    """The input items of one history. Each depends only on what precedes it, so a longer history keeps the prefix."""

    def __init__(self, model: OwnModel, tools: FittedTools) -> None:
        self._maker, self._inputs, self._tools = maker_of(model), model.settings.inputs, tools
        self._ids = CallIds("call_")

    def of(self, contents: Sequence[Content]) -> list[Json]:
        sides = {"model": self._reply, "user": self._prompt}
        return [item for content in contents for item in sides[content["role"]](content["parts"])]

    def _reply(self, parts: Sequence[Part]) -> list[Json]:
        items: list[Json] = []
        for part in parts:
            if data := opaque_in(part, self._maker):
                _restore(items, data)
            elif "functionCall" in part:
                call = self._tools.sent_call(part["functionCall"])
                arguments = json.dumps(call.get("args", {}), ensure_ascii=False, separators=(",", ":"))
                items.append({"type": "function_call", "call_id": "", "name": call["name"], "arguments": arguments})
            elif part.get("text") and not part.get("thought"):
                if items and "type" not in items[-1]:
                    items[-1]["content"] += part["text"]
                else:
                    items.append({"role": "assistant", "content": part["text"]})
        while items and items[-1].get("type") == "reasoning":  # the API refuses one that led to nothing
            items.pop()
        for item in items:
            if "call_id" in item:
                item["call_id"] = self._ids.issue(item["call_id"])
        return items

    def _prompt(self, parts: Sequence[Part]) -> Iterator[Json]:
        """Results come in the order of their calls."""
        for result in (part["functionResponse"] for part in parts if "functionResponse" in part):
            yield {
                "type": "function_call_output",
                "call_id": self._ids.unanswered.popleft(),
                "output": self._output(result),
            }
        if pieces := self._pieces(parts):
            yield {"role": "user", "content": pieces}

    def _output(self, result: FunctionResponse) -> str | list[Json]:
        text = result_text(result)
        return self._pieces([{"text": text}, *result["parts"]]) if result.get("parts") else text

    def _pieces(self, parts: Sequence[Part]) -> list[Json]:
        return [
            self._media(part["inlineData"]) if "inlineData" in part else _text(part["text"])
            for part in parts
            if part.get("text") or "inlineData" in part
        ]

    def _media(self, blob: Blob) -> Json:
        kind = blob["mimeType"].lower()
        if kind in COMMON_IMAGES and "image" in self._inputs:
            return {"type": "input_image", "image_url": data_url(blob), "detail": "auto"}
        if kind == "application/pdf" and "pdf" in self._inputs:
            return {"type": "input_file", "filename": "attachment.pdf", "file_data": data_url(blob)}
        return _text(left_out(kind))


def _restore(items: list[Json], data: Json) -> None:
    """Opaque data is a reasoning item, or else holds the id and the like of the text or call before it."""
    if data["type"] == "reasoning":
        items.append(data)
    elif items and items[-1].get("type", "message") == data["type"]:
        last = items[-1]
        last |= data
        if "id" in data and isinstance(text := last.get("content"), str):
            last |= {"status": "completed", "content": [{"type": "output_text", "text": text, "annotations": []}]}


def _text(text: str) -> Json:
    return {"type": "input_text", "text": text}
