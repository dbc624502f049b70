"""Notices when a server has read less than it was sent, which some do in silence. Pure."""

import json
import re

from acp_server.models.wire import Json

_SMALLEST_WINDOW = 1000  # a lower count is a gateway's placeholder
_CHARACTERS_PER_TOKEN = 4  # for prose. Code takes more tokens, so the estimate errs towards silence
_SHORTFALL, _SHORTFALL_AT_A_ROUND_COUNT = 0.6, 0.9
_RUNS = re.compile(r"(\W)\1+")  # a run of spaces or dashes is about one token


def cut_warning(model: str, body: Json, counted: int) -> str:
    """What to tell the user, if the server's count of the prompt's tokens is far below our estimate."""
    if counted < _SMALLEST_WINDOW:
        return ""
    is_round = not 8 < counted % 1024 < 1024 - 8  # as a window is, less a few tokens
    most = counted / (_SHORTFALL_AT_A_ROUND_COUNT if is_round else _SHORTFALL) * _CHARACTERS_PER_TOKEN
    text = _text_in(body)
    if len(text) <= most or (length := len(_RUNS.sub(r"\1", text))) <= most:
        return ""
    return (
        f"The server of {model} read {counted:,} tokens of about {length // _CHARACTERS_PER_TOKEN:,}, so it has cut "
        "the prompt, and the model may have missed instructions or tools. Give the server a larger window "
        "(OLLAMA_CONTEXT_LENGTH, or llama.cpp's -c), or set the model's `contextWindow` to the one that it has."
    )


def _text_in(body: Json) -> str:
    """What every template shows the model. Old reasoning and the schemas' own keywords are often left out."""
    texts = [tool["function"]["description"] for tool in body.get("tools", ())]
    for tool in body.get("tools", ()):
        texts += (json.dumps(each) for each in tool["function"]["parameters"]["properties"].values())
    for message in body["messages"]:
        content = message["content"]
        texts += [content.rpartition("</think>")[2]] if isinstance(content, str) else []
        texts += (call["function"]["arguments"] for call in message.get("tool_calls", ()))
    return "".join(texts)
