"""`/bug`: a report in a private file, for the user to read and pass on. Nothing is sent anywhere."""

import os
import platform
import secrets
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path

import anyio

from acp_server import NAME, VERSION
from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Command, CommandError
from acp_server.base.markdown import code, fenced
from acp_server.base.private_files import write_atomically
from acp_server.config.paths import log_dir, state_dir
from acp_server.conversations.entries import CallFinished, Entry, Replied

LOG_BYTES = 50_000
ENTRIES = 100


def bug_command(
    facts: Callable[[], Awaitable[Mapping[str, str]]], settings: Callable[[], Sequence[str]], hide: Callable[[str], str]
) -> Command:
    """`settings` gives lines whose secrets are already masked."""

    async def bug(agent: Agent, rest: str) -> str:
        about = {
            NAME: VERSION,
            "System": f"{platform.system()} {platform.release()}, Python {platform.python_version()}",
            "Model": agent.controls.model,
            "Mode": agent.controls.mode.value,
            **await facts(),
        }
        sections = {
            "What went wrong": rest,
            "Set-up": "\n".join(f"{name}: {value}" for name, value in about.items()),
            "Settings": "\n".join(settings()),
            "Latest steps": "\n".join(map(_outline, agent.conversation.entries[-ENTRIES:])),
        }
        path = state_dir() / "bugs" / f"{time.strftime('%Y-%m-%d-%H%M%S')}-{secrets.token_hex(2)}.md"
        try:
            await anyio.to_thread.run_sync(_write, path, sections, hide)
        except OSError as error:
            raise CommandError(f"{path} cannot be written: {error.strerror}. Mend that, and try again.") from None
        return (
            f"The report is in {code(str(path))}. Nothing was sent. Known secrets are hidden and the conversation's "
            "words are left out, but it has your settings and the end of the log, so read it before you share it."
        )

    return Command("bug", "Write a bug report to a file", bug, "[what went wrong]")


def _outline(entry: Entry) -> str:
    """What happened, without what was said."""
    match entry:
        case Replied(_, model, usage):
            return f"replied: {model}, {usage.input} tokens in, {usage.output} out"
        case CallFinished(failed=failed, card=card):
            return f"called: {card.tool if card else 'a tool'}{', which failed' if failed else ''}"
    return entry.type


def _write(path: Path, sections: Mapping[str, str], hide: Callable[[str], str]) -> None:
    every = {**sections, "End of the log": _end_of_log()}
    report = "\n\n".join(
        ["# Bug report", *(f"## {title}\n\n{fenced(text or 'none')}" for title, text in every.items())]
    )
    report = hide(report).replace(f"{Path.home()}{os.sep}", f"~{os.sep}")
    write_atomically(path, f"{report}\n".encode(errors="replace"), private=True)


def _end_of_log() -> str:
    try:
        with (log_dir() / f"{NAME}.log").open("rb") as file:
            if file.seek(max(0, file.seek(0, os.SEEK_END) - LOG_BYTES)):
                file.readline()  # begun in its middle
            return file.read(LOG_BYTES).decode(errors="replace").rstrip()
    except OSError as error:
        return f"The log cannot be read: {error.strerror}."
