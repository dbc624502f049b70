"""A server's prompts, as slash commands."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Command, CommandError, Expansion
from acp_server.agent.tool import ToolError
from acp_server.features.mcp.content import result_of
from acp_server.models.wire import Json, Part

if TYPE_CHECKING:
    from acp_server.features.mcp.connection import Connection

# A quote counts only round a whole value, so that "don't" is a word.
_ARGUMENT = re.compile(r"""(?:--(?P<name>[\w.-]+)(?:=|\s+))?(?:"(.*?)"(?!\S)|'(.*?)'(?!\S)|(\S+))""", re.DOTALL)


def prompt_commands(servers: Sequence["Connection"]) -> Iterator[Command]:
    """Each is `/server:prompt`, and also `/prompt` where no other command has that name."""
    for server in servers:
        for prompt in server.prompts:
            for name in (prompt["name"], f"{server.name}:{prompt['name']}"):
                yield _command("-".join(name.split()), server, prompt)


def arguments_of(text: str, declared: Sequence[Json]) -> dict[str, str]:
    """`--name=value`, or values in order. The last argument takes any words that are left over."""
    names = [argument["name"] for argument in declared]
    given, loose = {}, []
    for found in _ARGUMENT.finditer(text):
        value = found[found.lastindex or 0]
        if found["name"] in names:
            given[found["name"]] = value
        elif found["name"]:
            raise CommandError(f"This prompt has no argument {found['name']}. It takes: {', '.join(names) or 'none'}.")
        else:
            loose.append(value)
    unfilled = [name for name in names if name not in given]
    if loose and not unfilled:
        raise CommandError(f"This prompt has no argument left for {' '.join(loose)[:100]!r}.")
    if len(loose) > len(unfilled):
        loose[len(unfilled) - 1 :] = [" ".join(loose[len(unfilled) - 1 :])]
    given |= zip(unfilled, loose, strict=False)
    if missing := [item["name"] for item in declared if item.get("required") and item["name"] not in given]:
        raise CommandError(f"This prompt needs {' '.join(f'--{name}=…' for name in missing)}.")
    return given


def _command(name: str, server: "Connection", prompt: Json) -> Command:
    declared = prompt.get("arguments", [])

    async def run(agent: Agent, text: str) -> Expansion:
        try:
            result = result_of(await server.prompt(prompt["name"], arguments_of(text, declared)))
        except ToolError as error:
            raise CommandError(str(error)) from None
        media: list[Part] = [{"inlineData": blob} for blob in result.media]
        return Expansion([{"text": result.text}, *media])

    hint = " ".join(item["name"] if item.get("required") else f"[{item['name']}]" for item in declared)
    description = " ".join(prompt.get("description", "").split())[:200] or f"From {server.name}"
    return Command(name, description, run, hint, is_users=True)
