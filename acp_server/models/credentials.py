"""The sign-in that `acp-server auth` stores: a private file, with the key in the system keyring where there is one.

These calls can block on the keyring, so the server makes them in a thread.
"""

import contextlib
from enum import StrEnum
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from acp_server import NAME
from acp_server.base import keyring
from acp_server.config.documents import write_json
from acp_server.config.files import ConfigError, read_json_object
from acp_server.config.paths import state_dir
from acp_server.config.validation import CamelModel, explain

_KEYRING_ENTRY = (NAME, "api-key")


class Method(StrEnum):
    """A way of signing in. The values are Gemini CLI's auth types."""

    API_KEY = "gemini-api-key"
    GATEWAY = "gateway"
    VERTEX = "vertex-ai"
    GOOGLE_ACCOUNT = "oauth-personal"
    COMPUTE = "compute-default-credentials"


class SignIn(CamelModel):
    """`credentials.json`, in acp-server's state folder."""

    version: Literal[1] = 1
    method: Method
    api_key: str | None = Field(default=None, repr=False)
    key_in_keyring: bool = False
    project: str | None = None
    location: str | None = None


def credentials_path() -> Path:
    return state_dir() / "credentials.json"


def load_sign_in() -> SignIn | None:
    stored = read_json_object(credentials_path())
    if stored is None:
        return None
    try:
        sign_in = SignIn.model_validate(stored)
    except ValidationError as error:
        raise ConfigError(f"{credentials_path()}: {explain(error)}. Run `acp-server auth` to replace it.") from None
    if not sign_in.key_in_keyring:
        return sign_in
    try:
        return sign_in.model_copy(update={"api_key": keyring.get(*_KEYRING_ENTRY)})
    except keyring.KeyringLockedError as error:
        way_out = "Unlock it, or run `acp-server auth`."
        raise ConfigError(f"The keyring that holds your key did not open. {way_out}") from error


def store_sign_in(sign_in: SignIn) -> str:
    """Store the sign-in, and return where the secret went, for the user."""
    if sign_in.api_key and keyring.put(*_KEYRING_ENTRY, sign_in.api_key):
        sign_in = sign_in.model_copy(update={"api_key": None, "key_in_keyring": True})
    else:
        _drop_key_from_keyring()
    write_json(credentials_path(), sign_in, private=True)
    return "the system keyring" if sign_in.key_in_keyring else str(credentials_path())


def forget_sign_in() -> None:
    _drop_key_from_keyring()
    try:
        credentials_path().unlink(missing_ok=True)
    except OSError as error:
        raise ConfigError(f"{credentials_path()} could not be removed: {error.strerror}.") from error


def _drop_key_from_keyring() -> None:
    # Opening a keyring can bring up a password dialog, so leave it shut if the file says that no key is there.
    with contextlib.suppress(ConfigError):
        if not (read_json_object(credentials_path()) or {}).get("keyInKeyring"):
            return
    keyring.drop(*_KEYRING_ENTRY)
