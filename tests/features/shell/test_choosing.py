"""From flags, variables and settings to the sandbox that is asked for."""

import json

import pytest

from acp_server.cli.arguments import agent_parser
from acp_server.config.configuration import Configuration
from acp_server.config.grants import grants_in
from acp_server.config.layers import Scope, check_layer
from acp_server.features.shell.builder import shell_options


@pytest.mark.parametrize(
    ("words", "sandbox"),
    [([], None), (["-s"], True), (["--sandbox"], True), (["--sandbox=podman"], "podman"), (["--no-sandbox"], False)],
)
def test_the_word_after_the_flag_is_left_for_a_prompt(words, sandbox):
    arguments, rest = agent_parser().parse_known_args([*words, "fix it"])

    assert arguments.sandbox == sandbox
    assert "fix it" in str([rest, arguments])


def test_the_setting_has_a_long_form(project, env):
    sandbox = {"command": "podman", "image": "mine", "allowedPaths": ["/data"], "networkAccess": False}
    project.write("~/.gemini/settings.json", json.dumps({"tools": {"sandbox": sandbox}}))

    options = shell_options(Configuration(project.root))

    assert (options.sandbox, options.network, [*map(str, options.allowed_paths)]) == ("podman", False, ["/data"])
    assert options.with_image({}) == {"GEMINI_SANDBOX_IMAGE": "mine"}
    assert options.with_image({"GEMINI_SANDBOX_IMAGE": "theirs"}) == {"GEMINI_SANDBOX_IMAGE": "theirs"}


@pytest.mark.parametrize(
    ("value", "waits"),
    [
        *((value, True) for value in (False, " Off", {"enabled": False}, {"command": "0"}, {"allowedPaths": ["/"]})),
        *((value, False) for value in (True, "podman", {"command": "podman", "networkAccess": False})),
    ],
)
def test_a_project_that_loosens_the_sandbox_waits_to_be_accepted(value, waits):
    assert bool(grants_in(check_layer("project", Scope.PROJECT, {"tools": {"sandbox": value}}))) == waits
