"""Surveys the project while the session opens, and says what it found once, in a notice beside the first prompt."""

import math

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
#: Counted from the session's opening, so they pass while the model's SDK loads.
_OUTLINE_SECONDS, _STATUS_SECONDS = 2, 0.3
_FRESH_SECONDS = 10


class Orientation(Plugin):
    def __init__(self, workspace: Workspace, tasks: TaskGroup) -> None:
        self._workspace, self._opened = workspace, anyio.current_time()
        self._tree, self._branch = Items(), ""
        self._changes: Items | None = None
        self._has_outline, self._has_status = anyio.Event(), anyio.Event()
        self._checked: object = None  # the state of the history when it was last searched for the notice
        tasks.start_soon(self._outline)
        tasks.start_soon(self._status)

    async def instructions(self, agent: Agent) -> str:
        if not (folder := agent.main.editor_folder):
            return ""
        return (
            f"Your workspace is a git worktree. The user's editor shows another checkout, at {_inert(str(folder))}. "
            "When they name a file there, change only its copy in your workspace."
        )

    async def before_step(self, agent: Agent) -> None:
        history = agent.conversation.history
        if agent.name or self._checked == (state := (history, history.rewrites)):
            return
        # Later in a conversation it would pass for the state before the model's own work.
        if not history.replies and last_notice(history.contents, HEADING) is None:
            await self._tell(agent)
        self._checked = state

    async def _outline(self) -> None:
        workspace = self._workspace
        self._tree, self._branch = await in_thread(lambda: (survey.top_of_tree(workspace), survey.branch(workspace)))
        self._has_outline.set()

    async def _status(self) -> None:
        self._changes = await in_thread(survey.changes, self._workspace)
        self._has_status.set()

    async def _tell(self, agent: Agent) -> None:
        for event, seconds in ((self._has_outline, _OUTLINE_SECONDS), (self._has_status, _STATUS_SECONDS)):
            with anyio.CancelScope(deadline=self._opened + seconds):
                await event.wait()
        when = ""
        if (age := anyio.current_time() - self._opened) > _FRESH_SECONDS:
            # The outline is quick to take again. The status is not, so it is given with its age.
            branch, when = self._branch, f" {math.ceil(age / 60)} min ago"
            with anyio.move_on_after(_OUTLINE_SECONDS):
                await self._outline()
            self._changes = self._changes if branch == self._branch else None
        lines = [f"Branch: {_inert(self._branch)[:_BRANCH_CHARACTERS]}"] if self._branch else []
        if self._changes:
            lines.append(f"Git status{when}: {_listed(agent, self._changes, _STATUS_CHARACTERS) or 'no changes'}")
        if tree := _listed(agent, self._tree, _TREE_CHARACTERS):
            lines.append(f"Top level: {tree}")
        if lines:
            agent.remind("\n".join([HEADING, *lines]))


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
