"""What a sign-in gave, for each address and not by name: any project can name a server.

A private file names its entry in the system keyring, or without one holds it. These calls can block on the keyring.
"""

import contextlib
import hashlib
import json
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import Field, ValidationError

from acp_server import NAME
from acp_server.base import keyring
from acp_server.config.documents import write_text
from acp_server.config.files import ConfigError, read_json_object
from acp_server.config.paths import state_dir
from acp_server.config.validation import CamelModel

_SERVICE = f"{NAME} MCP sign-ins"
_ENTRY = "keyringEntry"


class Grant(CamelModel):
    token_url: str
    resource: str
    client_id: str
    client_secret: str | None = Field(default=None, repr=False)
    secret_in_header: bool = False
    access_token: str = Field(default="", repr=False)
    refresh_token: str | None = Field(default=None, repr=False)
    expires_at: float | None = None
    scope: str | None = None


def grant_path(address: str) -> Path:
    return state_dir() / "mcp-tokens" / f"{hashlib.sha256(address.encode()).hexdigest()[:32]}.json"


def load_grant(address: str) -> Grant | None:
    """A damaged one counts as none, so that signing in replaces it. Raises `ConfigError` if the keyring is locked."""
    stored = _stored(address)
    try:
        if not (entry := stored.get(_ENTRY)):
            return Grant.model_validate(stored)
        text = keyring.get_once(_SERVICE, str(entry))
        if text is None and _stored(address) != stored:  # another process has just refreshed it
            return load_grant(address)
        return Grant.model_validate_json(text or "")
    except ValidationError:
        return None
    except keyring.KeyringLockedError as error:
        raise ConfigError("The keyring that holds its sign-in did not open. Unlock it, or sign in again.") from error


def store_grant(address: str, grant: Grant) -> None:
    path, before, text = grant_path(address), _stored(address), grant.model_dump_json(by_alias=True)
    if entry := keyring.put_new(_SERVICE, urlsplit(address).hostname or "", text):
        text = json.dumps({"version": 2, _ENTRY: entry})
    write_text(path, text, private=True)
    _drop_entry(before)


def forget_grant(address: str) -> None:
    _drop_entry(_stored(address))
    grant_path(address).unlink(missing_ok=True)


def _stored(address: str) -> dict[str, object]:
    with contextlib.suppress(ConfigError):
        return read_json_object(grant_path(address)) or {}
    return {}


def _drop_entry(stored: dict[str, object]) -> None:
    if entry := stored.get(_ENTRY):
        keyring.drop(_SERVICE, str(entry))
