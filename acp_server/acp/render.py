"""Events as ACP's session updates. Pure."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from acp_server.acp.message_ids import MessageIds
from acp_server.agent.events import (
    Asked,
    CallEnded,
    CallRunning,
    CallStarted,
    ContextUsed,
    Event,
    Notice,
    PlanChanged,
    Said,
    Thought,
    TitleChanged,
)
from acp_server.agent.plugin import Command
from acp_server.agent.replay import events_of
from acp_server.base.display import Block, Card, Diff, Kind, Markdown, Terminal, Verbatim
from acp_server.base.markdown import code, fenced, inert
from acp_server.base.terminal_text import one_line
from acp_server.conversations.entries import CallFinished, Entry, Link, Replied, Unfinished
from acp_server.conversations.excerpts import abridged
from acp_server.conversations.plans import Step, plan_in
from acp_server.models.wire import Blob
from acp_server.rpc.framing import Json

#: ACP has neither status, so the nearest stands in and the text says the rest.
_NEAREST_STATUS = {"cancelled": "completed", "blocked": "pending"}
#: Editors wrap a code span but not a code block, which would hide how an error ends: with the way out.
_LONG_SENTENCE = range(40, 1000)
MAX_WHOLE_DIFF_CHARACTERS = 1_000_000
ENDING = "acp-server/ending"
MAX_IMAGE_CHARACTERS = 4_000_000  # of base64, on one card
MAX_REPLAYED_IMAGE_CHARACTERS = 20_000_000  # on all the cards of a replay


class Renderer:
    def __init__(self, *, for_zed: bool = False) -> None:
        self._for_zed = for_zed
        self.ids = MessageIds()  # must be told of each entry as it is logged
        self._in_prose = False
        self._shown: dict[str, Sequence[Block]] = {}  # by each open card

    def start_turn(self) -> None:
        self._in_prose = False
        self.ids.end_message()

    def history(self, line: Sequence[tuple[int, Entry]]) -> Iterator[Json]:
        """A replay of entries, each given with its place in the log."""
        first_with_images = _first_with_images(line)
        for place, entry in line:
            if place < first_with_images and isinstance(entry, CallFinished):
                entry = replace(entry, media=())
            if self._for_zed and isinstance(entry, CallFinished) and entry.card:
                entry = replace(entry, card=_with_output_in_reach(entry.card))
            is_shown_before_logged = isinstance(entry, Replied)
            if not is_shown_before_logged:
                self.ids.logged(place, entry)
            for event in events_of(entry):
                yield from self.render(event)
            if is_shown_before_logged:
                self.ids.logged(place, entry)
        if steps := plan_in([entry for _, entry in line]):
            yield from self.render(PlanChanged(steps))

    def render(self, event: Event) -> Iterator[Json]:
        match event:
            case ContextUsed(used, size, dollars, cached_share):
                cost = {} if dollars is None else {"cost": {"amount": round(dollars, 6), "currency": "USD"}}
                cached = {"_meta": {"acp-server/cachedShare": round(cached_share, 4)}} if cached_share else {}
                yield {"sessionUpdate": "usage_update", "used": used, "size": size, **cost, **cached}
            case TitleChanged(title):
                yield {"sessionUpdate": "session_info_update", "title": title}
            case PlanChanged(steps):
                yield {"sessionUpdate": "plan", "entries": [plan_entry(step) for step in steps]}
            case _:
                yield from self._in_thread(event)

    def _in_thread(self, event: Event) -> Iterator[Json]:
        match event:
            case Asked():
                for block in user_blocks(event):
                    yield {
                        "sessionUpdate": "user_message_chunk",
                        "messageId": self.ids.for_last_logged(),
                        "content": block,
                    }
            case Said(text):
                yield _chunk("agent_message_chunk", self.ids.for_chunk("answer"), text)
            case Thought(text):
                yield _chunk("agent_thought_chunk", self.ids.for_chunk("thought"), text)
            case Notice(text, topic):
                meta = {"_meta": {"acp-server/topic": topic}} if topic else {}
                yield self._quote(self.ids.for_notice(text), text) | meta
            case Unfinished(message=message):
                yield {**self._quote(self.ids.for_last_logged(), message), "_meta": ending(event)}
            case CallStarted(card, _, running):
                self._shown[card.id] = card.blocks
                yield {
                    "sessionUpdate": "tool_call",
                    **tool_call(_lightened(card)),
                    "status": "in_progress" if running else "pending",
                }
            case CallRunning(card):
                yield _card_update(card, "in_progress", self._shown.get(card.id))
                self._shown[card.id] = card.blocks
            case CallEnded(card, failed, media=media):
                never_ran = failed and not any(isinstance(block, Terminal) for block in card.blocks)
                shown = _with_output_in_reach(card) if never_ran and self._for_zed else card
                update = _card_update(shown, "failed" if failed else "completed", self._shown.pop(card.id, None))
                yield with_images(update if shown is card else {**update, "kind": shown.kind}, media)
        self._in_prose = isinstance(event, Said)

    def _quote(self, message_id: str, text: str) -> Json:
        quote = "\n".join(f"> {line}" for line in inert(text).splitlines())
        gap = "\n\n" if self._in_prose else ""  # for a client that pays no heed to ids
        return _chunk("agent_message_chunk", message_id, f"{gap}{quote}\n\n")


def ending(turn: Unfinished) -> Json:
    hint = {"needsSignIn": True} if turn.needs_sign_in else {}
    return {ENDING: {"outcome": turn.outcome, "message": turn.message, **hint}}


def tool_call(card: Card) -> Json:
    locations = [{"path": str(at.path), **({"line": at.line} if at.line else {})} for at in card.locations]
    return {
        "toolCallId": card.id,
        "name": card.tool,
        "title": card.title,
        "kind": card.kind,
        "locations": locations,
        "content": [card_content(block) for block in card.blocks],
    }


def asked_call(card: Card) -> Json:
    """As a dialog shows it."""
    mark = {"_meta": {"acp-server/excerpt": True}} if is_too_long_to_show(card) else {}
    return {**tool_call(_lightened(card)), "status": "pending", **mark}


def commands_update(commands: Iterable[Command]) -> Json:
    available = [
        {"name": command.name, "description": command.description}
        | ({"input": {"hint": command.hint}} if command.hint else dict[str, Json]())
        for command in commands
        if command.listed
    ]
    return {"sessionUpdate": "available_commands_update", "availableCommands": available}


def compaction_update(compaction_id: str, summary: str) -> Json:
    blocks = [{"type": "text", "text": summary}]
    return {
        "sessionUpdate": "compaction_update",
        "compactionId": compaction_id,
        "status": "completed",
        "summary": blocks,
    }


def user_blocks(asked: Asked) -> Iterator[Json]:
    for word in asked.shown:
        if isinstance(word, Link):
            yield {"type": "resource_link", "uri": word.uri, "name": word.name}
        else:
            yield {"type": "text", "text": word}
    for blob in asked.media:
        if (kind := blob["mimeType"].partition("/")[0]) in ("image", "audio"):
            yield {"type": kind, **blob}


def plan_entry(step: Step) -> Json:
    nearest = _NEAREST_STATUS.get(step.status)
    text = inert(step.text) + (f" ({step.status})" if nearest else "")
    return {"content": text, "priority": "medium", "status": nearest or step.status}


def _card_update(card: Card, status: str, shown: Sequence[Block] | None) -> Json:
    changes: Json = {"title": card.title, "status": status}
    # A diff holds the whole file twice, and the editor would compare the two again.
    if card.blocks != shown or not any(isinstance(block, Diff) for block in card.blocks):
        changes["content"] = [card_content(block) for block in _lightened(card).blocks]
    return {"sessionUpdate": "tool_call_update", "toolCallId": card.id, **changes}


def with_images(update: Json, media: Sequence[Blob]) -> Json:
    """A card's last update, with as many of the call's images as fit."""
    images, room = [], MAX_IMAGE_CHARACTERS
    for blob in media:
        if blob["mimeType"].startswith("image/") and len(blob["data"]) <= room:
            images.append({"type": "content", "content": {"type": "image", **blob}})
            room -= len(blob["data"])
    return {**update, "content": [*update["content"], *images]} if images and "content" in update else update


def _with_output_in_reach(card: Card) -> Card:
    """Zed unfolds the card of a command only if it has a live terminal, but unfolds a card of any other kind."""
    if card.kind is not Kind.EXECUTE:
        return card
    label = one_line(card.title)
    whole = [] if label == card.title else [Verbatim(card.title, "sh")]
    return replace(card, kind=Kind.OTHER, title=code(label), blocks=[*whole, *card.blocks])


def _first_with_images(line: Sequence[tuple[int, Entry]]) -> int:
    """The place from which a replay shows the images of calls. A thread of screenshots would be slow to open."""
    room = MAX_REPLAYED_IMAGE_CHARACTERS
    for place, entry in reversed(line):
        if isinstance(entry, CallFinished) and (room := room - sum(len(blob["data"]) for blob in entry.media)) < 0:
            return place + 1
    return 0


def is_too_long_to_show(card: Card) -> bool:
    """Every other message, a cancel's answer too, would wait behind the whole of its diffs."""
    return sum(len(block.old or "") for block in card.blocks if isinstance(block, Diff)) > MAX_WHOLE_DIFF_CHARACTERS


def _lightened(card: Card) -> Card:
    return abridged(card) if is_too_long_to_show(card) else card


def _chunk(kind: str, message_id: str, text: str) -> Json:
    return {"sessionUpdate": kind, "messageId": message_id, "content": {"type": "text", "text": text}}


def card_content(block: Block) -> Json:
    match block:
        case Markdown(text):
            return {"type": "content", "content": {"type": "text", "text": text}}
        case Verbatim(text, "") if len(text) in _LONG_SENTENCE and len(text.splitlines()) == 1:
            return card_content(Markdown(code(text)))
        case Verbatim(text, language):
            return card_content(Markdown(fenced(text, language)))
        case Diff(path, old, new):
            return {"type": "diff", "path": str(path), "oldText": old, "newText": new}
        case Terminal(terminal_id):
            return {"type": "terminal", "terminalId": terminal_id}
