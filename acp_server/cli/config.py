"""`acp-server config`: the settings that a session in this folder would have."""

import argparse
import sys
from pathlib import Path

from acp_server.app.project import configuration_for
from acp_server.cli.arguments import add_configuration_flags, session_options
from acp_server.config.overview import rows, trust_summary


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", default="", help="show only the settings whose name holds this")
    add_configuration_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    configuration = configuration_for(Path.cwd(), session_options(arguments))
    found = rows(configuration, arguments.name)
    print(trust_summary(configuration), end="\n\n")
    for row in found:
        print(f"{row.name} = {row.value}  ({row.source})")
    if not found:
        print(f"No setting's name holds {arguments.name!r}.", file=sys.stderr)
    for problem in configuration.problems:
        print(problem, file=sys.stderr)
    return 1 if configuration.broken or not found else 0
