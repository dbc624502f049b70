"""`acp-server bot`. Each verb sets `act`, which takes the arguments and returns the exit code."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_subparsers(dest="verb", required=True)


def run(arguments: argparse.Namespace) -> int:
    code: int = arguments.act(arguments)
    return code
