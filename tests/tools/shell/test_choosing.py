"""From flags, variables and settings to the sandbox that is asked for."""

import pytest

from acp_server.cli.arguments import agent_parser


@pytest.mark.parametrize(
    ("words", "sandbox"),
    [([], None), (["-s"], True), (["--sandbox"], True), (["--sandbox=podman"], "podman"), (["--no-sandbox"], False)],
)
def test_the_word_after_the_flag_is_left_for_a_prompt(words, sandbox):
    arguments, rest = agent_parser().parse_known_args([*words, "fix it"])

    assert arguments.sandbox == sandbox
    assert "fix it" in str([rest, arguments])
