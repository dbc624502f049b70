"""A2A's parts as the pieces of a prompt or the answer to a question, and cards as parts. Pure."""

import base64
import contextlib
import difflib
import json
from collections.abc import Callable
from typing import Literal

import webencodings
from a2a.helpers import get_data_parts, get_message_text, new_data_part
from a2a.types import Message, Part
from pydantic import ValidationError

from acp_server.a2a.turn import Question
from acp_server.agent.prompt import Media, Piece, Quoted
from acp_server.agent.user import Option
from acp_server.base.display import Block, Card, Diff, Terminal
from acp_server.base.markdown import code, fenced
from acp_server.conversations.entries import Link
from acp_server.rpc.a2a import Answer, Approval, Choice, ToolCall

_MEDIA_TYPES = ("image/", "audio/", "video/", "application/pdf")


class ContentError(Exception):
    pass


def pieces_of(message: Message) -> list[Piece]:
    """Raises `ContentError`."""
    return [_piece(part) for part in message.parts if part.WhichOneof("content")]


def _piece(part: Part) -> Piece:
    name = part.filename or "attachment"
    match part.WhichOneof("content"):
        case "text":
            return part.text
        case "url":
            return Link(part.url, part.filename or part.url)
        case "data":
            return Quoted(name, json.dumps(get_data_parts([part])[0], ensure_ascii=False))
    if part.raw and part.media_type.lower().startswith(_MEDIA_TYPES):
        return Media(part.media_type.lower(), base64.b64encode(part.raw).decode())
    with contextlib.suppress(UnicodeError):
        if "\0" not in (text := webencodings.decode(part.raw, "utf-8", errors="strict")[0]):
            return Quoted(name, text)
    raise ContentError(f"{code(name[:100])} is not Unicode text, an image, audio, video or a PDF. Send one of those.")


def call_parts(card: Card, state: Literal["started", "completed", "failed"]) -> list[Part]:
    call = ToolCall(type="tool_call", id=card.id, tool=card.tool, title=sendable(card.title), state=state)
    return [new_data_part(call.model_dump())]


def question_parts(question: Question, hide: Callable[[str], str]) -> list[Part]:
    """In words for a person, and as data for a program."""
    card = question.card
    title, details = sendable(hide(card.title)), sendable(hide("\n".join(map(_plain, card.blocks))))
    options = [Choice(id=o.id, label=sendable(o.label), allows=o.allows, lasting=o.lasting) for o in question.options]
    approval = Approval(type="approval", id=card.id, tool=card.tool, title=title, details=details, options=options)
    replies = ", ".join(f"{code(option.id)} ({option.label})" for option in options)
    words = [f"Approval is needed: {code(title)}", details and fenced(details), f"Reply with one of: {replies}."]
    return [Part(text="\n\n".join(filter(None, words))), new_data_part(approval.model_dump())]


def chosen_in(message: Message, question: Question) -> Option | None:
    """Only an option's id or its whole label counts, so that "don't allow" is no yes."""
    reply = get_message_text(message)
    for data in get_data_parts(message.parts):
        with contextlib.suppress(ValidationError):
            answer = Answer.model_validate(data)
            reply = answer.option if answer.id == question.card.id else ""
    reply = reply.strip().casefold()
    return next((each for each in question.options if reply in (each.id.casefold(), each.label.casefold())), None)


def sendable(text: str) -> str:
    """Protobuf refuses the lone surrogates that stand for a file's bytes that are not UTF-8."""
    return text.encode(errors="replace").decode()


def _plain(block: Block) -> str:
    match block:
        case Diff(path, old, new):
            before = "/dev/null" if old is None else str(path)
            lines = difflib.unified_diff((old or "").splitlines(), new.splitlines(), before, str(path), lineterm="")
            return "\n".join(lines) or f"{path}: no line's text changes."
        case Terminal():
            return block.output
    return block.text
