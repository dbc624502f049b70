"""A keyring for a child process, kept in `~/keyring.json`."""

import json
from pathlib import Path

import keyring.backend

FILE = Path.home() / "keyring.json"


class Keyring(keyring.backend.KeyringBackend):
    priority = 0

    def get_password(self, service, user):
        return self._read().get(service, {}).get(user)

    def set_password(self, service, user, password):
        entries = self._read()
        entries.setdefault(service, {})[user] = password
        FILE.write_text(json.dumps(entries, indent=2) + "\n")

    def delete_password(self, service, user):
        self.set_password(service, user, None)

    def _read(self):
        return json.loads(FILE.read_text()) if FILE.exists() else {}
