"""The settings of one request, put together so that its model can take them. Pure."""

from acp_server.models.available import OwnModel
from acp_server.models.catalog import overlaid, takes_thinking_level
from acp_server.models.wire import Json

#: What a chat endpoint takes, by Gemini's name for it.
CHAT_NAMES = {
    "temperature": "temperature",
    "topP": "top_p",
    "maxOutputTokens": "max_tokens",
    "stopSequences": "stop",
    "presencePenalty": "presence_penalty",
    "frequencyPenalty": "frequency_penalty",
    "seed": "seed",
}


def fitted(config: Json, level: str, model: str, own: OwnModel | None) -> tuple[Json, list[str]]:
    """The config with the user's thinking level on top, and the keys of it that the model cannot take."""
    is_picked = level != "auto" and takes_thinking_level(model)
    if is_picked:
        config = overlaid(config, {"thinkingConfig": {"thinkingLevel": level}})
    others = {key: value for key, value in config.items() if key != "thinkingConfig"}
    thinking = config.get("thinkingConfig", {})
    takes_level = own.settings.reasoning_effort if own else takes_thinking_level(model)
    barred = {"thinkingLevel": not (takes_level or is_picked), "thinkingBudget": own is not None}
    unsent = [key for key in others if own and key not in CHAT_NAMES] + [key for key in thinking if barred.get(key)]
    others, thinking = ({key: part[key] for key in part if key not in unsent} for part in (others, thinking))
    if not thinking:
        return others, unsent
    return {"thinkingConfig": {"includeThoughts": thinking.get("thinkingBudget") != 0} | thinking} | others, unsent
