"""Secret variables, in the system keyring or else in a private file. These calls can block on the keyring."""

import contextlib
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import Field

from acp_server.base import keyring
from acp_server.base.values import value_type
from acp_server.config.documents import read_record, write_json
from acp_server.config.files import ConfigError
from acp_server.config.validation import CamelModel


class Secret(CamelModel):
    variable: str
    workspace: str | None = None  # the only folder that it is for
    keyring_entry: str | None = None  # a new one for each value
    value: str | None = Field(default=None, repr=False)  # where there is no keyring


class Secrets(CamelModel):
    """`extensions/secrets/*.json` and `mcp-secrets/*.json`, in acp-server's state folder."""

    version: Literal[1] = 1
    secrets: tuple[Secret, ...] = ()


@value_type
class SecretFile:
    """One owner's secret variables. Raises `ConfigError` throughout. A `workspace` of None stands for everywhere."""

    path: Path
    service: str  # under which the keyring lists them

    def values(self, workspace: Path | None) -> dict[str, str]:
        wanted = [secret for secret in self._stored() if secret.workspace == _scope(workspace)]
        try:
            values = {
                s.variable: keyring.get_once(self.service, s.keyring_entry) if s.keyring_entry else s.value
                for s in wanted
            }
        except keyring.KeyringLockedError as error:
            raise ConfigError("The keyring that holds its sensitive settings did not open. Unlock it.") from error
        return {variable: value for variable, value in values.items() if value}

    def store(self, variable: str, value: str, workspace: Path | None) -> str:
        """Store a secret, or remove it if the value is empty. Returns where it went, for the user."""
        stored, scope = self._stored(), _scope(workspace)
        old = [secret for secret in stored if (secret.variable, secret.workspace) == (variable, scope)]
        kept = [secret for secret in stored if secret not in old]
        entry = keyring.put_new(self.service, f"{self.path.stem} {variable}", value) if value else None
        if value:
            kept += [Secret(variable=variable, workspace=scope, keyring_entry=entry, value=None if entry else value)]
        write_json(self.path, Secrets(secrets=tuple(kept)), private=True)
        self._drop(old)
        return "the system keyring" if entry else str(self.path)

    def variables(self) -> set[str]:
        return {secret.variable for secret in self._stored()}

    def forget(self) -> None:
        with contextlib.suppress(ConfigError):
            self._drop(self._stored())
        self.path.unlink(missing_ok=True)

    def _stored(self) -> list[Secret]:
        return list((read_record(Secrets, self.path) or Secrets()).secrets)

    def _drop(self, secrets: Iterable[Secret]) -> None:
        for entry in filter(None, (secret.keyring_entry for secret in secrets)):
            keyring.drop(self.service, entry)


def _scope(workspace: Path | None) -> str | None:
    return str(workspace.resolve()) if workspace else None
