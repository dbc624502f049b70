"""The six `tracker_*` tools. The graph lives in the conversation's log, so it follows loads, forks and rewinds."""

import dataclasses
import functools
import secrets
from collections.abc import Callable, Sequence
from typing import Annotated

from pydantic import Field, StringConstraints

from acp_server.agent.tool import CallContext, P, Params, Result, Tool, define
from acp_server.base.display import Kind, Verbatim
from acp_server.conversations.plans import Task, TaskKind, TaskStatus, Tracked, tasks_in
from acp_server.features.planning import graph
from acp_server.features.planning.call import ConversationCall
from acp_server.features.planning.graph import Tasks, find
from acp_server.workspace.view import View

Title = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class CreateParams(Params):
    title: Title
    description: str = ""
    type: TaskKind = "task"
    parent_id: str = Field("", alias="parentId")
    dependencies: list[str] = Field(default=[])


class UpdateParams(Params):
    id: str
    title: Title | None = None
    description: str | None = None
    status: TaskStatus | None = None
    dependencies: list[str] | None = None


class GetParams(Params):
    id: str


class ListParams(Params):
    status: TaskStatus | None = None
    type: TaskKind | None = None
    parent_id: str = Field("", alias="parentId")


class DependencyParams(Params):
    task_id: str = Field(alias="taskId")
    dependency_id: str = Field(alias="dependencyId")


class VisualizeParams(Params):
    pass


def _create(params: CreateParams, tasks: Tasks) -> Task:
    while (task_id := secrets.token_hex(3)) in tasks:
        pass
    parent = find(tasks, params.parent_id).id if params.parent_id else None
    title, needs = " ".join(params.title.split()), _ids(tasks, params.dependencies)
    return Task(task_id, title, params.description, params.type, parent=parent, dependencies=needs)


def _update(params: UpdateParams, tasks: Tasks) -> Task:
    task = find(tasks, params.id)
    return dataclasses.replace(
        task,
        title=" ".join((params.title or task.title).split()),
        description=task.description if params.description is None else params.description,
        status=params.status or task.status,
        dependencies=task.dependencies if params.dependencies is None else _ids(tasks, params.dependencies),
    )


def _add_dependency(params: DependencyParams, tasks: Tasks) -> Task:
    task = find(tasks, params.task_id)
    return dataclasses.replace(task, dependencies=_ids(tasks, [*task.dependencies, params.dependency_id]))


def _get(params: GetParams, tasks: Tasks) -> str:
    return graph.details(find(tasks, params.id))


def _list(params: ListParams, tasks: Tasks) -> str:
    parent = find(tasks, params.parent_id).id if params.parent_id else None
    fitting = (
        task
        for task in tasks.values()
        if params.status in (None, task.status) and params.type in (None, task.kind) and parent in (None, task.parent)
    )
    return "\n".join(map(graph.summary, fitting)) or "No task matches."


def _visualize(params: VisualizeParams, tasks: Tasks) -> str:
    return graph.tree(tasks) or "There are no tasks."


def _ids(tasks: Tasks, given: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(find(tasks, each).id for each in given))


class _TrackerCall(ConversationCall[P]):
    """`act` gives a task to store, or else the answer to a query."""

    def __init__(self, title: str, act: Callable[[P, Tasks], Task | str], params: P, view: View) -> None:
        super().__init__(params, view)
        self._title, self._act = title, act

    @property
    def title(self) -> str:
        return self._title

    async def run(self, context: CallContext) -> Result:
        tasks = tasks_in(entry for _, entry in context.agent.main.conversation.line())
        outcome = self._act(self.params, tasks)
        if isinstance(outcome, Task):
            graph.check(tasks, outcome)
            context.agent.main.conversation.append(Tracked(outcome))
            outcome = graph.summary(outcome)
        return Result(outcome, [Verbatim(outcome)])


def _tool(name: str, title: str, params: type[P], act: Callable[[P, Tasks], Task | str]) -> Tool:
    return define(name, Kind.THINK, params, functools.partial(_TrackerCall, title, act))


TRACKER_TOOLS = (
    _tool("tracker_create_task", "Create a task", CreateParams, _create),
    _tool("tracker_update_task", "Update a task", UpdateParams, _update),
    _tool("tracker_get_task", "Look at a task", GetParams, _get),
    _tool("tracker_list_tasks", "List tasks", ListParams, _list),
    _tool("tracker_add_dependency", "Make one task wait for another", DependencyParams, _add_dependency),
    _tool("tracker_visualize", "Show the task tree", VisualizeParams, _visualize),
)
