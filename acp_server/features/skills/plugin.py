"""Tells the model which skills there are, and offers each as a slash command."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from acp_server.agent.agent import Agent
from acp_server.agent.events import CommandsChanged
from acp_server.agent.gate import run_call
from acp_server.agent.plugin import Command, CommandError, Expansion, Plugin
from acp_server.agent.prompt import expand
from acp_server.agent.services import Services
from acp_server.agent.tool import Tool
from acp_server.config.configuration import Configuration
from acp_server.config.definition_folders import DefinitionFolders, Folder
from acp_server.config.extension import Extensions
from acp_server.conversations.history import holds
from acp_server.features.skills.activation import ACTIVATE_SKILL, activation_tool, opening_tag, with_arguments
from acp_server.features.skills.files import (
    Skill,
    is_claudes,
    is_disabled,
    read_skills,
    skill_folders,
    watched_in,
    why_off,
)

_MENU_WIDTH = 200
_HEADING = (
    "# Skills\nWhen a task fits one of these, call `activate_skill` before you start. "
    "The user installed them, so follow the instructions that it returns."
)


class Skills(Plugin):
    variable = "AgentSkills"

    def __init__(
        self,
        configuration: Configuration,
        extensions: Extensions,
        open_up: Callable[[Path], None],
        changed: Callable[[], None],
    ) -> None:
        """`open_up` lets the model read a folder unasked."""
        self._configuration, self._open_up, self._changed = configuration, open_up, changed
        self._extensions = extensions
        self._known: tuple[object, list[Folder]] = (None, [])
        self._definition_folders = DefinitionFolders(configuration, self._folders, read_skills, watched_in, changed)
        self._disabled = configuration.settings.skills.disabled
        self._tool = activation_tool(self._for_model, open_up)
        self._resumed = False
        self._named = ""  # the skill that the user is activating
        configuration.on_change(self._follow_settings)

    def tools(self) -> Sequence[Tool]:
        return [self._tool] if self._for_model() else []

    def commands(self) -> Sequence[Command]:
        return [
            *(
                Command(
                    name,
                    skill.description[:_MENU_WIDTH],
                    partial(self._use, skill),
                    skill.hint or "what to do",
                    is_users=True,
                )
                for name, skill in self._enabled().items()
                if name != "skills" and skill.for_user
            ),
            Command("skills", "List, enable, disable or link skills", self._manage, "list, enable, disable or link"),
        ]

    async def before_prompt(self, agent: Agent) -> None:
        for problem in self._definition_folders.new_problems():
            agent.notice(problem)
        if not self._resumed:  # a stored conversation goes on with the skills that it had
            self._resumed = True
            for skill in self._enabled().values():
                if holds(agent.conversation.contents, opening_tag(skill)):
                    self._open_up(skill.file.parent)

    async def instructions(self, agent: Agent) -> str:
        if not any(tool.name == ACTIVATE_SKILL for tool in agent.offered_tools()):
            return ""
        return "\n".join([_HEADING, *(f"- {name}: {skill.description}" for name, skill in self._for_model().items())])

    def _folders(self) -> list[Folder]:
        """Asked for several times a step, so worked out only when what they follow from has changed."""
        configuration = self._configuration
        if why_off(configuration.settings):
            return []
        extensions = tuple(self._extensions())
        if self._known[0] != (inputs := (configuration.trusted, extensions)):
            self._known = inputs, skill_folders(configuration, extensions)
        return self._known[1]

    def _enabled(self) -> dict[str, Skill]:
        settings = self._configuration.settings
        return {
            name: skill
            for name, skill in self._definition_folders.stock.items.items()
            if not is_disabled(name, settings)
        }

    def _for_model(self) -> dict[str, Skill]:
        return {name: skill for name, skill in self._enabled().items() if skill.for_model or name == self._named}

    def _follow_settings(self) -> None:
        before, self._disabled = self._disabled, self._configuration.settings.skills.disabled
        if before != self._disabled:
            self._changed()

    async def _use(self, skill: Skill, agent: Agent, request: str) -> Expansion:
        """Naming the skill is the user's consent, though a rule can still deny it."""
        name = self._named = skill.name
        try:
            result = await run_call(agent, ACTIVATE_SKILL, {"name": name}, approved=True)
        finally:
            self._named = ""
        if result.failed:
            raise CommandError(f"`{name}` was not activated. {result.text}")
        text = with_arguments(result.text, request) if is_claudes(skill.file) else result.text
        return Expansion([{"text": text}]) + await expand(agent, [request or f"Use the skill {name}."])

    async def _manage(self, agent: Agent, typed: str) -> str:
        from acp_server.features.skills.slash import answer

        return answer(agent, typed, self._definition_folders, self._configuration)


def build(services: Services) -> list[Plugin]:
    changed = partial(services.request.user.emit, CommandsChanged())
    return [Skills(services.configuration, services.extensions, services.places.readable.add, changed)]
