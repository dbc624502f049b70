"""Tells an unknown slash command from a prompt that starts with a path or a route."""

import os
import re
from collections.abc import Collection

from acp_server.base.spelling import near

_TYPED = re.compile(r"\s*/(?P<name>[\w:-]{1,100})(?P<rest>\s.*)?", re.DOTALL)
_MOST_SUGGESTIONS = 3
# Other agents' commands, and ours for the same job.
_INSTEAD = {
    "add-dir": "directory",
    "config": "settings",
    "login": "auth",
    "logout": "auth",
    "new": "clear",
    "sessions": "resume",
    "usage": "stats",
}


def unknown_command(text: str, commands: Collection[str]) -> str | None:
    """What to tell the user, if `text` was meant as a slash command and there is none of that name."""
    typed = _TYPED.fullmatch(text)
    if not typed or (name := typed["name"]) in commands or os.path.lexists(f"/{name}"):
        return None
    meant = near(name, commands) or [command for command in commands if name in re.split("[: ]", command)]
    if not meant and len((typed["rest"] or "").split(maxsplit=1)) > 1:
        return None  # a sentence, such as "/health returns 500"
    if _INSTEAD.get(name) in commands:
        meant = [_INSTEAD[name]]
    listed = " or ".join(f"`/{command}`" for command in meant[:_MOST_SUGGESTIONS] if "`" not in command)
    advice = f"Did you mean {listed}?" if listed else "`/help` lists them."
    return f"There is no command `/{name}`. {advice} To send this to the model, put a word before it."
