"""The model's plan of work, as the log holds it: a list of steps, or a graph of tasks. Pure."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

from acp_server.base.values import value_type

StepStatus = Literal["pending", "in_progress", "completed", "cancelled", "blocked"]
TaskStatus = Literal["open", "in_progress", "blocked", "closed"]
TaskKind = Literal["epic", "task", "bug"]

_AS_STEP: Mapping[TaskStatus, StepStatus] = {
    "open": "pending",
    "in_progress": "in_progress",
    "blocked": "blocked",
    "closed": "completed",
}


@value_type
class Step:
    text: str
    status: StepStatus


@value_type
class Task:
    id: str
    title: str
    description: str
    kind: TaskKind
    status: TaskStatus = "open"
    parent: str | None = None
    dependencies: Sequence[str] = ()


@value_type
class Planned:
    """The whole list of steps, from here on."""

    steps: Sequence[Step]
    type: Literal["planned"] = "planned"


@value_type
class Tracked:
    """A new task, or one as it is from here on."""

    task: Task
    type: Literal["tracked"] = "tracked"


def tasks_in(line: Iterable[object]) -> dict[str, Task]:
    return {entry.task.id: entry.task for entry in line if isinstance(entry, Tracked)}


def plan_in(line: Sequence[object]) -> Sequence[Step]:
    """The list or the graph, whichever changed last."""
    for entry in reversed(line):
        if isinstance(entry, Planned):
            return entry.steps
        if isinstance(entry, Tracked):
            tasks = tasks_in(line)
            return [_as_step(task, depth, tasks) for depth, task in outline(tasks)]
    return ()


def outline(tasks: Mapping[str, Task]) -> Iterator[tuple[int, Task]]:
    """Each task with its depth, a parent before its children."""
    children: dict[str | None, list[Task]] = {}
    for task in tasks.values():
        children.setdefault(task.parent if task.parent in tasks else None, []).append(task)
    waiting = [(0, task) for task in reversed(children.get(None, []))]
    while waiting:
        depth, task = waiting.pop()
        yield depth, task
        waiting += [(depth + 1, child) for child in reversed(children.get(task.id, []))]


def unfinished(ids: Iterable[str], tasks: Mapping[str, Task]) -> list[str]:
    return [each for each in ids if each in tasks and tasks[each].status != "closed"]


def _as_step(task: Task, depth: int, tasks: Mapping[str, Task]) -> Step:
    waits = task.status == "open" and unfinished(task.dependencies, tasks)
    indent = "\N{DOWNWARDS ARROW WITH TIP RIGHTWARDS} " * depth  # editors drop leading spaces
    return Step(indent + task.title, "blocked" if waits else _AS_STEP[task.status])
