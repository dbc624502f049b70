"""A conversation as one JSON document that another machine can go on from. Pure."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from acp_server.conversations.checkpoints import Checkpoint
from acp_server.conversations.conversation import Conversation, as_entries
from acp_server.conversations.entries import CallFinished, Controlled, Entrusted, Entry, Prompted, Reminded
from acp_server.conversations.importing import NotAConversationError
from acp_server.conversations.records import plain
from acp_server.models.custody import Custody

_FORMAT = "acp-server-session"


class ExportedSession(BaseModel):
    """What `/export-session` writes."""

    format: Literal["acp-server-session"]
    version: Literal[1]
    entries: list[Annotated[Entry, Field(discriminator="type")]]


def transferable(conversation: Conversation) -> list[Entry]:
    """Its words and its provider, but no approval mode, no yes and no files to restore."""
    words = [entry for _, entry in conversation.line() if not isinstance(entry, Checkpoint | Controlled | Entrusted)]
    return [*words, *as_entries(Custody(conversation.custody.owner))]


def exported(entries: Sequence[Entry]) -> str:
    stored = [plain(_without_local_state(entry), str) for entry in entries]
    return json.dumps({"format": _FORMAT, "version": 1, "entries": stored}, indent=1) + "\n"


def from_export(text: str) -> list[Entry] | None:
    """None if the text is in some other format. Raises `NotAConversationError`, or pydantic's `ValidationError`."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        return None
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        return None
    if document.get("version") != 1:
        raise NotAConversationError("a newer acp-server exported it. Upgrade to open it")
    entries = transferable(Conversation(entries=ExportedSession.model_validate(document).entries))
    if not any(isinstance(entry, Prompted) for entry in entries):
        raise NotAConversationError("it holds no prompt")
    return entries


def _without_local_state(entry: Entry) -> Entry:
    """Less the record of what the model has seen of this machine's files."""
    return replace(entry, seen=()) if isinstance(entry, Prompted | CallFinished | Reminded) else entry
