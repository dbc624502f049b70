"""Commands whose names give way to the user's own: other agents' names for ours, and answers on what we do not have."""

import functools
import tomllib
from collections.abc import Sequence
from importlib import resources

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Command, Expansion, Plugin, Toolbox
from acp_server.agent.services import Services
from acp_server.features.info.context import context_command


class OtherCommands(Plugin):
    def commands(self) -> Sequence[Command]:
        return _commands()


@functools.cache
def _commands() -> Sequence[Command]:
    data = tomllib.loads((resources.files(__package__) / "other_commands.toml").read_text(encoding="utf-8"))
    aliases = [
        Command(name, f"The same as `/{target}`.", functools.partial(_run, target), listed=False)
        for name, target in data["aliases"].items()
    ]
    answers = [
        Command(name, line, functools.partial(_say, line), listed=False) for name, line in data["answers"].items()
    ]
    listed = [
        Command(name, f"The same as /{target}", functools.partial(_run, target))
        for name, target in data["listed_aliases"].items()
    ]
    return (*listed, *aliases, *answers)


async def _run(target: str, agent: Agent, rest: str) -> str | Expansion:
    return await agent.commands()[target].run(agent, rest)


async def _say(line: str, agent: Agent, rest: str) -> str:
    return line


async def _copy(agent: Agent, rest: str, *, may_be_remote: bool) -> str:
    from acp_server.features.info.copying import copy_answer

    return await copy_answer(agent, may_be_remote=may_be_remote)


async def _set_up_github(agent: Agent, rest: str) -> str:
    from acp_server.features.info.setup_github import set_up_github

    return await set_up_github(agent)


def build(services: Services) -> list[Plugin]:
    copy = functools.partial(_copy, may_be_remote=services.options.serves == "a2a")
    commands = [
        context_command(lambda: services.configuration.settings.model.compression_threshold),
        Command("copy", "Copy the last answer", copy),
        Command("setup-github", "Write workflows that review pull requests and label issues", _set_up_github),
    ]
    return [Toolbox(commands=commands), OtherCommands()]
