"""A request as the body of a chat completion. Pure."""

import json
from collections.abc import Iterator, Sequence

from acp_server.config.sections.acp_server import ProviderModel
from acp_server.models.chat.quirks import Quirks
from acp_server.models.chat.search import SEARCH_TOOL
from acp_server.models.generation import CHAT_NAMES
from acp_server.models.tool_fitting import FittedTools
from acp_server.models.translation import (
    CACHE_MARK,
    TOOL_CHOICES,
    CallIds,
    asking_for,
    call_in_words,
    data_url,
    left_out,
    result_text,
)
from acp_server.models.wire import UNSIGNED, Blob, Content, Json, Part, Request, opaque_in

_AUDIO_FORMATS = {"audio/wav": "wav", "audio/x-wav": "wav", "audio/mpeg": "mp3", "audio/mp3": "mp3"}


def body_of(request: Request, name: str, model: ProviderModel, tools: FittedTools, quirks: Quirks) -> Json:
    """The body to send. `name` is the server's own name for the model."""
    config, system = request.config, request.system
    body: Json = {"stream_options": {"include_usage": True}, **model.options}
    body |= {theirs: config[ours] for ours, theirs in CHAT_NAMES.items() if ours in config}
    if "max_tokens" in body:
        body[quirks.length_field] = body.pop("max_tokens")
    if "stream_options" in quirks.refused:
        del body["stream_options"]
    if model.reasoning_effort and (level := config.get("thinkingConfig", {}).get("thinkingLevel")):
        body["reasoning_effort"] = level
    if schema := config.get("responseJsonSchema"):
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
        system = f"{system}\n\n{asking_for(schema)}".lstrip()
    if request.declarations and model.tools:
        body["tools"] = [_tool(declaration) for declaration in tools.declarations]
        if request.tool_mode in TOOL_CHOICES:
            body["tool_choice"] = TOOL_CHOICES[request.tool_mode]
    if request.builtin_tools:
        body["tools"] = [SEARCH_TOOL]
    messages: list[Json] = [{"role": "system", "content": system}] if system else []
    messages += _taking_turns(_drafts(request.contents, model, tools, quirks))
    if quirks.caches_by_marks and "cache_control" not in quirks.refused and not request.aside:
        for end in {0, len(messages) - 1}:  # of the system prompt, and of the history
            messages[end] = _marked(messages[end])
    return body | {"model": name, "messages": messages, "stream": True}


def _marked(message: Json) -> Json:
    """The message with a mark on its last text, up to which the request is cached. A blank text takes none."""
    pieces = [_text(content)] if isinstance(content := message["content"], str) else list(content)
    for place in reversed(range(len(pieces))):
        if pieces[place].get("text", "").strip():
            pieces[place] = pieces[place] | CACHE_MARK
            return message | {"content": pieces}
    return message


def _tool(declaration: Json) -> Json:
    function = {"name": declaration["name"], "description": declaration["description"]}
    return {"type": "function", "function": function | {"parameters": declaration["parametersJsonSchema"]}}


def _taking_turns(drafts: Iterator[Json]) -> list[Json]:
    """Many chat templates insist that the two sides take turns."""
    messages: list[Json] = []
    for message in drafts:
        if messages and messages[-1]["role"] == message["role"] != "tool":
            message["content"] = messages.pop()["content"] + message["content"]
        messages.append(message)
    return [message | {"content": _plain_if_possible(message["content"])} for message in messages]


def _drafts(contents: Sequence[Content], model: ProviderModel, tools: FittedTools, quirks: Quirks) -> Iterator[Json]:
    ids = CallIds("c")  # Mistral's templates take nine letters or digits
    for content in contents:
        if content["role"] == "model":
            yield from _reply(content["parts"], model, tools, quirks, ids)
            continue
        pieces: list[Json] = []
        for part in content["parts"]:
            if not (result := part.get("functionResponse")):
                pieces += _pieces([part], model.inputs)
                continue
            text, name = result_text(result), tools.sent_name(result["name"])
            if ids.unanswered:
                yield {"role": "tool", "tool_call_id": ids.unanswered.popleft(), "content": [_text(text)]}
            else:
                pieces.append(_text(f"[Result of {name}]\n{text}"))
            if media := result.get("parts"):  # only a user's message can carry these
                pieces += [_text(f"[Attached by {name}]"), *_pieces(media, model.inputs)]
        if pieces:
            yield {"role": "user", "content": pieces}


def _reply(
    parts: Sequence[Part], model: ProviderModel, tools: FittedTools, quirks: Quirks, ids: CallIds
) -> Iterator[Json]:
    """The assistant's message, with its reasoning if this model made it. See `ReasoningRecord`."""
    kept = next(filter(None, (opaque_in(part, quirks.maker) for part in parts)), {})
    pieces, own_fields = list(_pieces(parts, ())), iter(kept.get("calls", ()))
    calls: list[Json] = []
    for call in (tools.sent_call(part["functionCall"]) for part in parts if "functionCall" in part):
        if not model.tools:
            pieces.append(_text(call_in_words(call)))
            continue
        function = {"name": call["name"], "arguments": json.dumps(call.get("args", {}), ensure_ascii=False)}
        fields: Json = next(own_fields, {})
        if quirks.wants_signatures and not calls and "reasoning_details" not in kept.get("fields", ()):
            fields = {"extra_content": {"google": {"thought_signature": UNSIGNED}}} | fields
        calls.append(
            _taken(fields, quirks) | {"id": ids.issue(fields.get("id")), "type": "function", "function": function}
        )
    if not (pieces or calls):
        return
    if thinking := kept.get("thinking"):
        pieces.insert(0, {"type": "thinking", "thinking": [_text(thinking)]})
    if tagged := kept.get("tagged"):
        pieces.insert(0, _text(f"<think>{tagged}</think>"))
    reasoning = kept.get("fields") or ({"reasoning_content": ""} if quirks.wants_reasoning else {})
    yield {"role": "assistant", "content": pieces, **_taken(reasoning, quirks)} | (
        {"tool_calls": calls} if calls else {}
    )


def _taken(fields: Json, quirks: Quirks) -> Json:
    return {name: value for name, value in fields.items() if name not in quirks.refused}


def _pieces(parts: Sequence[Part], inputs: Sequence[str]) -> Iterator[Json]:
    """The parts as chat content, less the thoughts that were shown."""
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
        return {"type": "image_url", "image_url": {"url": data_url(blob)}}
    if kind in _AUDIO_FORMATS and "audio" in inputs:
        return {"type": "input_audio", "input_audio": {"data": data, "format": _AUDIO_FORMATS[kind]}}
    if kind == "application/pdf" and "pdf" in inputs:
        return {"type": "file", "file": {"filename": "attachment.pdf", "file_data": data_url(blob)}}
    return _text(left_out(kind, "this model is not set up to read it"))


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _plain_if_possible(pieces: list[Json]) -> str | list[Json]:
    """The content as one string where it is all text, since not every server takes a list."""
    return "\n\n".join(piece["text"] for piece in pieces) if all("text" in piece for piece in pieces) else pieces
