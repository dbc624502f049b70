"""Offers the custom commands, and answers `/commands`."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from acp_server.agent.agent import Agent
from acp_server.agent.command_names import RESERVED
from acp_server.agent.events import CommandsChanged
from acp_server.agent.plugin import Command, CommandError, Expansion, Plugin
from acp_server.agent.services import Services
from acp_server.base.markdown import code, inert, table
from acp_server.config.configuration import Configuration
from acp_server.config.definition_folders import DefinitionFolders
from acp_server.config.extension import Extensions
from acp_server.features.custom_commands.files import CustomCommand, command_folders, named_around, read_commands


class CustomCommands(Plugin):
    def __init__(
        self,
        configuration: Configuration,
        extensions: Extensions,
        roots: Callable[[], Sequence[Path]],
        changed: Callable[[], None],
    ) -> None:
        self._roots = roots
        self._definition_folders = DefinitionFolders(
            configuration,
            lambda: command_folders(configuration, extensions()),
            read_commands,
            lambda folder: [folder],
            changed,
        )

    def commands(self) -> Sequence[Command]:
        return [
            Command("commands", "List or reload your custom commands", self._manage, "list or reload"),
            *(
                Command(name, command.description, partial(self._run, command), "arguments", is_users=True)
                for name, command in self._named().items()
            ),
        ]

    async def before_prompt(self, agent: Agent) -> None:
        for problem in self._definition_folders.new_problems():
            agent.notice(problem)

    def _named(self) -> dict[str, CustomCommand]:
        return named_around(self._definition_folders.stock.items, RESERVED)

    async def _run(self, command: CustomCommand, agent: Agent, arguments: str) -> Expansion:
        from acp_server.features.custom_commands.expansion import expand_command

        return await expand_command(agent, command, arguments, self._roots())

    async def _manage(self, agent: Agent, word: str) -> str:
        if word.lower() in ("reload", "refresh"):
            self._definition_folders.reload()
        elif word.lower() not in ("", "list"):
            raise CommandError(f"There is no choice {code(word[:100])}. Use `/commands list` or `/commands reload`.")
        rows = [
            [code(f"/{name}"), inert(command.description), code(agent.view.workspace.display(command.path))]
            for name, command in sorted(self._named().items())
        ]
        nothing = "There are no custom commands. Put TOML files in `~/.gemini/commands` or `.gemini/commands`."
        listing = table(["Command", "Does", "File"], rows) if rows else nothing
        return "\n\n".join([listing, *map(inert, self._definition_folders.stock.problems)])


def build(services: Services) -> list[Plugin]:
    changed = partial(services.request.user.emit, CommandsChanged())
    return [CustomCommands(services.configuration, services.extensions, lambda: services.places.roots, changed)]
