"""What users write for themselves: context files, custom commands and skills."""

from collections.abc import Sequence

from acp_server.agent.events import CommandsChanged
from acp_server.agent.plugin import Plugin
from acp_server.agent.services import Services
from acp_server.features.custom_commands.plugin import CustomCommands
from acp_server.features.instructions.discovery import Layout, Source
from acp_server.features.instructions.plugin import InstructionsPlugin
from acp_server.features.skills.plugin import Skills
from acp_server.policy.places import Places


def instructions_plugin(parts: Services, places: Places) -> InstructionsPlugin:
    def layout() -> Layout:
        trust = parts.configuration.snapshot.trust
        return Layout(
            parts.configuration.settings.context,
            places.roots,
            trusted=trust.trusted,
            distrusted=bool(trust.source) and not trust.trusted,
            from_extensions=[Source(file, [each.path]) for each in parts.extensions() for file in each.context_files],
        )

    return InstructionsPlugin(layout)


def command_and_skill_plugins(parts: Services, places: Places, built_in: Sequence[Plugin]) -> list[Plugin]:
    """They go after `built_in`, whose commands therefore keep their names."""

    def changed() -> None:
        parts.opening.user.emit(CommandsChanged())

    def taken() -> set[str]:
        return {"skills", *(command.name for plugin in built_in for command in plugin.commands())}

    return [
        CustomCommands(parts.configuration, parts.extensions, lambda: places.roots, taken, changed),
        Skills(parts.configuration, parts.extensions, places.readable.add, changed),
    ]
