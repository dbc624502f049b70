"""Puts a sample where the first release left it, but in the test's own scratch folder. See README.md."""

import hashlib
import json
from pathlib import Path

import pytest

SAMPLES = Path(__file__).with_name("samples")
WRITTEN_IN = "/var/tmp/sample"
SIGNED_IN_AT = "http://127.0.0.1:41479"
PLACES = {
    "state": "~/.local/share/acp-server",
    "gemini": "~/.gemini",
    "linked": "~/linked",
    "keyring.json": "~/keyring.json",
    "project": ".",
}


def digest(text, length=None):
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def keys(scratch, mcp_origin):
    """What ties the release's files to a place. The digests are its own, so these formulas must never change."""
    root = f"{scratch}/project"
    origins = sorted(SAMPLES.glob("extensions/gemini/extensions/*/.gemini-extension-install.json"))
    return [
        scratch,
        mcp_origin,
        digest(root, 32),  # approvals
        digest(root, 16),  # proposed memories
        digest(json.dumps([root, "chairs"]), 32),  # the saved chat
        digest(f"{scratch}/home/.gemini/extensions", 12),  # seals
        digest(f"{mcp_origin}/mcp", 32),  # the MCP token
        *(digest(file.read_text().replace(WRITTEN_IN, scratch)) for file in origins),  # within the seals
    ]


class Sample:
    def __init__(self, name, project, mcp_origin=SIGNED_IN_AT):
        self._folder = SAMPLES / name
        self._moves = list(zip(keys(WRITTEN_IN, SIGNED_IN_AT), keys(str(project.scratch), mcp_origin), strict=True))
        for source in filter(Path.is_file, self._folder.rglob("*")):
            place, *rest = source.relative_to(self._folder).parts
            if place in PLACES:
                target = self._moved(Path(PLACES[place], *rest).as_posix().encode()).decode()
                project.write(target, self._moved(source.read_bytes())).chmod(0o600 if place == "state" else 0o644)

    def seen(self, name):
        """What the release itself showed or sent when it opened this sample."""
        return [json.loads(self._moved(line)) for line in (self._folder / "seen" / name).read_bytes().splitlines()]

    def _moved(self, data):
        for old, new in self._moves:
            data = data.replace(old.encode(), new.encode())
        return data


@pytest.fixture
def restore(project):
    backend = f"[backend]\ndefault-keyring = file_keyring.Keyring\nkeyring-path = {SAMPLES.parent}\n"
    project.write("~/.config/python_keyring/keyringrc.cfg", backend)
    del project.env["PYTHON_KEYRING_BACKEND"]
    return lambda name, **options: Sample(name, project, **options)
