"""The pages that an answer rests on, for the model and for the user. Their titles and URIs stay text. Pure."""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from acp_server.base.display import Block, Markdown
from acp_server.base.values import value_type
from acp_server.models.wire import Json

MAX_TITLE_CHARACTERS = 200
_ACTIVE = re.compile(r"[\\`*_\[\]<>&~|$!:@]")
_WEB_URI = re.compile(r"https?://[^\s/]", re.IGNORECASE)


@value_type
class Source:
    title: str
    uri: str

    @classmethod
    def described_by(cls, fields: Json) -> "Source":
        return cls(one_line(fields.get("title"))[:MAX_TITLE_CHARACTERS], one_line(fields.get("uri")))

    @property
    def link(self) -> str | None:
        """The URI with nothing left in it that ends a Markdown link. None unless it is http or https."""
        return quote(self.uri, safe=":/?#@!$&+,;=%", errors="replace") if _WEB_URI.match(self.uri) else None


def one_line(value: object) -> str:
    """The text less control characters; empty if it is no string."""
    text = value if isinstance(value, str) else ""
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def grounding_sources(grounding: Json) -> list[Source]:
    """One for each chunk, however malformed, since supports name them by position."""
    chunks = as_list(grounding.get("groundingChunks"))
    return [Source.described_by(as_object(as_object(chunk).get("web"))) for chunk in chunks]


def cited_sources(chunk: Json) -> list[Source]:
    """What a chunk of an ordinary answer quotes. The Gemini API and Vertex AI name the list differently."""
    candidate = as_object(next(iter(as_list(chunk.get("candidates"))), None))
    metadata = as_object(candidate.get("citationMetadata"))
    entries = as_list(metadata.get("citationSources")) + as_list(metadata.get("citations"))
    return [source for entry in entries if (source := Source.described_by(as_object(entry))).uri or source.title]


def with_sources(text: str, sources: Sequence[Source]) -> str:
    lines = [f"[{n}] {source.title or 'Untitled'} ({source.uri or 'No URI'})" for n, source in enumerate(sources, 1)]
    return "\n".join([text, "", "Sources:", *lines]) if sources else text


def linked(sources: Sequence[Source]) -> list[Block]:
    """A numbered list for a card."""
    lines = [f"{n}. {_link(source)}" for n, source in enumerate(sources, 1)]
    return [Markdown("\n".join(lines))] if lines else []


def _link(source: Source) -> str:
    label = _ACTIVE.sub(r"\\\g<0>", source.title or "Untitled")
    if link := source.link:
        return f"[{label}]({link})"
    return re.sub(r"[-+#.)]", r"\\\g<0>", label)  # or it could start a heading or a list, or read as www.example.com
