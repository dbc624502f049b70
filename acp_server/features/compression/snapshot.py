"""What is kept of the exchanges that are dropped. Pure.

`hide` takes secrets out of a text. It comes before any clipping, which could leave half of one.
"""

import json
from collections.abc import Callable, Iterator, Sequence

from acp_server.conversations.compaction import Summarised
from acp_server.conversations.history import History, calls_in
from acp_server.conversations.messages import Message, Source, tokens_in
from acp_server.features.compression.clipping import clip_to_tokens

MAX_FILES = 100
MAX_SNAPSHOT_TOKENS = 16_000
_MAX_PATH_CHARACTERS = 300
_PLAN_TOOL = "write_todos"


def dropped(history: History, through: int) -> list[Message]:
    return [message for message in history.messages if message.exchange <= through]


def transcript(messages: Sequence[Message], hide: Callable[[str], str], tokens: int | None = None) -> str:
    """The messages as plain text, which any model takes. To fit `tokens`, long pieces go first."""
    pieces = [hide(piece) for message in messages for piece in _pieces(message)]
    if tokens is None:
        return "\n\n".join(pieces)
    room, share = tokens, tokens
    for index, size in enumerate(sorted(map(tokens_in, pieces))):
        share = room // (len(pieces) - index)
        if size > share:
            break
        room -= size
    return clip_to_tokens("\n\n".join(clip_to_tokens(piece, max(share, 50), 0.5) for piece in pieces), tokens)


def snapshot(
    history: History, through: int, tokens: int, hide: Callable[[str], str], summary: str, path: str
) -> Summarised:
    """Without a model's `summary`, the last one is carried on, with the user's own words since. About `tokens` long."""
    tokens = min(tokens, MAX_SNAPSHOT_TOKENS)
    earlier, gone = history.summary or Summarised(0), dropped(history, through)
    prompts = [*earlier.prompts, *(hide("\n".join(m.texts())) for m in gone if m.source is Source.PROMPT)]
    calls = [call for message in gone for call in calls_in(message.parts)]
    paths = [name for call in calls if isinstance(name := call.get("args", {}).get("file_path"), str)]
    files = dict.fromkeys(name[:_MAX_PATH_CHARACTERS] for name in reversed([*earlier.files, *paths]))
    plans = [json.dumps(call.get("args"), ensure_ascii=False) for call in calls if call["name"] == _PLAN_TOOL]
    if summary:
        kept = history.messages[len(gone) :]
        turn_goes_on = bool(kept) and kept[0].source is not Source.PROMPT
        prompts = prompts[-1:] if turn_goes_on else []
    return Summarised(
        through,
        summary or clip_to_tokens(earlier.summary, tokens // 2, 0.5),
        _first_and_newest(prompts, tokens // 2),
        list(files)[: min(MAX_FILES, tokens // 50)][::-1],
        clip_to_tokens(hide(plans[-1]) if plans else earlier.plan, tokens // 4, 0.5),
        path,
    )


def _first_and_newest(prompts: Sequence[str], tokens: int) -> list[str]:
    """The first prompt usually sets the task, and the newest say where it stands."""
    each = tokens // max(1, min(len(prompts), 4))
    clipped = [clip_to_tokens(prompt, each, 0.5) if tokens_in(prompt) > each + 20 else prompt for prompt in prompts]
    newest: list[str] = []
    tokens -= sum(map(tokens_in, clipped[:1]))
    for prompt in reversed(clipped[1:]):
        tokens -= tokens_in(prompt) + 2
        if tokens < 0 and newest:
            break
        newest.append(prompt)
    return [*clipped[:1], *reversed(newest)]


def _pieces(message: Message) -> Iterator[str]:
    for part in message.parts:
        if call := part.get("functionCall"):
            yield f"[call: {call['name']}]\n{json.dumps(call.get('args', {}), ensure_ascii=False)}"
        elif response := part.get("functionResponse"):
            yield from (f"[{key} of {response['name']}]\n{text}" for key, text in response["response"].items())
        elif blob := part.get("inlineData"):
            yield f"[attachment: {blob['mimeType']}]"
        elif part.get("text") and not part.get("thought"):
            yield f"[{'agent' if message.content['role'] == 'model' else 'user'}]\n{part['text']}"
