"""A request as the body of a call to the Messages API. Pure."""

import hashlib
import json
from collections.abc import Collection, Sequence

from acp_server.base.values import value_type
from acp_server.models.anthropic.messages import THINKING, MessageWriter, without_thinking
from acp_server.models.anthropic.traits import Traits, traits_of
from acp_server.models.available import OwnModel
from acp_server.models.tool_fitting import ANTHROPIC_RULES, FittedTools, fit_tools
from acp_server.models.translation import CACHE_MARK, asking_for
from acp_server.models.wire import Json, Request

_LOOKBACK_BLOCKS = 20  # how far before a mark the API looks for what it has cached
_EFFORTS = {"minimal": "low", "low": "low", "medium": "medium", "high": "high"}
_BUDGETS = {"low": 2048, "medium": 8192, "high": 24576}
_LEAST_BUDGET = 1024
_SEARCH: Json = {"type": "web_search_20250305", "name": "web_search", "max_uses": 5}  # each is paid for
_USE_THE_WEB = "Search the web, even where you think that you know the answer. Give the answer without preamble."


@value_type
class Outgoing:
    """A body, and what reading its reply needs."""

    body: Json
    tools: FittedTools
    maker: str  # of the reply's opaque parts
    prefix: str  # a digest of what the reply's thinking is bound to; empty where it is bound to nothing


def outgoing(request: Request, model: OwnModel, refused: Collection[int] = ()) -> Outgoing:
    """`refused` has the hashes of media that the API would not take."""
    traits, maker = traits_of(model.name), f"anthropic:{model.id}"
    tools = fit_tools(request.declarations if model.settings.tools else (), ANTHROPIC_RULES)
    writer = MessageWriter(
        maker, tools if tools.declarations else None, model.settings.inputs or traits.inputs, refused
    )
    messages = writer.write(request.contents)
    opening = _opening(request, tools)
    settings = _settings(request, model, traits, messages)
    if traits.thinking == "budget" and "thinking" not in settings:
        messages = [message | {"content": without_thinking(message["content"])} for message in messages]
    messages, prefix = _with_valid_thinking(opening if traits.thinking == "adaptive" else None, messages)
    if request.declarations or not request.aside:  # writing to the cache costs extra, and a side request comes once
        opening, messages = _marked_opening(opening), _marked_messages(messages)
    # What grows comes last, so that each body starts with the bytes of the one before.
    body = settings | {"model": model.name, "stream": True} | opening | {"messages": messages}
    return Outgoing(body, tools, maker, prefix)


def _opening(request: Request, tools: FittedTools) -> Json:
    """The tools and the system prompt, in the order in which the API caches them."""
    offered = [
        {"name": tool["name"], "description": tool["description"], "input_schema": tool["parametersJsonSchema"]}
        for tool in tools.declarations
    ]
    offered += [_SEARCH for tool in request.builtin_tools if "googleSearch" in tool]
    sections = [request.system, _USE_THE_WEB * bool(request.builtin_tools)]
    if schema := request.config.get("responseJsonSchema"):
        sections.append(asking_for(schema))
    system = "\n\n".join(section for section in sections if section.strip())
    opening = {"tools": offered, "system": [{"type": "text", "text": system}] if system else []}
    return {key: value for key, value in opening.items() if value}


def _settings(request: Request, model: OwnModel, traits: Traits, messages: Sequence[Json]) -> Json:
    config, options = request.config, model.settings.options
    limit = config.get("maxOutputTokens") or options.get("max_tokens") or traits.max_tokens
    settings: Json = {"max_tokens": limit}
    choice = {"NONE": "none", "ANY": "any" if traits.forced_calls else ""}.get(request.tool_mode)
    if choice and request.declarations and model.settings.tools:
        settings["tool_choice"] = {"type": choice}
    effort = _EFFORTS.get(config.get("thinkingConfig", {}).get("thinkingLevel"))
    if traits.thinking == "adaptive":
        if effort:
            settings["output_config"] = {"effort": effort}
        if not request.aside:
            settings["thinking"] = {"type": "adaptive", "display": "summarized"}
    elif traits.thinking == "budget" and not request.aside:
        budget = min(_BUDGETS[effort or "medium"], limit // 2)
        settings |= {"thinking": {"type": "enabled", "budget_tokens": budget}} if budget >= _LEAST_BUDGET else {}
    settings |= {key: value for key, value in options.items() if key != "max_tokens"}
    if traits.thinking == "budget" and (choice == "any" or not _may_think(messages)):
        settings.pop("thinking", None)
    if traits.sampling and "thinking" not in settings:
        settings |= _sampling(config)
    return settings | ({"stop_sequences": stops} if (stops := config.get("stopSequences")) else {})


def _sampling(config: Json) -> Json:
    """The API takes one of the two, and a temperature of at most 1."""
    if "temperature" in config:
        return {"temperature": min(config["temperature"], 1)}
    return {"top_p": config["topP"]} if "topP" in config else {}


def _may_think(messages: Sequence[Json]) -> bool:
    """Whether the turn so far opens with thinking. A model with a budget cannot start to think in mid-turn."""
    opens_with_thinking = True
    for message in reversed(messages):
        first = message["content"][0]["type"]
        if message["role"] == "assistant":
            opens_with_thinking = first in THINKING
        elif first != "tool_result":
            break
    return opens_with_thinking


def _with_valid_thinking(opening: Json | None, messages: Sequence[Json]) -> tuple[list[Json], str]:
    """The messages without thinking that the API would refuse, and a digest of them all.

    Recent models bind thinking to the tools, system prompt and messages before it, which compression or a new tool
    changes. `opening` is None for a model that does not.
    """
    digest = hashlib.sha256(json.dumps(opening).encode())
    kept = []
    for message in messages:
        blocks, prefix = message["content"], digest.hexdigest()[:16] if opening is not None else ""
        if blocks[0]["type"] in THINKING:
            is_valid = not prefix or blocks[0].get("prefix") == prefix
            blocks = list(map(_as_received, blocks)) if is_valid else without_thinking(blocks)
        kept.append(message | {"content": blocks})
        if opening is not None:
            digest.update(json.dumps(kept[-1]).encode())
    return kept, digest.hexdigest()[:16] if opening is not None else ""


def _as_received(block: Json) -> Json:
    return {key: value for key, value in block.items() if key != "prefix"}


def _marked_opening(opening: Json) -> Json:
    """With a mark of its own, the opening is still cached after compression, and for the next conversation."""
    return opening | {"system": _marked(opening["system"])} if "system" in opening else opening


def _marked_messages(messages: Sequence[Json]) -> list[Json]:
    """Mark the end, and also the end of the request before if that lies too far back for the API to find."""
    last = len(messages) - 1
    reply = next((index for index in range(last, 0, -1) if messages[index]["role"] == "assistant"), 0)
    is_far = reply and sum(len(message["content"]) for message in messages[reply:]) >= _LOOKBACK_BLOCKS
    places = (reply - 1, last) if is_far else (last,)
    return [each | {"content": _marked(each["content"])} if at in places else each for at, each in enumerate(messages)]


def _marked(blocks: Sequence[Json]) -> list[Json]:
    return [*blocks[:-1], blocks[-1] | CACHE_MARK]
