"""The values of an extension's settings: plain ones in `.env` files, as Gemini CLI has them, and sensitive ones in the
system keyring or a private file. These calls can block on the keyring.
"""

import contextlib
import functools
import io
import secrets
from pathlib import Path
from typing import Literal

from pydantic import Field

from acp_server import NAME
from acp_server.config.env_files import read_first
from acp_server.config.files import ConfigError, read_text
from acp_server.config.validation import CamelModel
from acp_server.extensions.installed.documents import read_record, write_json, write_text
from acp_server.extensions.installed.layout import VALUES, records_dir
from acp_server.extensions.installed.manifest import Setting

_SERVICE = f"{NAME} extensions"


class Secret(CamelModel):
    variable: str
    workspace: str | None = None  # the only folder that it is for
    keyring_entry: str | None = None  # a new one for each value
    value: str | None = Field(default=None, repr=False)  # where there is no keyring


class Secrets(CamelModel):
    """`extensions/secrets/*.json`, in acp-server's state folder."""

    version: Literal[1] = 1
    secrets: tuple[Secret, ...] = ()


def secrets_path(name: str) -> Path:
    return records_dir() / "secrets" / f"{name}.json"


def plain_values(folder: Path, problems: list[str]) -> dict[str, str]:
    file = read_first([folder / VALUES])
    if file and file.problem:
        problems.append(file.problem)
    return file.variables if file else {}


def secret_values(name: str, workspace: Path | None, problems: list[str]) -> dict[str, str]:
    """Those for one workspace, or with None those for everywhere."""
    try:
        wanted = [secret for secret in _stored(name) if secret.workspace == _scope(workspace)]
        values = {s.variable: _from_keyring(s.keyring_entry) if s.keyring_entry else s.value for s in wanted}
    except ConfigError as error:
        problems.append(str(error))
        return {}
    return {variable: value for variable, value in values.items() if value}


def store_value(name: str, folder: Path, setting: Setting, value: str, workspace: Path | None = None) -> str:
    """An empty value removes the setting. Returns where it went, for the user."""
    if "\n" in value or "\r" in value or "\0" in value:
        raise ConfigError(f"The value of {setting.env_var} must be one line of text.")
    if not setting.sensitive:
        return _store_plain((workspace or folder) / VALUES, setting.env_var, value)
    stored, scope = _stored(name), _scope(workspace)
    old = [secret for secret in stored if (secret.variable, secret.workspace) == (setting.env_var, scope)]
    kept = [secret for secret in stored if secret not in old]
    entry = _to_keyring(f"{name} {setting.env_var}", value) if value else None
    if value:
        kept += [Secret(variable=setting.env_var, workspace=scope, keyring_entry=entry, value=None if entry else value)]
    write_json(secrets_path(name), Secrets(secrets=tuple(kept)), private=True)
    _drop_from_keyring(old)
    return "the system keyring" if entry else str(secrets_path(name))


def forget_secrets(name: str) -> None:
    with contextlib.suppress(ConfigError):
        _drop_from_keyring(_stored(name))
    secrets_path(name).unlink(missing_ok=True)


def _scope(workspace: Path | None) -> str | None:
    return str(workspace.resolve()) if workspace else None


def _stored(name: str) -> list[Secret]:
    return list((read_record(Secrets, secrets_path(name)) or Secrets()).secrets)


def _store_plain(path: Path, variable: str, value: str) -> str:
    """The file's other lines stay as they are."""
    from dotenv.parser import parse_stream

    bindings = parse_stream(io.StringIO(read_text(path) or ""))
    text = "".join(binding.original.string for binding in bindings if binding.key != variable)
    if text and not text.endswith("\n"):
        text += "\n"
    write_text(path, f"{text}{variable}={_quoted(value)}\n" if value else text)
    return str(path)


def _quoted(value: str) -> str:
    """Node's dotenv knows fewer escapes than Python's, so use one only where nothing else will do."""
    if not any(char in value for char in " \t#'\""):
        return value
    if "'" not in value and "\\\\" not in value and not value.endswith("\\"):
        return f"'{value}'"
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'


@functools.cache  # an entry never changes, and opening a keyring can bring up a dialog
def _from_keyring(entry: str) -> str | None:
    import keyring

    try:
        return keyring.get_password(_SERVICE, entry)
    except keyring.errors.KeyringError as error:
        raise ConfigError("The keyring that holds its sensitive settings did not open. Unlock it.") from error


def _to_keyring(label: str, value: str) -> str | None:
    import keyring

    entry = f"{label} {secrets.token_hex(4)}"
    try:
        keyring.set_password(_SERVICE, entry, value)
        return entry if keyring.get_password(_SERVICE, entry) == value else None  # a disabled keyring drops it
    except keyring.errors.KeyringError:
        return None


def _drop_from_keyring(stored: list[Secret]) -> None:
    for entry in filter(None, (secret.keyring_entry for secret in stored)):
        import keyring

        with contextlib.suppress(keyring.errors.KeyringError):
            keyring.delete_password(_SERVICE, entry)
