"""Which of several commands with one name gets it. Pure."""

from collections.abc import Iterable
from dataclasses import replace

from acp_server.agent.plugin import Command

#: The built-in commands of the first release. This never grows: a later one must not take a name that a user has.
RESERVED = frozenset(
    "about agents auth bug chat clear commands compress directory extensions help hooks ide init mcp memory model "  # noqa: SIM905
    "permissions plan policies restore resume rewind settings shells skills stats tools".split()
)


def by_name(commands: Iterable[Command]) -> dict[str, Command]:
    """The earlier wins, but a built-in command that is not reserved gives way to the user's, as `builtin.NAME`."""
    named: dict[str, Command] = {}
    for command in commands:
        first = named.setdefault(command.name, command)
        if command.is_users and not first.is_users and command.name not in RESERVED:
            displaced = replace(first, name=f"builtin.{first.name}")
            named |= {command.name: command, displaced.name: displaced}
    return dict(sorted(named.items()))
