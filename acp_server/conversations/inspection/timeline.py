"""A log as the rows of a timeline. What a rewind set aside stays, since it was sent and paid for."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from acp_server.base.display import Markdown
from acp_server.base.values import value_type
from acp_server.conversations.compaction import Shortened, Summarised
from acp_server.conversations.conversation import Conversation
from acp_server.conversations.entries import (
    CallFinished,
    Controlled,
    Entry,
    Link,
    Noted,
    Prompted,
    Reminded,
    Replied,
    Retracted,
    Rewound,
    Spent,
    Unfinished,
)
from acp_server.conversations.history import INTERRUPTED, calls_in
from acp_server.conversations.messages import summary_text
from acp_server.models.reply import Usage
from acp_server.models.wire import MAIN, Blob, FunctionCall, Part, text_in


@dataclass
class Row:
    place: int  # in the log
    kind: str
    title: str
    texts: Mapping[str, str] = field(default_factory=dict)  # by heading
    at: float | None = None  # seconds since 1970
    seconds: float | None = None
    dollars: float | None = None
    is_set_aside: bool = False
    failed: bool = False
    request: "RequestFacts | None" = None


@value_type
class RequestFacts:
    number: int  # from 1
    model: str
    usage: Usage
    follows: Row | None  # the request whose history and reply it began with
    added: Sequence[Row]  # what came on top of that


@value_type
class _History:
    """What the next request would hold. A rewind goes back to an earlier one."""

    last_request: Row | None = None
    calls: Sequence[FunctionCall] = ()
    added: tuple[Row, ...] = ()


def timeline(entries: Sequence[Entry], times: Mapping[int, float]) -> list[Row]:
    """`times` says when each entry was logged, by its place, where the log has that."""
    reader = _Reader(entries, times)
    for place, entry in enumerate(entries):
        reader.read(place, entry)
    kept = {place for place, _ in Conversation(entries=entries).line()}
    for row in reader.rows:
        row.at, row.is_set_aside = times.get(row.place), row.kind != "rewind" and row.place not in kept
    return reader.rows


class _Reader:
    def __init__(self, entries: Sequence[Entry], times: Mapping[int, float]) -> None:
        self.rows: list[Row] = []
        self._entries, self._times = entries, times
        self._history = _History()
        self._histories: list[_History] = []  # before each entry
        self._requests: list[Row] = []
        self._last_ending = -1  # the place of the last prompt, reply or result

    def read(self, place: int, entry: Entry) -> None:
        self._histories.append(self._history)
        match entry:
            case Replied():
                self._reply(place, entry)
            case CallFinished():
                self._add_sent(self._call(place, entry))
            case Spent():
                self._spent(place, entry)
            case Rewound(to):
                self._history = self._histories[max(0, min(to, place))]
                last = self._history.last_request
                where = f"just after request {last.request.number}" if last and last.request else "the start"
                self.rows.append(Row(place, "rewind", f"Back to {where}"))
            case _ if row := _for_the_model(place, entry):
                self._add_sent(row)
            case _ if row := _for_the_user(place, entry):
                self.rows.append(row)
        if isinstance(entry, Prompted | Replied | CallFinished):
            self._last_ending = place
        elif isinstance(entry, Unfinished):  # a retry may come at any time
            self._last_ending = -1

    def _add_sent(self, row: Row) -> None:
        self.rows.append(row)
        self._history = replace(self._history, added=(*self._history.added, row))

    def _reply(self, place: int, reply: Replied) -> None:
        history, calls, said = self._history, calls_in(reply.parts), text_in(reply.parts)
        thoughts = "".join(part.get("text", "") for part in reply.parts if part.get("thought"))
        asked = "\n".join(f"{call['name']} {_arguments(call, indent=None)}" for call in calls)
        facts = RequestFacts(len(self._requests) + 1, reply.model, reply.usage, history.last_request, history.added)
        title = said.strip() or ", ".join(call["name"] for call in calls) or "An empty reply"
        row = Row(place, "request", title, {"Thought": thoughts, "Answered": said, "Called": asked}, request=facts)
        row.seconds = self._seconds_to(place)
        if place and isinstance(price := self._entries[place - 1], Spent) and _is_price_of(price, reply.model):
            row.dollars = price.dollars
        self.rows.append(row)
        self._requests.append(row)
        self._history = _History(row, calls)

    def _call(self, place: int, result: CallFinished) -> Row:
        calls, card = self._history.calls, result.card
        call = calls[result.index] if 0 <= result.index < len(calls) else None
        name = call["name"] if call else "A call"
        is_subagent = name == "invoke_agent"
        steps = [block.text for block in card.blocks if isinstance(block, Markdown)] if card and is_subagent else []
        texts = {
            "Tool": name,
            "Arguments": _arguments(call) if call else "",
            "On its card": "\n\n".join(steps),
            "Result": "\n".join([result.text, *map(_described, result.media)]),
        }
        row = Row(place, "subagent" if is_subagent else "call", card.title if card else name, texts)
        row.failed = result.failed
        row.seconds = None if INTERRUPTED in result.text else self._seconds_to(place)  # that is logged at the next load
        return row

    def _spent(self, place: int, price: Spent) -> None:
        """A price is logged just before its reply or, if it had to be looked up, some time after."""
        following = self._entries[place + 1] if place + 1 < len(self._entries) else None
        if isinstance(following, Replied) and _is_price_of(price, following.model):
            return
        last = self._requests[-1] if self._requests else None
        if last and last.request and last.dollars is None and _is_price_of(price, last.request.model):
            last.dollars = price.dollars
        else:
            purpose = "A request with no reply in the log" if price.purpose == MAIN else price.purpose
            self.rows.append(Row(place, "side request", f"{purpose} ({price.model})", dollars=price.dollars))

    def _seconds_to(self, place: int) -> float | None:
        start, end = self._times.get(self._last_ending), self._times.get(place)
        return None if start is None or end is None or end < start else end - start


def _for_the_model(place: int, entry: Entry) -> Row | None:
    match entry:
        case Prompted(_, parts) if parts:
            return Row(place, "prompt", _typed(entry), {"Sent": "\n\n".join(map(_text_of, parts))})
        case Reminded(text):
            return Row(place, "notice", text.removeprefix("<notice>").removesuffix("</notice>"), {"Sent": text})
        case Summarised():
            title = "The earlier history was replaced by a summary"
            return Row(place, "compression", title, {"Sent in its place": summary_text(entry)})
        case Shortened(cuts):
            stand_ins = "\n\n".join(cut.text for cut in cuts)
            return Row(place, "compression", f"Earlier texts shortened: {len(cuts)}", {"Sent instead": stand_ins})
        case Retracted():
            return Row(place, "withdrawal", "The API refused the latest input, so it was not sent again", failed=True)
    return None


def _for_the_user(place: int, entry: Entry) -> Row | None:
    match entry:
        case Prompted():
            return Row(place, "command", _typed(entry), {"Typed": _typed(entry)})
        case Noted(text):
            return Row(place, "note", text, {"Shown only to you": text})
        case Unfinished(outcome, message):
            return Row(place, outcome, message, {"Shown only to you": message}, failed=outcome == "failed")
        case Controlled(mode, model, thinking):
            return Row(place, "controls", f"Mode {mode}, model {model}, thinking {thinking}")
    return None


def _is_price_of(price: Spent, model: str) -> bool:
    return price.purpose == MAIN and price.model == model


def _typed(prompt: Prompted) -> str:
    return " ".join(f"@{word.name}" if isinstance(word, Link) else word for word in prompt.shown)


def _arguments(call: FunctionCall, indent: int | None = 2) -> str:
    return json.dumps(call.get("args", {}), indent=indent, ensure_ascii=False)


def _text_of(part: Part) -> str:
    return _described(part["inlineData"]) if "inlineData" in part else part.get("text", "")


def _described(blob: Blob) -> str:
    return f"[{blob['mimeType']}, {len(blob['data']) * 3 // 4:,} bytes, not shown]"
