"""Log entries folded into the contents of a request. Pure.

Whatever the entries, each call is followed by its response, and nothing sits beside function responses. A content is
replaced, never altered, so a request that was built earlier stays as it was.
"""

from collections.abc import Sequence

from acp_server.conversations.entries import CallFinished, Entry, Prompted, Reminded, Replied, Retracted, Unsigned
from acp_server.conversations.sendable import call_in, sendable, valid_unicode
from acp_server.models.wire import UNSIGNED, Content, FunctionCall, FunctionResponse, Part

INTERRUPTED = "This call was interrupted. It may have done part of its work."
_WITHHELD = "The API refused to take this result. Do not repeat the call."
_CUT_SHORT = "(The turn was interrupted here.)"


class History:
    def __init__(self) -> None:
        self.contents: list[Content] = []
        self._calls: list[FunctionCall] = []
        self._results: dict[int, CallFinished] = {}

    def add(self, entry: Entry) -> None:
        match entry:
            case CallFinished(index) if index < len(self._calls):
                self._results[index] = entry
                if len(self._results) == len(self._calls):
                    self._close_calls()
            case Prompted(parts=parts) if parts:
                self._add_prompt(_sendable(parts))
            case Replied(parts):
                self._add_reply(parts)
            case Reminded(text):
                self._add_reminder(valid_unicode(text))
            case Retracted():
                self._retract()
            case Unsigned():
                self.contents = [_unsigned(content) for content in self.contents]

    def _add_prompt(self, parts: list[Part]) -> None:
        self._close_calls()
        if self.contents and responses_in(self.contents[-1]):
            self.contents.append({"role": "model", "parts": [{"text": _CUT_SHORT}]})
        self.contents.append({"role": "user", "parts": parts})

    def _add_reply(self, parts: Sequence[Part]) -> None:
        self._close_calls()
        kept = [part for part in _sendable(parts) if _goes_back(part)]
        if kept:
            self.contents.append({"role": "model", "parts": _with_first_call_signed(kept)})
            self._calls = calls_in(kept)

    def _add_reminder(self, text: str) -> None:
        self._close_calls()
        if not self.contents or self.contents[-1]["role"] == "model":
            self.contents.append({"role": "user", "parts": [{"text": text}]})
            return
        *earlier, last = self.contents[-1]["parts"]
        if response := last.get("functionResponse"):
            longer = response.copy()
            longer["response"] = {key: f"{value}\n\n{text}" for key, value in response["response"].items()}
            self.contents[-1] = {"role": "user", "parts": [*earlier, {"functionResponse": longer}]}
        else:
            self.contents[-1] = {"role": "user", "parts": [*earlier, last, {"text": text}]}

    def _retract(self) -> None:
        while self.contents and self.contents[-1]["role"] == "user" and not responses_in(self.contents[-1]):
            self.contents.pop()
        # Results that were followed only by an interruption have never been accepted either.
        if self.contents and self.contents[-1]["parts"] == [{"text": _CUT_SHORT}]:
            self.contents.pop()
        if self.contents and responses_in(self.contents[-1]):
            withheld = CallFinished(0, _WITHHELD, failed=True)
            calls = calls_in(self.contents[-2]["parts"])
            self.contents[-1] = {"role": "user", "parts": [_response(call, withheld) for call in calls]}

    def _close_calls(self) -> None:
        if self._calls:
            missing = CallFinished(0, INTERRUPTED, failed=True)
            parts = [_response(call, self._results.get(index, missing)) for index, call in enumerate(self._calls)]
            self.contents.append({"role": "user", "parts": parts})
            self._calls, self._results = [], {}


def calls_in(parts: Sequence[Part]) -> list[FunctionCall]:
    return [call_in(part) for part in parts if "functionCall" in part]


def responses_in(content: Content) -> list[FunctionResponse]:
    return [part["functionResponse"] for part in content["parts"] if "functionResponse" in part]


def _sendable(parts: Sequence[Part]) -> list[Part]:
    return [mended for part in parts for mended in sendable(part)]


def _goes_back(part: Part) -> bool:
    """A summary of thoughts is for the user; the signature is what carries them on."""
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


def _unsigned(content: Content) -> Content:
    if content["role"] != "model":
        return content
    parts = [part.copy() for part in content["parts"] if not _is_thought(part)]
    for part in parts:
        part.pop("thoughtSignature", None)
    kept = [part for part in parts if part not in ({}, {"text": ""})] or [{"text": _CUT_SHORT}]
    return {"role": "model", "parts": _with_first_call_signed(kept)}
