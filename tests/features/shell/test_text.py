"""The pure parts: what is withheld from a command, and how its output reads."""

import random

import pytest

from acp_server.base.environment import VariableFilter, command_environment
from acp_server.base.terminal_text import readable
from acp_server.features.shell.output import FILE_BYTES, HEAD_BYTES, TAIL_BYTES, Output

SECRET_NAMES = """GEMINI_API_KEY GOOGLE_API_KEY GOOGLE_APPLICATION_CREDENTIALS GH_TOKEN AWS_SECRET_ACCESS_KEY PGPASSWORD
    MYSQL_PWD DB_PASS npm_config__authToken OpenAiApiKey AUTH_HEADER SLACK_WEBHOOK_URL GEMINI_CLI_IDE_AUTH_TOKEN
    GEMINI_CLI_CUSTOM_HEADERS API_KEY2""".split()  # noqa: SIM905
PLAIN_NAMES = """PATH HOME PWD OLDPWD SSH_AUTH_SOCK XAUTHORITY GIT_AUTHOR_NAME SSL_CERT_FILE NODE_EXTRA_CA_CERTS KEYMAP
    TOKENIZERS_PARALLELISM GOPRIVATE PYTHON_KEYRING_BACKEND GIT_CONFIG_KEY_0 DATABASE_URL AUTH_URL""".split()  # noqa: SIM905


def kept(env, **options):
    return env.keys() & command_environment(env, VariableFilter(**options)).keys()


def test_secrets_are_known_by_name():
    assert kept(dict.fromkeys(SECRET_NAMES + PLAIN_NAMES, "x")) == set(PLAIN_NAMES)


@pytest.mark.parametrize(
    ("value", "is_secret"),
    [
        ("postgres://app:hunter2@db/app", True),
        ("redis://:hunter2@db", True),
        ("https://0123456789abcdef0123@errors.example/1", True),
        ("jdbc:postgresql://db/app?user=app&password=hunter2", True),
        ("Server=db;Database=app;Pwd=hunter2", True),
        ("AccountName=app;AccountKey=abc==", True),
        ("app:hunter2@tcp(db:3306)/app", True),
        ("sqlite:///test.db", False),
        ("postgres://app@localhost/app?sslmode=disable", False),
        ("-----BEGIN OPENSSH PRIVATE KEY-----\nabc", True),
        ("--key=AIza" + "a" * 35, True),
        ("ghp_" + "a" * 36, True),
        ("http://localhost:8080/@scope/name", False),
        ("ssh://git@example.com/repo", False),
        ("/home/me/task-" + "a" * 40 + "/bin", False),
    ],
)
def test_secrets_are_known_by_value(value, is_secret):
    assert kept({"SETTING": value}) == (set() if is_secret else {"SETTING"})


def test_blocking_beats_allowing_and_holds_with_redaction_off():
    env = {"A_TOKEN": "x", "B_TOKEN": "x"}

    assert kept(env, allowed=["a_token", "B_TOKEN"], blocked=["b_token"]) == {"A_TOKEN"}
    assert kept(env, withholds_secrets=False, blocked=["B_TOKEN"]) == {"A_TOKEN"}


def test_git_is_not_left_counting_a_withheld_setting():
    env = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "http.extraHeader"}

    assert "GIT_CONFIG_COUNT" not in kept(env | {"GIT_CONFIG_VALUE_0": "Authorization: Basic abc"})
    assert "GIT_CONFIG_COUNT" in kept(env | {"GIT_CONFIG_VALUE_0": "Accept: text/plain"})


@pytest.mark.parametrize(
    ("output", "text"),
    [
        (b"\x1b[1;31mred\x1b[0m\x1b(B", "red"),
        (b"\x1b]8;;http://a\x1b\\link\x1b]8;;\x07", "link"),
        (b"a\r\nb\r\n", "a\nb\n"),
        (b"10%\r50%\r100%\ndone", "100%\ndone"),
        (b"caf\xe9\ta\0b", "caf\ufffd\ta\ufffdb"),
        ("世界 🙂".encode(), "世界 🙂"),
        (b"before\n" + b"\0\xff\x01" * 100 + b"\nafter", "before\n[binary data]\nafter"),
    ],
)
def test_output_reads_as_a_terminal_would_show_it(output, text):
    assert readable(output) == text


@pytest.mark.parametrize("size", [HEAD_BYTES + TAIL_BYTES, HEAD_BYTES + TAIL_BYTES + 1, 200_000])
async def test_no_byte_is_lost_however_output_is_split(tmp_path, size):
    chance = random.Random(size)
    data = bytes(chance.choices(b"abc", k=size))
    file = tmp_path / "out.log"
    output, rest = Output(file), data
    while rest:
        cut = chance.randint(1, 20_000)
        await output.add(rest[:cut])
        rest = rest[cut:]

    assert (file.read_bytes() if file.exists() else output.text().encode()) == data
    assert output.text().encode().startswith(data[:HEAD_BYTES])
    assert output.text().encode().endswith(data[-TAIL_BYTES:])


async def test_the_file_is_capped_and_a_failure_to_save_is_stated(tmp_path):
    capped, unsaved = Output(tmp_path / "out.log"), Output(tmp_path / "out.log" / "in-a-file")
    for output in (capped, unsaved):
        await output.add(b"x" * FILE_BYTES + b"end")

    assert (tmp_path / "out.log").stat().st_size == FILE_BYTES
    assert "The first 16 MB are in" in capped.text()
    assert "could not be saved" in unsaved.text()
    assert unsaved.text().endswith("end")
