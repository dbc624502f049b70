"""A conversation as one JSON document that another machine can go on from, and the masking of what leaves. Pure."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from acp_server.base.display import Diff
from acp_server.base.environment import TOKEN_SHAPES
from acp_server.base.redaction import REDACTED
from acp_server.config.secret_files import may_hold_secrets
from acp_server.conversations.checkpoints import Checkpoint
from acp_server.conversations.conversation import Conversation, as_entries
from acp_server.conversations.entries import CallFinished, Controlled, Entrusted, Entry, Prompted, Reminded
from acp_server.conversations.importing import NotAConversationError
from acp_server.conversations.records import Rewrite, plain
from acp_server.models.custody import Custody

_FORMAT = "acp-server-session"
_SECRET_SHAPES = re.compile(
    rf"{TOKEN_SHAPES}[\w-]*(\.[\w-]+)*"
    r"|-----BEGIN [A-Z ]{0,40}PRIVATE KEY-----(?s:.*?)(-----END [A-Z ]{0,40}PRIVATE KEY-----|\Z)"
)
_PASSWORD_IN_ADDRESS = re.compile(r"(://[^/\s:@]{0,200}:)[^/\s@]{1,500}(?=@)")
_MEDIA = re.compile(r"[A-Za-z0-9+/]{1000,}={0,2}")  # a signature too. By chance it can hold a token's shape


class ExportedSession(BaseModel):
    """What `/export-session` writes."""

    format: Literal["acp-server-session"]
    version: Literal[1]
    entries: list[Annotated[Entry, Field(discriminator="type")]]


def masked(text: str, hide_known: Rewrite) -> str:
    """For other eyes: without the secrets that we know, nor anything in the shape of one."""
    if _MEDIA.fullmatch(text):
        return text
    return _PASSWORD_IN_ADDRESS.sub(rf"\1{REDACTED}", _SECRET_SHAPES.sub(REDACTED, hide_known(text)))


def transferable(conversation: Conversation) -> list[Entry]:
    """Its words and its provider, but no approval mode, no yes and no files to restore."""
    words = [entry for _, entry in conversation.line() if not isinstance(entry, Checkpoint | Controlled | Entrusted)]
    return [*words, *as_entries(Custody(conversation.custody.owner))]


def exported(entries: Sequence[Entry], hide_known: Rewrite) -> str:
    stored = [plain(_without_local_state(entry), lambda text: masked(text, hide_known)) for entry in entries]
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
    """Less the record of what the model has seen of this machine's files, and less the diff of a secret file."""
    if isinstance(entry, CallFinished) and entry.card:
        blocks = [it for it in entry.card.blocks if not (isinstance(it, Diff) and may_hold_secrets(it.path.name))]
        entry = replace(entry, card=replace(entry.card, blocks=blocks))
    return replace(entry, seen=()) if isinstance(entry, Prompted | CallFinished | Reminded) else entry
