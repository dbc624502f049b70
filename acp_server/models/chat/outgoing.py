"""A request as the body of a chat completion. Pure."""

import json
from collections import deque
from collections.abc import Iterator, Sequence

from acp_server.config.sections.acp_server import ProviderModel
from acp_server.models.chat.search import SEARCH_TOOL
from acp_server.models.generation import CHAT_NAMES
from acp_server.models.wire import Blob, Content, Json, Part, Request

_TOOL_CHOICES = {"ANY": "required", "NONE": "none"}
_AUDIO_FORMATS = {"audio/wav": "wav", "audio/x-wav": "wav", "audio/mpeg": "mp3", "audio/mp3": "mp3"}


def body_of(request: Request, name: str, model: ProviderModel) -> Json:
    """The body to send. `name` is the server's own name for the model."""
    config, system = request.config, request.system
    body: Json = {"stream_options": {"include_usage": True}, **model.options}
    body |= {theirs: config[ours] for ours, theirs in CHAT_NAMES.items() if ours in config}
    if model.reasoning_effort and (level := config.get("thinkingConfig", {}).get("thinkingLevel")):
        body["reasoning_effort"] = level
    if schema := config.get("responseJsonSchema"):
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
        # A server may enforce the schema without showing it to the model, or ignore it.
        system = f"{system}\n\nAnswer with nothing but JSON that fits this schema: {json.dumps(schema)}".lstrip()
    if request.declarations and model.tools:
        body["tools"] = [_tool(declaration) for declaration in request.declarations]
        if request.tool_mode in _TOOL_CHOICES:
            body["tool_choice"] = _TOOL_CHOICES[request.tool_mode]
    if request.builtin_tools:
        body["tools"] = [SEARCH_TOOL]
    messages = [{"role": "system", "content": system}] if system else []
    return body | {"model": name, "messages": messages + _messages(request.contents, model), "stream": True}


def _tool(declaration: Json) -> Json:
    schema = declaration.get("parametersJsonSchema") or {}
    function = {"name": declaration["name"], "description": declaration.get("description", "")}
    return {"type": "function", "function": function | {"parameters": {"type": "object", "properties": {}} | schema}}


def _messages(contents: Sequence[Content], model: ProviderModel) -> list[Json]:
    messages: list[Json] = []
    for message in _drafts(contents, model):
        # Many chat templates insist that the two sides take turns.
        if messages and messages[-1]["role"] == message["role"] != "tool":
            message["content"] = messages.pop()["content"] + message["content"]
        messages.append(message)
    return [message | {"content": _plain_if_possible(message["content"])} for message in messages]


def _drafts(contents: Sequence[Content], model: ProviderModel) -> Iterator[Json]:
    """Calls are numbered afresh, since ids may be missing or repeat. Results follow in the order of their calls."""
    count = 0
    unanswered: deque[str] = deque()
    for content in contents:
        is_reply = content["role"] == "model"
        pieces: list[Json] = []
        calls: list[Json] = []
        for part in content["parts"]:
            if call := part.get("functionCall"):
                function = {"name": call["name"], "arguments": json.dumps(call.get("args", {}), ensure_ascii=False)}
                if model.tools:
                    count += 1
                    unanswered.append(f"c{count:08}")  # Mistral's templates take nine letters or digits
                    calls.append({"id": unanswered[-1], "type": "function", "function": function})
                else:
                    pieces.append(_text(f"[Called {function['name']} with {function['arguments']}]"))
            elif result := part.get("functionResponse"):
                response = result["response"]
                text = f"Error: {response['error']}" if "error" in response else response.get("output", "")
                if unanswered:
                    yield {"role": "tool", "tool_call_id": unanswered.popleft(), "content": [_text(text)]}
                else:
                    pieces.append(_text(f"[Result of {result['name']}]\n{text}"))
                if media := result.get("parts"):  # only a user's message can carry these
                    pieces += [_text(f"[Attached by {result['name']}]"), *_pieces(media, model.inputs)]
            else:
                pieces += _pieces([part], () if is_reply else model.inputs)
        if calls:
            yield {"role": "assistant", "content": pieces, "tool_calls": calls}
        elif pieces:
            yield {"role": "assistant" if is_reply else "user", "content": pieces}


def _pieces(parts: Sequence[Part], inputs: Sequence[str]) -> Iterator[Json]:
    """The parts as chat content, less thoughts and signatures, which only the model that made them can use."""
    for part in parts:
        if part.get("thought"):
            continue
        if part.get("text"):
            yield _text(part["text"])
        elif "inlineData" in part:
            yield _media(part["inlineData"], inputs)


def _media(blob: Blob, inputs: Sequence[str]) -> Json:
    kind, data = blob["mimeType"].lower(), blob["data"]
    if kind.startswith("image/") and "image" in inputs:
        return {"type": "image_url", "image_url": {"url": f"data:{kind};base64,{data}"}}
    if kind in _AUDIO_FORMATS and "audio" in inputs:
        return {"type": "input_audio", "input_audio": {"data": data, "format": _AUDIO_FORMATS[kind]}}
    if kind == "application/pdf" and "pdf" in inputs:
        return {"type": "file", "file": {"filename": "attachment.pdf", "file_data": f"data:{kind};base64,{data}"}}
    return _text(f"[An attachment of type {kind} was left out, since this model is not set up to read it.]")


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _plain_if_possible(pieces: list[Json]) -> str | list[Json]:
    """The content as one string where it is all text, since not every server takes a list."""
    return "\n\n".join(piece["text"] for piece in pieces) if all("text" in piece for piece in pieces) else pieces
