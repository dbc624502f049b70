"""What is taken out of a conversation before other eyes see it, as an export, a shared chat or a page."""

import re
from collections.abc import Iterable
from dataclasses import replace

from acp_server.base.display import Diff
from acp_server.base.environment import TOKEN_SHAPES
from acp_server.base.redaction import REDACTED
from acp_server.config.secret_files import MASKED_NOTE, SecretFiles, may_hold_secrets
from acp_server.conversations.entries import CallFinished, Entry, Prompted
from acp_server.conversations.records import Rewrite, rewritten
from acp_server.models.wire import Part

_SECRET_SHAPES = re.compile(
    rf"{TOKEN_SHAPES}[\w-]*(\.[\w-]+)*"
    r"|-----BEGIN [A-Z ]{0,40}PRIVATE KEY-----(?s:.*?)(-----END [A-Z ]{0,40}PRIVATE KEY-----|\Z)"
)
_PASSWORD_IN_ADDRESS = re.compile(r"(://[^/\s:@]{0,200}:)[^/\s@]{1,500}(?=@)")
_MEDIA = re.compile(r"[A-Za-z0-9+/_-]{1000,}={0,2}")  # a signature too. By chance it can hold a token's shape
_LEFT_OUT = "[The text of this secret file was left out when the conversation was shared.]"


def shareable(entries: Iterable[Entry], hide_known: Rewrite, secret_files: SecretFiles) -> list[Entry]:
    """Blocks."""
    kept = (_without_secret_files(entry, secret_files) for entry in entries)
    return [rewritten(entry, lambda text: masked(text, hide_known)) for entry in kept]


def masked(text: str, hide_known: Rewrite) -> str:
    """Without the secrets that we know, nor anything in the shape of one."""
    if _MEDIA.fullmatch(text):
        return text
    return _PASSWORD_IN_ADDRESS.sub(rf"\1{REDACTED}", _SECRET_SHAPES.sub(REDACTED, hide_known(text)))


def _without_secret_files(entry: Entry, secret_files: SecretFiles) -> Entry:
    """Leave to show one to the model is no leave to publish it, and not every value in it is known for a secret."""
    if not isinstance(entry, Prompted | CallFinished):
        return entry
    names = {shown.path.name for shown in entry.seen if secret_files.secrecy(shown.path)}
    if isinstance(entry, Prompted):
        return replace(entry, parts=[_unless_attached(part, names) for part in entry.parts])
    if not (card := entry.card):
        return entry
    if names and card.tool == "read_file" and MASKED_NOTE not in entry.text:
        return replace(entry, text=_LEFT_OUT, card=replace(card, blocks=()))
    blocks = [block for block in card.blocks if not (isinstance(block, Diff) and may_hold_secrets(block.path.name))]
    return replace(entry, card=replace(card, blocks=blocks))


def _unless_attached(part: Part, names: set[str]) -> Part:
    heading, _, text = part.get("text", "").partition("\n")
    if heading.startswith("<attached ") and any(name in heading for name in names) and MASKED_NOTE not in text:
        return {"text": f"{heading}\n{_LEFT_OUT}\n</attached>"}
    return part
