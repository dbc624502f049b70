"""Gemini CLI's conversations as our entries. Pure.

It keeps a session as JSON lines that add to and amend a list of messages. Older versions kept one JSON object with
`messages`, and `/chat save` and `/chat share` write a list of the API's contents.
"""

import itertools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, cast

from acp_server.base.display import Block, Card, Diff, Kind, Verbatim
from acp_server.base.values import value_type
from acp_server.conversations.entries import CallFinished, Entry, Noted, Prompted, Replied
from acp_server.conversations.excerpts import abridged
from acp_server.conversations.history import INTERRUPTED, calls_in
from acp_server.models.reply import Usage
from acp_server.models.wire import FunctionCall, Json, Part

_ITS_OWN_PREAMBLES = ("<session_context>", "This is the Gemini CLI. We are setting up the context")
_KINDS = {
    **dict.fromkeys(["read_file", "read_many_files"], Kind.READ),
    **dict.fromkeys(["glob", "grep_search", "list_directory"], Kind.SEARCH),
    **dict.fromkeys(["replace", "write_file"], Kind.EDIT),
    "run_shell_command": Kind.EXECUTE,
}


class NotAConversationError(ValueError):
    pass


@value_type
class Imported:
    id: str | None
    entries: Sequence[Entry]
    unreadable_lines: int = 0


def from_gemini_cli(text: str) -> Imported:
    try:
        records, unreadable = _records(text)
        messages: dict[object, Json] = {}
        for record in records:
            messages = _amended(messages, record)
        entries = list(_entries(list(messages.values())))
        session_id = records[0].get("sessionId")
    except (TypeError, AttributeError, LookupError, ValueError, OverflowError, RecursionError):
        raise NotAConversationError("it is not in a form that Gemini CLI writes") from None
    if not any(isinstance(entry, Prompted) for entry in entries):
        raise NotAConversationError("it holds no prompt in a form that Gemini CLI writes")
    return Imported(session_id if isinstance(session_id, str) else None, entries, unreadable)


def _records(text: str) -> tuple[list[Json], int]:
    try:
        whole = json.loads(text)
    except ValueError:
        return _lines(text)
    if not isinstance(whole, list):
        return [whole], 0
    return whole if "sessionId" in whole[0] else [{"history": whole}], 0


def _lines(text: str) -> tuple[list[Json], int]:
    records, unreadable = [], 0
    for line in filter(str.strip, text.split("\n")):
        try:
            records.append(json.loads(line))
        except ValueError:
            unreadable += 1
    return records, unreadable


def _amended(messages: dict[object, Json], record: Json) -> dict[object, Json]:
    match record:
        case {"$rewindTo": target}:
            return dict(list(messages.items())[: list(messages).index(target)]) if target in messages else {}
        case {"$patch": patch}:
            return _patched(messages, patch)
        case {"$set": {"messages": listed}} | {"messages": listed}:
            return {message.get("id", place): message for place, message in enumerate(listed)}
        case {"history": contents}:
            kinds = {"user": "user", "model": "gemini"}
            return {n: {"type": kinds.get(item["role"]), "content": item["parts"]} for n, item in enumerate(contents)}
        case {"id": message_id}:
            messages[message_id] = record
    return messages


def _patched(messages: dict[object, Json], patch: Json) -> dict[object, Json]:
    for update in [patch, *patch.get("updates", ())]:
        if message := messages.get(update.get("id")):
            message["content"] = update.get("content", message.get("content"))
            changes = {call["id"]: call for call in update.get("toolCalls", ())}
            message["toolCalls"] = [call | changes.get(call.get("id"), {}) for call in message.get("toolCalls", ())]
    for removed in patch.get("removeIds", ()):
        messages.pop(removed, None)
    for moved in patch.get("orderIds", ()):
        if moved in messages:
            messages[moved] = messages.pop(moved)
    return messages


def _entries(messages: list[Json]) -> Iterator[Entry]:
    prompted = False
    for place, (message, following) in enumerate(itertools.pairwise([*messages, {}])):
        parts = _parts(message.get("content"))
        match message.get("type"):
            case "user":
                parts = [part for part in parts if part.get("text") or "inlineData" in part]
                parts = [part for part in parts if not part.get("text", "").startswith(_ITS_OWN_PREAMBLES)]
                if parts:
                    prompted = True
                    yield Prompted(_words(_parts(message.get("displayContent")) or parts), parts)
            case "gemini" if prompted:
                yield from _step(place, message, parts, _parts(following.get("content")))
            case "info" | "warning" | "error" if words := _words(parts):
                yield Noted(" ".join(words))


def _step(place: int, message: Json, parts: list[Part], following: list[Part]) -> Iterator[Entry]:
    recorded: list[Json] = message.get("toolCalls") or []
    if not any(part.get("thought") for part in parts):
        thoughts = (f"**{item['subject']}** {item['description']}" for item in message.get("thoughts") or ())
        parts = [*(Part(text=text, thought=True) for text in thoughts), *parts]
    if not calls_in(parts):
        calls = ({key: call[key] for key in ("id", "name", "args") if key in call} for call in recorded)
        parts = [*parts, *(Part(functionCall=cast(FunctionCall, call)) for call in calls)]
    tokens = message.get("tokens") or {}
    usage = Usage(*(int(tokens.get(name) or 0) for name in ("input", "cached", "output", "thoughts")))
    yield Replied(parts, str(message.get("model") or "auto"), usage)
    waiting, unused = _responses(following), list(recorded)
    for index, call in enumerate(calls_in(parts)):
        place_of_record = next((n for n, item in enumerate(unused) if item.get("id") == call.get("id")), None)
        record = Json() if place_of_record is None else unused.pop(place_of_record)  # several may have no id
        response = _take(waiting, call) or _take(_responses(_parts(record.get("result"))), call)
        body: Json = response.get("response") or {"error": INTERRUPTED}
        text = body.get("error", body.get("output", body))
        media = [part["inlineData"] for part in response.get("parts", ()) if "inlineData" in part]
        card = _card(f"imported-{place}-{index}", call, record)
        yield CallFinished(index, text if isinstance(text, str) else json.dumps(text), "error" in body, media, card)


def _take(responses: list[Json], call: FunctionCall) -> Json:
    for place, response in enumerate(responses):
        if response.get("name") == call["name"] and call.get("id") in (None, response.get("id", call.get("id"))):
            return responses.pop(place)
    return {}


def _card(card_id: str, call: FunctionCall, record: Json) -> Card:
    blocks: list[Block] = []
    match record.get("resultDisplay"):
        case {"filePath": str(path), "newContent": str(new), **rest}:
            old = None if rest.get("isNewFile") else rest.get("originalContent")
            blocks = [Diff(Path(path), old if isinstance(old, str) else None, new)]
        case str(text) if text:
            blocks = [Verbatim(text)]
    args = call.get("args") or {}
    subject = next((args[key] for key in ("command", "file_path", "pattern", "dir_path") if key in args), "")
    title = f"{record.get('displayName') or call['name']} {subject}".strip()
    return abridged(Card(card_id, call["name"], _KINDS.get(call["name"], Kind.OTHER), title, blocks=blocks))


def _parts(content: Any) -> list[Part]:
    items = content if isinstance(content, list) else [content]
    return [Part(text=item) if isinstance(item, str) else item for item in items if item]


def _responses(parts: list[Part]) -> list[Json]:
    return [dict(part["functionResponse"]) for part in parts if "functionResponse" in part]


def _words(parts: list[Part]) -> list[str]:
    return [part["text"] for part in parts if part.get("text")]
