"""Offers the planning tools that settings allow, and keeps the editor's plan in step with the log."""

from collections.abc import Callable, Sequence

from acp_server.agent.agent import Agent
from acp_server.agent.events import PlanChanged
from acp_server.agent.plugin import Command, Plugin
from acp_server.agent.services import Services
from acp_server.agent.tool import Tool
from acp_server.config.settings import Settings
from acp_server.conversations.entries import Entry, Rewound
from acp_server.conversations.plans import Planned, Tracked, plan_in
from acp_server.features.planning.asking import ASK_USER
from acp_server.features.planning.mode_notice import ModeNotice
from acp_server.features.planning.plan_mode import PlanMode
from acp_server.features.planning.todos import UPDATE_TOPIC, WRITE_TODOS
from acp_server.policy.modes import Mode
from acp_server.policy.places import Places


class Planning(Plugin):
    def __init__(self, settings: Callable[[], Settings], places: Places) -> None:
        self._settings, self._places, self._plan_mode = settings, places, PlanMode(places)
        self._is_listening = False
        self._refused_directory: str | None = None

    def tools(self) -> Sequence[Tool]:
        settings, tools = self._settings(), [ASK_USER]
        if settings.experimental.task_tracker:  # the editor has one plan, so the graph takes the list's place
            from acp_server.features.planning.tracker import TRACKER_TOOLS

            tools += TRACKER_TOOLS
        elif settings.use_write_todos:
            tools.append(WRITE_TODOS)
        if settings.general.topic_update_narration:
            tools.append(UPDATE_TOPIC)
        return [*tools, *self._plan_mode.tools] if settings.general.plan.enabled else tools

    def commands(self) -> Sequence[Command]:
        return [self._plan_mode.command]

    async def before_prompt(self, agent: Agent) -> None:
        if not self._is_listening:
            self._is_listening = True
            agent.conversation.listeners.append(lambda entry: _show_plan(agent, entry))

    async def before_step(self, agent: Agent) -> None:
        directory = self._settings().general.plan.directory
        if agent.controls.mode is not Mode.PLAN or not directory or directory == self._refused_directory:
            return
        if self._places.plans != self._places.resolve(directory):
            self._refused_directory = directory
            agent.notice(
                "`general.plan.directory` must be a folder inside the project, and not one that holds settings. "
                f"Until it is, plans go in {self._places.plans}."
            )


def _show_plan(agent: Agent, entry: Entry) -> None:
    log = agent.conversation
    if isinstance(entry, Planned | Tracked | Rewound) and any(isinstance(e, Planned | Tracked) for e in log.entries):
        agent.user.emit(PlanChanged(plan_in([kept for _, kept in log.line()])))


def build(services: Services) -> list[Plugin]:
    return [
        Planning(lambda: services.configuration.settings, services.places),
        ModeNotice(lambda: services.places.plans),
    ]
