"""Log entries folded into the contents of a request. Pure.

Whatever the entries, each call is followed by its response, and nothing sits beside function responses: each entry is
checked and repaired once, as it comes in. A content is replaced, never altered, so a request that was built earlier
stays as it was. Sizes are running totals, so reading them costs nothing.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from acp_server.conversations.compaction import Cut, Shortened, Summarised, digest
from acp_server.conversations.entries import CallFinished, Entry, Prompted, Reminded, Replied, Retracted, Unsigned
from acp_server.conversations.messages import Message, Source, summary_text
from acp_server.conversations.sendable import call_in, sendable, valid_unicode
from acp_server.models.wire import UNSIGNED, Content, FunctionCall, FunctionResponse, Part

INTERRUPTED = "This call was interrupted. It may have done part of its work."
_WITHHELD = "The API refused to take this result. Do not repeat the call."
_CUT_SHORT = "(The turn was interrupted here.)"
_MODELS_OWN = ("functionCall", "opaque")


class History:
    def __init__(self) -> None:
        self.messages: list[Message] = []
        self.contents: list[Content] = []  # of the messages
        self.replies = 0
        self.tokens = 0  # estimated
        self.bulk = 0
        self.rewrites = 0  # how often text that was in it has been taken out or changed
        self.summary: Summarised | None = None
        #: What the API's last count had over our estimate. It includes the system prompt and the tools.
        self.correction: int | None = None
        #: The size of the first request that was answered after the summary.
        self.size_after_summary: int | None = None
        self.last_counted: Replied | None = None  # the newest reply that came with a count of tokens
        self._calls: list[FunctionCall] = []
        self._results: dict[int, CallFinished] = {}

    @property
    def can_be_sent(self) -> bool:
        """A request must end on the user's side. Any prompt or reminder mends that, and closes open calls."""
        return bool(self.contents) and self.contents[-1]["role"] == "user"

    def add(self, entry: Entry) -> None:
        match entry:
            case CallFinished(index) if 0 <= index < len(self._calls):
                self._results[index] = entry
                if len(self._results) == len(self._calls):
                    self._close_calls()
            case Prompted(parts=parts):
                self._add_prompt([part for part in _sendable(parts) if part.keys().isdisjoint(_MODELS_OWN)])
            case Replied():
                self._add_reply(entry)
            case Reminded(text):
                self._add_reminder(valid_unicode(text))
            case Retracted():
                self._retract()
            case Unsigned():
                self._replace_all([_unsigned(message) for message in self.messages])
            case Shortened(cuts):
                self._shorten(cuts)
            case Summarised():
                self._summarise(entry)

    def placed(self, entry: Shortened) -> Shortened:
        """The entry, with the place that each of its texts has now."""
        digests = self._digests(entry.cuts)
        places = {(exchange, name): place for exchange in digests for place, name in digests[exchange].items()}
        return Shortened([replace(cut, place=places.get((cut.exchange, cut.digest))) for cut in entry.cuts])

    def _add_prompt(self, parts: list[Part]) -> None:
        if not parts:
            return
        self._close_calls()
        if self._ends_with(Source.RESULTS):
            self._push(Message(Source.NOTE, self.replies, {"role": "model", "parts": [{"text": _CUT_SHORT}]}))
        self._push(Message(Source.PROMPT, self.replies + 1, {"role": "user", "parts": parts}))

    def _add_reply(self, reply: Replied) -> None:
        self._close_calls()
        self.replies += 1
        if reply.usage.input:
            self.correction, self.last_counted = reply.usage.input - self.tokens, reply
        if self.summary and self.size_after_summary is None:
            self.size_after_summary = reply.usage.input or self.tokens
        kept = [part for part in _sendable(reply.parts) if _goes_back(part)]
        if any("opaque" not in part for part in kept):
            self._push(Message(Source.REPLY, self.replies, {"role": "model", "parts": _with_first_call_signed(kept)}))
            self._calls = calls_in(kept)

    def _add_reminder(self, text: str) -> None:
        self._close_calls()
        if not self._ends_with(Source.PROMPT, Source.RESULTS):
            self._push(Message(Source.NOTE, self.replies + 1, {"role": "user", "parts": [{"text": text}]}))
            return
        message = self._pop()
        *earlier, last = message.parts
        if response := last.get("functionResponse"):
            longer = response.copy()
            longer["response"] = {key: f"{value}\n\n{text}" for key, value in response["response"].items()}
            self._push(message.with_parts([*earlier, {"functionResponse": longer}]))
        else:
            self._push(message.with_parts([*earlier, last, {"text": text}]))

    def _retract(self) -> None:
        if self._ends_with(Source.SUMMARY):  # it was sent alone, so it is what the API refused
            self._pop()
            self.summary = None
        # This also takes the note of an interruption: the results before it have never been accepted either.
        while self._ends_with(Source.PROMPT, Source.NOTE):
            self._pop()
        if self._ends_with(Source.RESULTS):
            results, withheld = self._pop(), CallFinished(0, _WITHHELD, failed=True)
            self._push(results.with_parts([_response(call, withheld) for call in calls_in(self.messages[-1].parts)]))

    def _shorten(self, cuts: Sequence[Cut]) -> None:
        stand_ins: dict[int, dict[str, str]] = {}
        digests = self._digests(cuts)
        for cut in cuts:
            target = digests[cut.exchange].get(cut.place, cut.digest) if cut.place is not None else cut.digest
            stand_ins.setdefault(cut.exchange, {})[target] = valid_unicode(cut.text)
        self._replace_all([m.cut(stand_ins[m.exchange]) if m.exchange in stand_ins else m for m in self.messages])

    def _digests(self, cuts: Sequence[Cut]) -> dict[int, dict[int, str]]:
        """A digest of each text in the cut exchanges, by exchange and place."""
        found: dict[int, list[str]] = {cut.exchange: [] for cut in cuts}
        for message in self.messages:
            if message.exchange in found:
                found[message.exchange] += map(digest, message.texts())
        return {exchange: dict(enumerate(digests)) for exchange, digests in found.items()}

    def _summarise(self, entry: Summarised) -> None:
        self._close_calls()
        text = valid_unicode(summary_text(entry))
        head = Message(Source.SUMMARY, 0, {"role": "user", "parts": [{"text": text}]})
        self._replace_all([head, *(message for message in self.messages if message.exchange > entry.through)])
        self.summary, self.correction, self.size_after_summary = entry, None, None

    def _close_calls(self) -> None:
        if self._calls:
            missing = CallFinished(0, INTERRUPTED, failed=True)
            parts = [_response(call, self._results.get(index, missing)) for index, call in enumerate(self._calls)]
            self._push(Message(Source.RESULTS, self.replies, {"role": "user", "parts": parts}))
            self._calls, self._results = [], {}

    def _ends_with(self, *sources: Source) -> bool:
        return bool(self.messages) and self.messages[-1].source in sources

    def _push(self, message: Message) -> None:
        self.messages.append(message)
        self.contents.append(message.content)
        self.tokens += message.tokens
        self.bulk += message.bulk

    def _pop(self) -> Message:
        self.contents.pop()
        message = self.messages.pop()
        self.tokens -= message.tokens
        self.bulk -= message.bulk
        return message

    def _replace_all(self, messages: Iterable[Message]) -> None:
        self.rewrites += 1
        self.messages = list(messages)
        self.contents = [message.content for message in self.messages]
        self.tokens = sum(message.tokens for message in self.messages)
        self.bulk = sum(message.bulk for message in self.messages)


