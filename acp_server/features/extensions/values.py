"""The values of an extension's settings: plain ones in `.env` files, as Gemini CLI has them, and sensitive ones in the
system keyring or a private file. These calls can block on the keyring.
"""

import io
from pathlib import Path

from acp_server import NAME
from acp_server.config.documents import write_text
from acp_server.config.env_files import read_first
from acp_server.config.files import ConfigError, read_text
from acp_server.config.secret_variables import SecretFile
from acp_server.features.extensions.layout import VALUES, records_dir
from acp_server.features.extensions.manifest import Setting


def secrets_path(name: str) -> Path:
    return records_dir() / "secrets" / f"{name}.json"


def plain_values(folder: Path, problems: list[str]) -> dict[str, str]:
    file = read_first([folder / VALUES])
    if file and file.problem:
        problems.append(file.problem)
    return file.variables if file else {}


def secret_values(name: str, workspace: Path | None, problems: list[str]) -> dict[str, str]:
    """The values for one workspace, or with None for all."""
    try:
        return _secrets(name).values(workspace)
    except ConfigError as error:
        problems.append(str(error))
        return {}


def store_value(name: str, folder: Path, setting: Setting, value: str, workspace: Path | None = None) -> str:
    """An empty value removes the setting. Returns where it went, for the user."""
    if "\n" in value or "\r" in value or "\0" in value:
        raise ConfigError(f"The value of {setting.env_var} must be one line of text.")
    if not setting.sensitive:
        return _store_plain((workspace or folder) / VALUES, setting.env_var, value)
    return _secrets(name).store(setting.env_var, value, workspace)


def forget_secrets(name: str) -> None:
    _secrets(name).forget()


def _secrets(name: str) -> SecretFile:
    return SecretFile(secrets_path(name), f"{NAME} extensions")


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
