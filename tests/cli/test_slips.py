"""A mistyped command gets a suggestion, and reaches no model."""

import shlex

import pytest

from acp_server.agent.unknown_commands import unknown_command
from acp_server.cli.arguments import SUBCOMMANDS, UsageError, read_arguments

COMMANDS = ["?", "auth", "compress", "git:commit", "help", "model", "rewind", "stats", "stats heatmap"]


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        ("doctr", "doctor"),
        ("Doctor", "doctor"),
        ("-d doctr", "doctor"),
        ("conf", "config"),
        ("session list", "sessions"),
        ("stup zed --write", "setup"),
        ("mpc add files npx server", "mcp"),
        ("extention install https://example.com/x", "extensions"),
        ("auth-login", "auth"),
        ("mcp:list", "mcp"),
        ("atuh sk-0123456789abcdefghijklmn", "auth"),
        ("login", "auth"),
        ("logni", "auth"),
        ("login --with-api-key", "auth"),
        ("help", "--help"),
        ("hlep", "--help"),
        ("help mcp", "mcp --help"),
        ("resume latest", "--resume"),
        ("resume 2", "--resume"),
        ("exec 'fix the bug'", "-p PROMPT"),
    ],
)
def test_words_near_a_subcommand_get_a_suggestion(line, meant):
    with pytest.raises(UsageError, match=f"Did you mean `acp-server {meant}`"):
        read_arguments(shlex.split(line))


@pytest.mark.parametrize("name", SUBCOMMANDS)
def test_any_dropped_doubled_or_swapped_letter_is_caught(name):
    for at in range(len(name) - 1):
        head, one, other, tail = name[:at], name[at], name[at + 1], name[at + 2 :]
        for slip in {head + other + tail, head + one * 2 + other + tail, head + other + one + tail} - {name}:
            with pytest.raises(UsageError, match="Did you mean"):
                read_arguments([slip])


@pytest.mark.parametrize(
    "line",
    [
        "-p doctr",
        "-- login",
        "'session list'",
        "hello",
        "review",
        "lint",
        "setup.py",
        "./demo",
        "@config",
        "not working",
        "update README.md",
        "help me fix this",
        "help add unit tests",
        "resume the refactoring",
        "session list is slow",
        "login fails after midnight",
    ],
)
def test_prompts_and_paths_go_through(line):
    words = shlex.split(line)

    assert read_arguments(words).prompt == " ".join(word for word in words if word not in ("-p", "--"))


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("/hlep", "Did you mean `/help`?"),
        (" /Rewind 1", "Did you mean `/rewind`?"),
        ("/compres but keep the plan", "Did you mean `/compress`?"),
        ("/commit", "Did you mean `/git:commit`?"),
        ("/usage", "Did you mean `/stats`?"),
        ("/status", "Did you mean `/stats`?"),
        ("/deploy staging", "`/help` lists them."),
    ],
)
def test_an_unknown_slash_command_gets_advice(text, advice):
    assert advice in unknown_command(text, COMMANDS)


@pytest.mark.parametrize(
    "text",
    ["/help", "/tmp", "/etc is full", "/api/users", "/README.md", "/login returns 500", "/* why */", "// a", "/"],
)
def test_a_path_a_route_or_a_comment_is_no_slip(text):
    assert unknown_command(text, COMMANDS) is None


@pytest.mark.parametrize("word", ["atuh", "/atuh"])
async def test_a_key_piped_to_a_slip_reaches_no_model(run_cli, model, word):
    ran = await run_cli(word, stdin="my-key\n")

    assert ran.returncode == 42
    assert "auth`?" in ran.stdout + ran.stderr
    assert not model.requests


@pytest.mark.slow
async def test_in_an_editor_a_slip_is_answered_and_stays_out_of_the_history(editor, model):
    await editor.prompt("/rewnd 1")
    assert "Did you mean `/rewind`?" in editor.said
    assert not model.requests

    await editor.prompt("/tmp is full")

    assert "/tmp is full" in str(model.turns[0].body)
    assert "rewnd" not in str(model.turns[0].body)
