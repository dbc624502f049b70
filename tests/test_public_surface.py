"""Users' scripts and settings depend on these names, so each change to them has to show in a diff.

After a change that is meant: uv run python -m tests.test_public_surface
"""

from pathlib import Path

from acp_server.cli.completion import commands_of, whole_parser
from acp_server.config.keys import KEYS

PINNED = Path(__file__).with_name("public_surface.txt")


def surface():
    names = {f"setting {key}" for key in KEYS}
    for command, parser in commands_of(whole_parser()):
        flags = {flag for action in parser._actions for flag in action.option_strings} - {"-h", "--help"}
        names |= {command, *(f"{command} {flag}" for flag in flags if not flag.startswith("--_"))}
    return names


def test_subcommands_flags_and_settings_keys_are_the_pinned_ones():
    pinned, found = set(PINNED.read_text(encoding="utf-8").splitlines()), surface()

    changes = [f"- {name}" for name in sorted(pinned - found)] + [f"+ {name}" for name in sorted(found - pinned)]

    assert not changes, "\n".join(["If these are meant, run `uv run python -m tests.test_public_surface`:", *changes])


if __name__ == "__main__":
    PINNED.write_text("".join(f"{name}\n" for name in sorted(surface())), encoding="utf-8", newline="\n")
