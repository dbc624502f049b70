"""What a sign-in gave, in a private file for each address. Not by name: any project can name a server."""

import hashlib
from pathlib import Path

from pydantic import Field, ValidationError

from acp_server.config.files import ConfigError, read_json_object, write_atomically
from acp_server.config.paths import state_dir
from acp_server.config.validation import CamelModel


class Grant(CamelModel):
    token_url: str
    resource: str
    client_id: str
    client_secret: str | None = Field(default=None, repr=False)
    secret_in_header: bool = False
    access_token: str = Field(default="", repr=False)
    refresh_token: str | None = Field(default=None, repr=False)
    expires_at: float | None = None


def grant_path(address: str) -> Path:
    return state_dir() / "mcp-tokens" / f"{hashlib.sha256(address.encode()).hexdigest()[:32]}.json"


def load_grant(address: str) -> Grant | None:
    """A damaged file counts as none, so that signing in replaces it."""
    try:
        stored = read_json_object(grant_path(address))
        return Grant.model_validate(stored) if stored else None
    except (ConfigError, ValidationError):
        return None


def store_grant(address: str, grant: Grant) -> None:
    path = grant_path(address)
    try:
        write_atomically(path, grant.model_dump_json(by_alias=True).encode(), private=True)
    except OSError as error:
        raise ConfigError(f"{path} could not be written: {error.strerror}.") from error


def forget_grant(address: str) -> None:
    grant_path(address).unlink(missing_ok=True)