def calls_in(parts: Sequence[Part]) -> list[FunctionCall]:
    return [call_in(part) for part in parts if "functionCall" in part]


def _sendable(parts: Sequence[Part]) -> list[Part]:
    return [mended for part in parts for mended in sendable(part)]


def _goes_back(part: Part) -> bool:
    """A summary of thoughts is for the user; a signature or an opaque part is what carries them on."""
    return not _is_thought(part) or "thoughtSignature" in part


def _is_thought(part: Part) -> bool:
    return bool(part.get("thought")) and "functionCall" not in part


def _response(call: FunctionCall, result: CallFinished) -> Part:
    text = valid_unicode(result.text)
    response: FunctionResponse = {
        "name": call["name"],
        "response": {"error" if result.failed else "output": text},
    }
    if "id" in call:
        response["id"] = call["id"]
    if result.media:
        response["parts"] = [{"inlineData": blob} for blob in result.media]
    return {"functionResponse": response}


def _with_first_call_signed(parts: list[Part]) -> list[Part]:
    first = next((index for index, part in enumerate(parts) if "functionCall" in part), None)
    if first is None or parts[first].get("thoughtSignature"):
        return parts
    return [*parts[:first], parts[first] | {"thoughtSignature": UNSIGNED}, *parts[first + 1 :]]


def _unsigned(message: Message) -> Message:
    if message.source is not Source.REPLY:
        return message
    parts = [part.copy() for part in message.parts if not _is_thought(part) and "opaque" not in part]
    for part in parts:
        part.pop("thoughtSignature", None)
    kept = [part for part in parts if part not in ({}, {"text": ""})] or [{"text": _CUT_SHORT}]
    return message.with_parts(_with_first_call_signed(kept))


def holds(contents: Sequence[Content], text: str) -> bool:
    """Whether the model still has this text. Compression, rewind and loading thus need no bookkeeping."""
    return any(text in said for said in _newest_inputs(contents))


def last_notice(contents: Sequence[Content], first_line: str) -> str | None:
    """What follows this line in the newest notice that begins with it, if the model still has one."""
    opening = f"<notice>\n{first_line}\n"
    said = next((said for said in _newest_inputs(contents) if opening in said), None)
    return said and said.rpartition(opening)[2].partition("\n</notice>")[0]


def _newest_inputs(contents: Sequence[Content]) -> Iterator[str]:
    for content in reversed(contents):
        for part in reversed(content["parts"]) if content["role"] == "user" else ():
            said = part["functionResponse"]["response"].values() if "functionResponse" in part else [part.get("text")]
            yield from (each for each in said if isinstance(each, str))
