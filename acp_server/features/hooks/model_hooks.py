"""The hooks round a request, and the text-only form in which they see and change requests and replies."""

import contextlib
import dataclasses
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence

from acp_server.agent.events import Stop
from acp_server.agent.plugin import Halt
from acp_server.base.values import value_type
from acp_server.config.files import ConfigError
from acp_server.features.hooks.answers import Answers, Message, RequestChange, Response, ToolChoice
from acp_server.features.hooks.hook import Event
from acp_server.models.catalog import resolve_model, takes_thinking_level
from acp_server.models.reply import check_chunk
from acp_server.models.wire import Content, Json, Model, Part, Request, text_in

_CONFIG = ("temperature", "maxOutputTokens", "topP", "topK")


@value_type
class HookedModel:
    model: Model
    fire: Callable[[Event, Callable[[], Json]], Awaitable[Answers | None]]
    tell: Callable[[str], None]

    async def stream(self, request: Request) -> AsyncGenerator[Json, None]:
        if before := await self.fire(Event.BEFORE_MODEL, lambda: {"llm_request": _request_as_seen(request)}):
            made_up = before.last(lambda output: output.llm_response)
            if reason := before.stop or ("" if made_up else before.denial):
                raise Halt(Stop.END_TURN, reason)
            if made_up:
                yield _changed_chunk({"candidates": [{"finishReason": "STOP"}]}, made_up)
                return
            for change in before.each(lambda output: output.llm_request):
                request = self._changed(request, change)
        seen = _request_as_seen(request)
        if selection := await self.fire(Event.BEFORE_TOOL_SELECTION, lambda: {"llm_request": seen}):
            request = _with_tools(request, selection.each(lambda output: output.tool_config))
        yield {}  # the wait for the model starts now
        async with contextlib.aclosing(self.model.stream(request)) as chunks:
            async for chunk in chunks:
                yield await self._reviewed(seen, chunk)

    async def _reviewed(self, request: Json, chunk: Json) -> Json:
        check_chunk(chunk)
        after = await self.fire(Event.AFTER_MODEL, lambda: {"llm_request": request, "llm_response": _as_seen(chunk)})
        if after and (reason := after.stop or after.denial):
            raise Halt(Stop.END_TURN, reason)
        response = after.last(lambda output: output.llm_response) if after else None
        return _changed_chunk(chunk, response) if response else chunk

    def _changed(self, request: Request, change: RequestChange) -> Request:
        model, config = request.model, request.config | change.config.model_dump(by_alias=True, exclude_none=True)
        try:
            model = resolve_model(change.model) if change.model else model
        except ConfigError as error:
            self.tell(f"A BeforeModel hook asked for a model that is not used: {error}")
        if model != request.model and not takes_thinking_level(model):
            config.pop("thinkingConfig", None)
        system = [request.system, *(message.content for message in change.messages if message.role == "system")]
        contents = _with_messages(request.contents, [each for each in change.messages if each.role != "system"])
        request = dataclasses.replace(
            request, model=model, config=config, contents=contents, system="\n\n".join(filter(None, system))
        )
        return _with_tools(request, [change.tool_config] if change.tool_config else [])


def _request_as_seen(request: Request) -> Json:
    messages = [
        {"role": each["role"], "content": text} for each in request.contents if (text := text_in(each["parts"]))
    ]
    config = {key: request.config[key] for key in _CONFIG if key in request.config}
    return {"model": request.model, "messages": messages, "config": config}


def _with_messages(contents: Sequence[Content], messages: Sequence[Message]) -> list[Content]:
    """Messages replace the texts that the hook saw, by position. Calls, results and media stay where they are."""
    waiting, changed = iter(messages), list(contents)
    for index, content in enumerate(contents):
        if (text := text_in(content["parts"])) and (message := next(waiting, None)) and message.content != text:
            others = [part for part in content["parts"] if "text" not in part]
            changed[index] = {"role": content["role"], "parts": [{"text": message.content or " "}, *others]}
    for message in waiting:
        changed.append({"role": "model" if message.role == "model" else "user", "parts": [{"text": message.content}]})
    return changed


def _with_tools(request: Request, choices: Sequence[ToolChoice]) -> Request:
    """The API takes a list of names only with the mode ANY, so the other tools are left undeclared instead."""
    names = {name for choice in choices for name in choice.allowed_function_names}
    modes = {request.tool_mode, *(choice.mode for choice in choices)}
    declarations = [each for each in request.declarations if not names or each["name"] in names]
    mode = next((mode for mode in ("NONE", "ANY") if mode in modes), "")
    return dataclasses.replace(request, declarations=declarations, tool_mode=mode)


def _parts(candidate: Json) -> list[Part]:
    return (candidate.get("content") or {}).get("parts") or []


def _texts(candidate: Json) -> list[str]:
    return [part["text"] for part in _parts(candidate) if part.get("text") is not None]


def _as_seen(chunk: Json) -> Json:
    candidates = chunk.get("candidates") or []
    seen: Json = {
        "text": text_in(_parts(candidates[0])) if candidates else "",
        "candidates": [
            {"content": {"role": "model", "parts": _texts(candidate)}}
            | {key: candidate[key] for key in ("finishReason", "index", "safetyRatings") if key in candidate}
            for candidate in candidates
        ],
    }
    if isinstance(usage := chunk.get("usageMetadata"), dict):
        seen["usageMetadata"] = {key: count for key, count in usage.items() if key.endswith("TokenCount")}
    return seen


def _changed_chunk(chunk: Json, response: Response) -> Json:
    """Calls stay, since the hook never saw them. A thought stays a thought, and a changed text loses its signature."""
    old, new = (chunk.get("candidates") or [{}])[0], response.candidates[0]
    texts = list(new.content.parts)
    parts: list[Part] = []
    if len(texts) != len(_texts(old)):
        parts = [Part(text=text) for text in texts] + [part for part in _parts(old) if part.get("text") is None]
    else:
        for part in _parts(old):
            if part.get("text") is None or (text := texts.pop(0)) == part["text"]:
                parts.append(part)
            else:
                parts.append({"text": text, "thought": True} if part.get("thought") else {"text": text})
    ending = new.finish_reason or old.get("finishReason")
    return chunk | {"candidates": [old | {"content": {"role": "model", "parts": parts}, "finishReason": ending}]}
