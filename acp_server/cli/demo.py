"""`acp-server demo`: one turn of the real server in a built-in editor. Needs no account."""

import argparse
import functools
import os

import anyio

from acp_server import NAME
from acp_server.config.files import ConfigError
from acp_server.demo.screen import Screen, Style
from acp_server.demo.turn import play
from acp_server.models.access import find_access
from acp_server.models.catalog import resolve_model

_WITHOUT_A_MODEL = f"`{NAME} demo --scripted` needs no model, and `{NAME} doctor` checks your access."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scripted", action="store_true", help="replay scripted replies even if a model is at hand")


def run(arguments: argparse.Namespace) -> int:
    try:
        access = None if arguments.scripted else find_access(os.environ)
    except ConfigError as error:
        raise ConfigError(f"{error} {_WITHOUT_A_MODEL}") from error
    if access:
        replies = f"The replies come from {resolve_model(os.environ.get('GEMINI_MODEL'))}, using {access.describe()}."
    else:
        reason = "As you asked," if arguments.scripted else "No access to a model was found, so"
        replies = f"{reason} the model's replies are scripted."
    screen = Screen()
    screen.paragraph(
        f"{NAME} demo: the real server, driven by a small built-in editor that plays your part.", Style.BOLD
    )
    screen.paragraph(replies, Style.DIM)
    held = anyio.run(functools.partial(play, screen, scripted=access is None))
    screen.paragraph("")
    if held:
        screen.paragraph(f"Next: `{NAME} setup zed --write` (or jetbrains) adds the agent to your editor.")
    else:
        screen.paragraph(
            _WITHOUT_A_MODEL if access else f"`{NAME} doctor` checks the install, and names the log's folder."
        )
    return 0 if held else 1
