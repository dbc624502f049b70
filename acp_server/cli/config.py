"""`acp-server config`: the settings that a session in this folder would have."""

import argparse
import sys
from pathlib import Path

from acp_server.cli.arguments import add_configuration_flags
from acp_server.config.configuration import Configuration
from acp_server.config.overview import rows, trust_summary


def configuration_for(root: Path, arguments: argparse.Namespace) -> Configuration:
    """The policy's flags are not laid over settings: each adds to its setting in its own way."""
    flags = {
        "model.name": getattr(arguments, "model", None),
        "context.includeDirectories": arguments.include_directories,
    }
    given = {key: value for key, value in flags.items() if value}
    return Configuration(root, flags=given, skip_trust=arguments.skip_trust)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", default="", help="show only the settings whose name holds this")
    add_configuration_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    configuration = configuration_for(Path.cwd(), arguments)
    found = rows(configuration, arguments.name)
    print(trust_summary(configuration), end="\n\n")
    for row in found:
        print(f"{row.name} = {row.value}  ({row.source})")
    if not found:
        print(f"No setting's name holds {arguments.name!r}.", file=sys.stderr)
    for problem in configuration.problems:
        print(problem, file=sys.stderr)
    return 1 if configuration.broken or not found else 0
