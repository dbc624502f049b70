import argparse
import json

import pytest

from acp_server.cli import mcp
from acp_server.config.files import ConfigError


@pytest.mark.parametrize(
    ("words", "entry"),
    [
        ("-s user s http://127.0.0.1:1 --transport http", {"url": "http://127.0.0.1:1", "type": "http"}),
        ("s node a.js --env A=b --scope user", {"command": "node", "args": ["a.js"], "env": {"A": "b"}}),
        ("-s user s docker run -e A -- --env B", {"command": "docker", "args": ["run", "-e", "A", "--env", "B"]}),
        ("-s user s serve -- --timeout 5", {"command": "serve", "args": ["--timeout", "5"]}),
        ("s -s user -e A=b -- serve --trust", {"command": "serve", "args": ["--trust"], "env": {"A": "b"}}),
        ("-s user -- s serve --trust -- x", {"command": "serve", "args": ["--trust", "--", "x"]}),
        ("-s user s -- serve --timeout 5", {"command": "serve", "args": ["--timeout", "5"]}),
    ],
)
def test_mcp_add_takes_its_options_after_the_command_too(env, project, words, entry):
    parser = argparse.ArgumentParser()
    mcp.add_arguments(parser)
    mcp.run(parser.parse_args(["add", *words.split()]))
    assert json.loads(project.path("~/.gemini/settings.json").read_text())["mcpServers"] == {"s": entry}


def test_mcp_add_refuses_a_header_that_could_not_be_sent(env, project):
    parser = argparse.ArgumentParser()
    mcp.add_arguments(parser)
    with pytest.raises(ConfigError, match="--header: entry 1 is not a header"):
        mcp.run(parser.parse_args(["add", "-H", "X Key: a", "s", "https://example.test"]))
