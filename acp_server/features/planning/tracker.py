"""The six `tracker_*` tools. The graph lives in the conversation's log, so it follows loads, forks and rewinds."""

import dataclasses
import functools
import graphlib
import secrets
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated

from pydantic import Field, StringConstraints

from acp_server.agent.tool import CallContext, P, Params, Result, Tool, ToolError, define
from acp_server.base.display import Kind, Verbatim
from acp_server.conversations.plans import Task, TaskKind, TaskStatus, Tracked, outline, tasks_in, unfinished
from acp_server.features.planning.call import ConversationCall
from acp_server.workspace.view import View

MAX_TASKS = 500
MAX_DEPTH = 10

Tasks = Mapping[str, Task]
Title = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


def find(tasks: Tasks, task_id: str) -> Task:
    if task := tasks.get(task_id.strip().lower()):
        return task
    raise ToolError(f"There is no task {task_id[:100]!r}. tracker_list_tasks shows the ids.")


def check(tasks: Tasks, changed: Task) -> None:
    """Raises `ToolError` if the graph cannot take this new or changed task."""
    after = {**tasks, changed.id: changed}
    if len(after) > MAX_TASKS:
        raise ToolError(f"The tracker holds at most {MAX_TASKS} tasks. Reuse one with tracker_update_task.")
    if any(depth >= MAX_DEPTH for depth, _ in outline(after)):
        raise ToolError(f"Tasks nest at most {MAX_DEPTH} deep. Choose a parent nearer the top.")
    try:
        graphlib.TopologicalSorter({task.id: task.dependencies for task in after.values()}).prepare()
    except graphlib.CycleError as error:
        raise ToolError(f"Refused: that makes a cycle, {' needs '.join(reversed(error.args[1]))}.") from None
    moved = changed.id in tasks and tasks[changed.id].status != changed.status
    if moved and changed.status in ("in_progress", "closed") and (waits := unfinished(changed.dependencies, after)):
        raise ToolError(f"{changed.id} waits for {', '.join(waits)}. Close those first, or drop the dependency.")


def summary(task: Task) -> str:
    needs = f" (needs {', '.join(task.dependencies)})" if task.dependencies else ""
    return f"{task.id} [{task.status}] {task.kind}: {task.title}{needs}"


def details(task: Task) -> str:
    return "\n".join(filter(None, [summary(task), task.parent and f"Parent: {task.parent}", task.description]))


def tree(tasks: Tasks) -> str:
    return "\n".join(f"{'  ' * depth}- {summary(task)}" for depth, task in outline(tasks))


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
    return details(find(tasks, params.id))


def _list(params: ListParams, tasks: Tasks) -> str:
    parent = find(tasks, params.parent_id).id if params.parent_id else None
    fitting = (
        task
        for task in tasks.values()
        if params.status in (None, task.status) and params.type in (None, task.kind) and parent in (None, task.parent)
    )
    return "\n".join(map(summary, fitting)) or "No task matches."


def _visualize(params: VisualizeParams, tasks: Tasks) -> str:
    return tree(tasks) or "There are no tasks."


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
            check(tasks, outcome)
            context.agent.main.conversation.append(Tracked(outcome))
            outcome = summary(outcome)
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
