"""`acp-server completion`: a shell's completion script, written by shtab from the parsers themselves."""

import argparse
import importlib
from collections.abc import Iterator

from acp_server import NAME
from acp_server.cli.arguments import SUBCOMMANDS, agent_parser

_SHELLS = ("bash", "zsh", "fish")
_MODES = ("default", "auto_edit", "sandboxed", "draft", "yolo", "plan")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", type=str.lower, choices=_SHELLS, help="the shell to print a script for")


def run(arguments: argparse.Namespace) -> int:
    import shtab

    whole = whole_parser()
    by_metavar = {"FILE": shtab.FILE, "PATHS": shtab.FILE, "FOLDERS": shtab.DIRECTORY}
    for _, parser in commands_of(whole):
        for action in parser._actions:
            if action.dest == "approval_mode" and action.nargs != 0:
                action.choices = _MODES
            elif kind := by_metavar.get(str(action.metavar)):
                vars(action)["complete"] = kind
    print(shtab.complete(whole, arguments.shell))
    return 0


def whole_parser() -> argparse.ArgumentParser:
    """Every flag and subcommand in one tree. It only describes: to parse with it would import every subcommand."""
    whole = argparse.ArgumentParser(prog=NAME, add_help=False)
    for action in agent_parser()._actions:
        if action.option_strings:  # a bare prompt would take the subcommand's place
            whole._add_action(action)
    commands = whole.add_subparsers()
    for name, what in SUBCOMMANDS.items():
        importlib.import_module(f"{__package__}.{name}").add_arguments(commands.add_parser(name, help=what))
    return whole


def commands_of(parser: argparse.ArgumentParser, name: str = NAME) -> Iterator[tuple[str, argparse.ArgumentParser]]:
    """This parser and each below it, with the words that lead there."""
    yield name, parser
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for word, below in action.choices.items():
                yield from commands_of(below, f"{name} {word}")
