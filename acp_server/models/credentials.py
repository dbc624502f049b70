"""What `acp-server auth` stores: private files, with the keys in the system keyring where there is one.

These calls can block on the keyring, so the server makes them in a thread.
"""

import contextlib
from collections.abc import Mapping
from dataclasses import field
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import Field, ValidationError

from acp_server import NAME
from acp_server.base import keyring
from acp_server.base.values import value_type
from acp_server.config.documents import write_json
from acp_server.config.files import ConfigError, read_json_object
from acp_server.config.paths import state_dir
from acp_server.config.validation import CamelModel, explain

if TYPE_CHECKING:
    from acp_server.config.secret_variables import SecretFile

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


@value_type
class ProviderKeys:
    """The stored keys of the built-in providers, by the provider's name."""

    names: frozenset[str] = frozenset()
    values: Mapping[str, str] = field(default_factory=dict, repr=False)
    fault: str = ""  # why the values could not be read


def provider_keys_path() -> Path:
    return state_dir() / "provider-keys.json"


def _provider_keys_file() -> "SecretFile":
    from acp_server.config.secret_variables import SecretFile

    return SecretFile(provider_keys_path(), NAME)


def load_provider_keys() -> ProviderKeys:
    """A fault is kept for whoever asks for one of these providers, and stops nobody else."""
    if not provider_keys_path().exists():
        return ProviderKeys()
    file = _provider_keys_file()
    try:
        names = frozenset(file.variables())
    except ConfigError as error:
        return ProviderKeys(fault=f"{error} Run `acp-server auth` to replace it.")
    try:
        values = file.values(None)
    except ConfigError:
        return ProviderKeys(names, fault="The keyring that holds your key did not open. Unlock it.")
    return ProviderKeys(frozenset(values), values)


def store_provider_key(provider: str, key: str) -> str:
    """Store a key, and return where it went, for the user."""
    file = _provider_keys_file()
    try:
        file.variables()
    except ConfigError:  # it holds nothing that can be used
        file.forget()
    return file.store(provider, key, None)


def forget_sign_in() -> None:
    """Forget the sign-in to Gemini, and every provider's key."""
    _drop_key_from_keyring()
    try:
        credentials_path().unlink(missing_ok=True)
        _provider_keys_file().forget()
    except OSError as error:
        raise ConfigError(f"{error.filename} could not be removed: {error.strerror}.") from error


def _drop_key_from_keyring() -> None:
    # Opening a keyring can bring up a password dialog, so leave it shut if the file says that no key is there.
    with contextlib.suppress(ConfigError):
        if not (read_json_object(credentials_path()) or {}).get("keyInKeyring"):
            return
    keyring.drop(*_KEYRING_ENTRY)
