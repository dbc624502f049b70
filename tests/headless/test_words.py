import itertools
import random
from pathlib import Path

import pytest

from acp_server.cli.arguments import UsageError, output_format_in, read_arguments
from acp_server.config.files import ConfigError
from acp_server.headless.failures import failure_of
from acp_server.headless.streams import PlainStream, plain


@pytest.mark.parametrize(
    ("words", "name", "value"),
    [
        (["-s", "Fix", "-y", "it"], "prompt", "Fix it"),
        (["-y", "--", "--what", "is this"], "prompt", "--what is this"),
        (["--", "setup", "the tests"], "prompt", "setup the tests"),
        (["-r", "-p", "Go"], "resume", "latest"),
        (["-o", "JSON"], "output_format", "json"),
        (["--fake-responses-non-strict", "f"], "fake_responses", Path("f")),
        (["--acp", "auth"], "words", ["auth"]),
    ],
)
def test_a_command_line_is_read(words, name, value):
    assert getattr(read_arguments(words), name) == value


@pytest.mark.parametrize(
    "words",
    [
        ["--nope"],
        ["-p", "a", "b"],
        ["-r", "1", "--session-id", "x"],
        ["--acp", "-p", "a"],
        ["-y", "mcp", "remove", "a"],
        ["-m"],
    ],
)
def test_a_command_line_that_makes_no_sense_still_gives_its_format(words):
    with pytest.raises(UsageError, match="--help"):
        read_arguments(words)
    assert output_format_in([*words, "-o", "json"]) == "json"


def test_an_error_from_a_task_group_is_unwrapped():
    failure = failure_of(ExceptionGroup("outer", [ExceptionGroup("inner", [ConfigError("Mend it.")])]))

    assert (failure.message, failure.exit_code) == ("Mend it.", 52)


def test_stripping_does_not_depend_on_where_chunks_are_cut():
    rng = random.Random(1)
    kept, codes = ["a", "é", "\t", "\r\n", "[1m"], ["\x1b[1;31m", "\x1b]8;;url\x1b\\", "\x1b]0;t\x07", "\x1bc", "\x9b"]
    for _ in range(500):
        pieces = rng.choices(kept + codes, k=12)
        text, stream = "".join(pieces), PlainStream()
        cuts = [0, *sorted(rng.sample(range(len(text)), 4)), len(text)]

        streamed = "".join(stream.feed(text[a:b]) for a, b in itertools.pairwise(cuts)) + stream.finish()

        assert streamed == plain(text) == "".join(piece for piece in pieces if piece in kept)
