"""The signs by which a change during a command is taken for the user's."""

from pathlib import Path

import pytest

from acp_server.features.rewind.saves import out_of_reach, written_alone

NOTES = Path("/project/docs/notes.md")


@pytest.mark.parametrize(
    "line",
    ["sleep 5 && rm -r src", "sed -i s/a/b/ ./a.py; ls", "until [ -e go ]; do sleep 0.1; done; echo x > other.md"],
)
def test_a_plain_line_cannot_reach_what_it_does_not_name(line):
    assert out_of_reach(line, [NOTES]) == {NOTES}


@pytest.mark.parametrize(
    "line",
    [
        "make",
        "sh tidy.sh",
        "echo x >docs/notes.md",
        "cp -r saved docs",
        "cp -r saved/. .",
        "cp -r saved ./",
        "cp -r /backup /project",
        "sed -i.md s/a/b/ notes",
        "touch */*",
        'touch "$FILE"',
        "touch no'tes'.md",
    ],
)
def test_any_other_line_can(line):
    assert not out_of_reach(line, [NOTES])


def test_only_a_lone_write_in_the_middle_of_a_command_looks_like_a_save():
    moments = {"first": 0.1, "saved": 3, "a": 5, "b": 5.2, "c": 6, "d": 6, "uv.lock": 7, "named": 8, "last": 9.9}
    times = {Path(name): at for name, at in (moments | {"unpacked": -100, "older": -200}).items()}
    assert written_alone("make named", times, 0, 10) == {Path("saved")}
