"""The `acp-server` command. Each way in imports only what it uses."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from acp_server import NAME
from acp_server.app.garbage import put_off_collection
from acp_server.base.errors import ExplainedError, first_cause
from acp_server.base.imports import allow_hiding
from acp_server.cli.arguments import (
    SUBCOMMANDS,
    UsageError,
    agent_parser,
    is_for_a_script,
    output_format_in,
    read_arguments,
)

INTERRUPTED = 130


def main() -> None:
    put_off_collection()
    allow_hiding()
    sys.setswitchinterval(0.001)  # beside a busy thread, the event loop waits this long after each system call
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The terminal may lack a letter of what we quote. On Windows a pipe would get the ANSI code page.
        sys.stdout.reconfigure(encoding="utf-8" if sys.platform == "win32" else None, errors="backslashreplace")
    try:
        sys.exit(_exit_code(sys.argv[1:]))
    finally:
        _flush_stdout()


def _exit_code(words: Sequence[str]) -> int:
    try:
        code = _run(words)
    except* ExplainedError as errors:
        print(f"{NAME}: {first_cause(errors)}", file=sys.stderr)
        code = 1
    except* KeyboardInterrupt:
        code = INTERRUPTED
    except* BrokenPipeError:  # the reader, such as `head`, has had enough
        code = 0
    return code


def _flush_stdout() -> None:
    """Or else Python tries again as it exits, and complains."""
    if sys.stdout and not sys.stdout.closed:
        try:
            sys.stdout.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except OSError as error:
            print(f"{NAME}: the output could not be written: {error.strerror}.", file=sys.stderr, flush=True)
            os._exit(1)


def _run(words: Sequence[str]) -> int:
    if words and words[0] in SUBCOMMANDS:
        return _run_subcommand(words[0], words[1:])
    has_terminal = all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))
    if not words and not has_terminal and (sys.stdin is None or sys.stdin.isatty()):
        agent_parser().print_help()
        return 0
    try:
        arguments = read_arguments(words)
        if arguments.prompt_interactive is not None and not has_terminal:
            raise UsageError(f"{NAME}: -i opens a chat, which needs a terminal. In a script or a pipe, use -p.")
    except UsageError as error:
        from acp_server.cli.prompt import refuse

        return refuse(str(error), output_format_in(words))
    if arguments.acp and arguments.words:  # an editor signs in by adding `auth` to the command that it knows
        return _run_subcommand("auth", [])
    if arguments.list_extensions:
        from acp_server.cli.extensions import list_for_flags

        return list_for_flags(arguments)
    if arguments.acp:
        from acp_server.cli.serve import serve

        serve(arguments)
    if has_terminal and not is_for_a_script(arguments):
        from acp_server.cli import chat

        return chat.run(arguments)
    from acp_server.cli.prompt import run

    return run(arguments)


def _run_subcommand(name: str, words: Sequence[str]) -> int:
    module = importlib.import_module(f"{__package__}.{name}")
    parser = argparse.ArgumentParser(prog=f"{NAME} {name}", description=f"{SUBCOMMANDS[name].capitalize()}.")
    module.add_arguments(parser)
    code: int = module.run(parser.parse_args(words))
    return code
