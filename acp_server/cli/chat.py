"""`acp-server` in a terminal: the process round a chat, with its signals, and a sign-in if there is no access."""

import argparse
import asyncio
import contextlib
import importlib
import logging
import os
import signal
import sys
import threading
from pathlib import Path

import anyio

from acp_server import NAME
from acp_server.agent.host import SessionRequest
from acp_server.app.host import LocalHost
from acp_server.app.project import configuration_for
from acp_server.app.worktrees import enter_worktree
from acp_server.base.errors import first_cause
from acp_server.cli import auth
from acp_server.cli.arguments import session_options
from acp_server.cli.prompt import CLOSING_SECONDS, heeded_signals
from acp_server.config.files import ConfigError
from acp_server.conversations.store import Store
from acp_server.features.settings.following import barred_modes, learn_keys
from acp_server.headless import stored
from acp_server.headless.failures import Exit, InputError, failure_of
from acp_server.models.access import NoAccessError
from acp_server.terminal.chat import Chat
from acp_server.terminal.look import look_for
from acp_server.terminal.painter import harmless
from ide_companion import discovery

HUNG_UP = 129


def run(arguments: argparse.Namespace) -> int:
    host = _host(arguments)
    try:
        if os.environ.get("TERM") == "dumb":
            raise InputError("The chat needs a terminal that can move its cursor, and TERM is dumb. Use -p PROMPT.")
        root, resume = anyio.run(_place, arguments, host)
        try:
            return anyio.run(_chat, arguments, host, root, resume)
        except Exception as error:
            if not isinstance(first_cause(error), NoAccessError):
                raise
            _tell(host, f"{first_cause(error)}\n\nYou can sign in now, or leave with Ctrl+C.\n")
        signing_in = argparse.ArgumentParser()
        auth.add_arguments(signing_in)
        if auth.run(signing_in.parse_args([])):
            return Exit.NO_ACCESS
        print()
        host = _host(arguments)
        return anyio.run(_chat, arguments, host, root, resume)
    except Exception as error:
        if not os.isatty(sys.stdout.fileno()):  # its window was closed, so drawing failed
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return HUNG_UP
        failure = failure_of(error)
        _tell(host, f"{NAME}: {failure.message}")
        return failure.exit_code


def _host(arguments: argparse.Namespace) -> LocalHost:
    host, logger = LocalHost(session_options(arguments)), logging.getLogger()
    for handler in [each for each in logger.handlers if not isinstance(each, logging.FileHandler)]:
        logger.removeHandler(handler)  # stderr is the chat's screen
    logger.addHandler(logging.NullHandler())
    return host


def _tell(host: LocalHost, text: str) -> None:
    with contextlib.suppress(OSError):  # the terminal may be what has gone
        print(harmless(host.redactor.hide_known(text)), file=sys.stderr)


async def _place(arguments: argparse.Namespace, host: LocalHost) -> tuple[Path, str | None]:
    """The folder to work in, and the conversation to go on with."""
    root, store = Path.cwd(), Store(hide=host.redactor.hide_known)
    configuration = configuration_for(root, host.options)
    if reason := barred_modes(configuration, arguments.sandbox).get(arguments.approval_mode):
        raise ConfigError(reason)
    if arguments.worktree is not None:
        root, whereabouts = await enter_worktree(root, arguments.worktree)
        _tell(host, whereabouts)
    if arguments.session_file:
        learn_keys(configuration, host.redactor)
        return root, stored.adopt(store, root, arguments.session_file)
    if arguments.resume is None:
        return root, None
    if not (found := stored.to_resume(store, root, arguments.resume)):
        _tell(host, "This folder has no conversation yet, so a new one starts.")
    return root, found.id if found else None


async def _chat(arguments: argparse.Namespace, host: LocalHost, root: Path, resume: str | None) -> int:
    settings = configuration_for(root, host.options).settings
    chat = Chat(root, look_for(settings, os.environ, screen_reader=arguments.screen_reader), host.redactor.hide)
    if discovery.survey(root, os.environ).matching:  # now, or a first prompt's short wait for it would go on imports
        importlib.import_module("ide_companion.client")
    loop, exit_code = asyncio.get_running_loop(), 0

    def leave(number: int, frame: object) -> None:
        nonlocal exit_code
        exit_code = 128 + number
        if not loop.is_closed():
            loop.call_soon_threadsafe(chat.leave)
        last_resort = threading.Timer(CLOSING_SECONDS, os._exit, [exit_code])
        last_resort.daemon = True
        last_resort.start()

    first = os.fsencode(arguments.prompt_interactive or "").decode(errors="replace")
    request = SessionRequest(root, chat, client="terminal", resume=resume, new_id=arguments.session_id)
    async with host.open(request) as session:
        for number in heeded_signals():
            signal.signal(number, leave)
        await chat.run(session, first)
    return exit_code
