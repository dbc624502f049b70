"""The `acp-server` command. Each way in imports only what it uses."""

import argparse
import gc
import importlib
import sys
from collections.abc import Sequence

from acp_server import NAME
from acp_server.cli.arguments import SUBCOMMANDS, agent_parser
from acp_server.config.files import ConfigError

INTERRUPTED = 130


def main() -> None:
    gc.set_threshold(100_000)  # the default searches for garbage hundreds of times during the imports alone
    try:
        sys.exit(_run(sys.argv[1:]))
    except ConfigError as error:
        sys.exit(f"{NAME}: {error}")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


def _run(words: Sequence[str]) -> int:
    if words and words[0] in SUBCOMMANDS:
        return _run_subcommand(words[0], words[1:])
    parser = agent_parser()
    arguments, rest = parser.parse_known_args(words)
    if arguments.acp and rest == ["auth"]:  # an editor signs in by adding this to the command that it knows
        return _run_subcommand("auth", [])
    if rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if arguments.list_extensions:
        from acp_server.cli.extensions import list_for_flags

        return list_for_flags(arguments)
    if arguments.acp:
        from acp_server.cli.serve import serve

        serve(arguments)
    if arguments.prompt is not None:
        from acp_server.cli.prompt import run

        return run(arguments)
    parser.print_help()
    return 0


def _run_subcommand(name: str, words: Sequence[str]) -> int:
    module = importlib.import_module(f"{__package__}.{name}")
    parser = argparse.ArgumentParser(prog=f"{NAME} {name}", description=f"{SUBCOMMANDS[name].capitalize()}.")
    module.add_arguments(parser)
    code: int = module.run(parser.parse_args(words))
    return code
