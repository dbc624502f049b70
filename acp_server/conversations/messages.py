"""One content of the model's history, with its place and its estimated size. Pure."""

import json
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto
from functools import cached_property

from acp_server.base.values import value_type
from acp_server.conversations.compaction import Summarised, digest
from acp_server.conversations.entries import Entry, Noted, Replied
from acp_server.models.wire import Blob, Content, FunctionResponse, Part, text_in

BYTES_PER_TOKEN = 4
BULKY_TOKENS = 400  # a shorter result is not worth masking
_MEDIA_TOKENS = 1_100  # about one image; the API's next count corrects it
_MEDIA_BYTES_PER_BULK = 100  # media is cheap in tokens, but a request has a limit in bytes too
_PART_TOKENS = 8


class Source(Enum):
    SUMMARY = auto()
    PROMPT = auto()
    NOTE = auto()  # our own words, in either role
    REPLY = auto()
    RESULTS = auto()


@value_type
class Message:
    source: Source
    exchange: int
    content: Content

    @cached_property
    def tokens(self) -> int:
        calls = (json.dumps(part["functionCall"], ensure_ascii=False) for part in self.parts if "functionCall" in part)
        words = sum(map(tokens_in, (*self.texts(), *calls)))
        return words + _PART_TOKENS * len(self.parts) + sum(_MEDIA_TOKENS for _ in self.media())

    @cached_property
    def bulk(self) -> int:
        """How much masking could take away, in tokens."""
        media = sum(max(_MEDIA_TOKENS, len(blob["data"]) // _MEDIA_BYTES_PER_BULK) for blob in self.media())
        return media + sum(map(tokens_in, self.bulky_results()))

    @property
    def parts(self) -> list[Part]:
        return self.content["parts"]

    def texts(self) -> Iterator[str]:
        for part in self.parts:
            if "functionResponse" in part:
                yield from part["functionResponse"]["response"].values()
            elif part.get("text"):
                yield part["text"]

    def bulky_results(self) -> list[str]:
        texts = self.texts() if self.source is Source.RESULTS else ()
        return [text for text in texts if tokens_in(text) > BULKY_TOKENS]

    def media(self) -> Iterator[Blob]:
        for part in self.parts:
            holders = part["functionResponse"].get("parts", ()) if "functionResponse" in part else (part,)
            yield from (holder["inlineData"] for holder in holders if "inlineData" in holder)

    def with_parts(self, parts: list[Part]) -> "Message":
        return Message(self.source, self.exchange, {"role": self.content["role"], "parts": parts})

    def cut(self, stand_ins: Mapping[str, str]) -> "Message":
        """Replace each text or medium whose digest is a key."""
        parts = [_cut_part(part, stand_ins) for part in self.parts]
        return self if parts == self.parts else self.with_parts(parts)


def tokens_in(text: str) -> int:
    """An estimate. Counting bytes gives scripts such as Chinese the greater weight that they have."""
    return (len(text) if text.isascii() else len(text.encode(errors="replace"))) // BYTES_PER_TOKEN


def summary_text(entry: Summarised) -> str:
    sections = {
        "summary": entry.summary,
        "user_messages": "\n\n---\n\n".join(entry.prompts),
        "files_touched": "\n".join(entry.files),
        "plan": entry.plan,
    }
    where = f" The text that was left out is in {entry.transcript}" * bool(entry.transcript)
    opening = (
        "The earlier part of this conversation was left out to save room. This is what is known of it. "
        f"Go on from here, and read a file again before you rewrite it.{where}"
    )
    body = "".join(f"\n<{name}>\n{text}\n</{name}>" for name, text in sections.items() if text)
    return f"<earlier_conversation>\n{opening}{body}\n</earlier_conversation>"


def _cut_part(part: Part, stand_ins: Mapping[str, str]) -> Part:
    if "functionResponse" in part:
        return {"functionResponse": _cut_response(part["functionResponse"], stand_ins)}
    original = part["inlineData"]["data"] if "inlineData" in part else part.get("text")
    text = stand_ins.get(digest(original)) if original else None
    if text is None:
        return part
    return {"text": text, "thought": True} if part.get("thought") else {"text": text}  # a signature would not match


def _cut_response(response: FunctionResponse, stand_ins: Mapping[str, str]) -> FunctionResponse:
    shorter = response.copy()
    attached = [_cut_part(part, stand_ins) for part in shorter.pop("parts", ())]
    notes = "".join(f"\n{part['text']}" for part in attached if "text" in part)
    shorter["response"] = {key: stand_ins.get(digest(text), text) + notes for key, text in response["response"].items()}
    if media := [part for part in attached if "text" not in part]:
        shorter["parts"] = media
    return shorter


def last_answer(entries: Sequence[Entry]) -> str:
    """The words of the model's last reply, or a command's answer."""
    for entry in reversed(entries):
        match entry:
            case Replied(parts=parts):
                return text_in(parts)
            case Noted(text=text, is_answer=True):
                return text
    return ""
