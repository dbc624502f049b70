"""The rules of the tracker's graph, and its text for the model. Pure."""

import graphlib
from collections.abc import Mapping

from acp_server.agent.tool import ToolError
from acp_server.conversations.plans import Task, outline, unfinished

MAX_TASKS = 500
MAX_DEPTH = 10

Tasks = Mapping[str, Task]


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
