import json

import pytest

from acp_server.config.configuration import Configuration


@pytest.fixture
def put(project):
    """Write a settings file: `defaults`, `user`, `project` or `system`."""
    places = {
        "defaults": project.system / "system-defaults.json",
        "user": "~/.gemini/settings.json",
        "project": ".gemini/settings.json",
        "system": project.system / "settings.json",
    }
    return lambda layer, value: project.write(places[layer], json.dumps(value) if isinstance(value, dict) else value)


@pytest.fixture
def load(project, env):
    del env["GEMINI_MODEL"]
    return lambda root=project.root, **options: Configuration(root, **options)
