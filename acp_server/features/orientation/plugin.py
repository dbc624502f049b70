"""Surveys the project while the session opens, and says what it found once, in a notice beside the first prompt."""

from collections.abc import Sequence

import anyio
from anyio.abc import TaskGroup

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Plugin
from acp_server.agent.services import Services
from acp_server.base.terminal_text import spelled_out
from acp_server.base.threads import in_thread
from acp_server.conversations.history import last_notice
from acp_server.features.orientation import survey
from acp_server.features.orientation.survey import Items
from acp_server.workspace.workspace import Workspace

HEADING = "The project when you started:"
_TREE_CHARACTERS, _STATUS_CHARACTERS, _BRANCH_CHARACTERS = 500, 300, 100
#: Counted from the survey's start, so they pass while the model's SDK loads.
_OUTLINE_SECONDS, _STATUS_SECONDS = 2, 0.3
_FRESH_SECONDS = 10
_REFRESH_SECONDS = 0.02  # how long a prompt waits for a second survey's status


class _Survey:
    def __init__(self, workspace: Workspace, tasks: TaskGroup, status_seconds: float) -> None:
        self.started, self._status_seconds = anyio.current_time(), status_seconds
        self.tree, self.branch = Items(), ""
        self.changes: Items | None = None
        self._outlined, self._done = anyio.Event(), anyio.Event()
        tasks.start_soon(self._run, workspace)

    async def _run(self, workspace: Workspace) -> None:
        async def status() -> None:
            self.changes = await in_thread(survey.changes, workspace, top) if top else None
            self._done.set()

        def outline() -> tuple[Items, str]:
            return survey.top_of_tree(workspace), survey.branch(top) if top else ""

        top = survey.work_tree(workspace.root)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(status)
            self.tree, self.branch = await in_thread(outline)
            self._outlined.set()

    async def wait(self) -> None:
        for event, seconds in ((self._outlined, _OUTLINE_SECONDS), (self._done, self._status_seconds)):
            with anyio.CancelScope(deadline=self.started + seconds):
                await event.wait()


class Orientation(Plugin):
    def __init__(self, workspace: Workspace, tasks: TaskGroup) -> None:
        self._workspace, self._tasks = workspace, tasks
        self._survey = _Survey(workspace, tasks, _STATUS_SECONDS)
        self._checked: object = None  # the state of the history when it was last searched for the notice

    async def before_step(self, agent: Agent) -> None:
        history = agent.conversation.history
        if agent.name or self._checked == (state := (history, history.rewrites)):
            return
        # Later in a conversation it would pass for the state before the model's own work.
        if not history.replies and last_notice(history.contents, HEADING) is None:
            if anyio.current_time() - self._survey.started > _FRESH_SECONDS:
                self._survey = _Survey(self._workspace, self._tasks, _REFRESH_SECONDS)
            await self._survey.wait()
            if lines := _lines(agent, self._survey):
                agent.remind("\n".join([HEADING, *lines]))
        self._checked = state


def _lines(agent: Agent, found: _Survey) -> Sequence[str]:
    lines = [f"Branch: {_inert(found.branch)[:_BRANCH_CHARACTERS]}"] if found.branch else []
    if found.changes:
        lines.append(f"Git status: {_listed(agent, found.changes, _STATUS_CHARACTERS) or 'no changes'}")
    if tree := _listed(agent, found.tree, _TREE_CHARACTERS):
        lines.append(f"Top level: {tree}")
    return lines


def _listed(agent: Agent, found: Items, room: int) -> str:
    names = list[str]()
    for item in found.items:
        inside = [item.path / "_"] if item.is_folder else []  # a rule often names only what is in a folder
        if any(map(agent.withholds, (item.path, *inside))):
            continue
        name = f"{item.state} {_inert(agent.view.workspace.display(item.path))}{'/' * item.is_folder}".lstrip()
        if (room := room - len(name.encode()) - 2) < 0:
            break
        names.append(name)
    return ", ".join([*names, *(["and more"] if room < 0 or (names and not found.is_whole) else [])])


def _inert(name: str) -> str:
    """A name cannot close the notice."""
    return spelled_out(name).replace("<", r"\x3c")


def build(services: Services) -> list[Plugin]:
    return [Orientation(services.agent.view.workspace, services.tasks)]
