import json

import pytest

from acp_server.config.configuration import Configuration
from acp_server.features.extensions.catalog import scan
from tests.cli.conftest import cli  # noqa: F401


@pytest.fixture
def make(project):
    """Writes an extension: by default in place, as Gemini CLI would have left it."""

    def make(name, files=None, *, at=None, **manifest):
        folder = at or f"~/.gemini/extensions/{name}"
        for path, content in {
            "gemini-extension.json": {"name": name, "version": "1", **manifest},
            **(files or {}),
        }.items():
            project.write(f"{folder}/{path}", json.dumps(content) if isinstance(content, dict) else content)
        return project.path(folder)

    return make


@pytest.fixture
def load(project, env):
    return lambda *chosen, root=project.root: {entry.name: entry for entry in scan(Configuration(root), chosen)}


@pytest.fixture
def manage(cli, project, monkeypatch):  # noqa: F811
    monkeypatch.chdir(project.root)
    return lambda *words, answer="": cli("extensions", *map(str, words), stdin=answer.encode())
