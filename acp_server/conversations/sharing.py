"""A conversation as a document for people. Pure."""

import json
from collections.abc import Iterable, Iterator

from acp_server.base.markdown import code, fenced, inert
from acp_server.conversations.entries import CallFinished, Entry, Link, Prompted, Replied
from acp_server.conversations.history import calls_in
from acp_server.models.wire import text_in


def as_markdown(title: str, line: Iterable[Entry]) -> str:
    return "\n\n".join([f"# {inert(title or 'Conversation')}", *_paragraphs(line)]) + "\n"


def _paragraphs(line: Iterable[Entry]) -> Iterator[str]:
    for entry in line:
        match entry:
            case Prompted(shown, parts) if parts:
                yield "## User"
                yield " ".join(code(word.name) if isinstance(word, Link) else inert(word) for word in shown)
            case Replied(parts):
                yield "## Model"
                if said := text_in(parts):
                    yield said
                for call in calls_in(parts):
                    yield f"Called {code(call['name'])}:"
                    yield fenced(json.dumps(call.get("args", {}), indent=2, ensure_ascii=False), "json")
            case CallFinished(text=text, failed=failed, card=card):
                yield f"{'Failure' if failed else 'Result'}{f' of {code(card.title)}' if card else ''}:"
                yield fenced(text)
