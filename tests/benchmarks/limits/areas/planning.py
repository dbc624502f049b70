import re

from tests.benchmarks.limits.trials import naming, trial
from tests.support.gemini import call, together


def question(choices=2):
    return {"question": "Which?", "options": [{"label": f"Choice {number}"} for number in range(choices)]}


@trial("features.planning.plan_mode.MAX_PLAN_CHARACTERS")
async def plan(bench, limit):
    bench.settings(general={"plan": {"directory": "plans"}})
    bench.write("plans/plan.md", "a" * (limit + 1))
    editor = await bench.open(mode="plan")
    said = await bench.result(call("exit_plan_mode", plan_filename="plan.md"))
    assert not editor.dialogs
    return naming(limit, said)


@trial("features.planning.todos.MAX_TODOS")
async def todos(bench, limit):
    too_many = [{"description": "a", "status": "pending"}] * (limit + 1)
    return naming(limit, await bench.result(call("write_todos", todos=too_many)))


@trial("features.planning.tracker.MAX_TASKS")
async def tasks(bench, limit):
    bench.settings(experimental={"taskTracker": True})
    for first in range(0, limit, 50):
        await bench.result(together(*(call("tracker_create_task", title=f"T{first + more}") for more in range(50))))
    assert "at most" not in bench.model.result
    return naming(limit, await bench.result(call("tracker_create_task", title="One more")), "at most")


@trial("features.planning.tracker.MAX_DEPTH")
async def nesting(bench, limit):
    bench.settings(experimental={"taskTracker": True})
    parent = ""
    for _ in range(limit):
        said = await bench.result(call("tracker_create_task", title="Task", parentId=parent))
        parent = re.search(r"\b[0-9a-f]{6}\b", said)[0]
    return naming(limit, await bench.result(call("tracker_create_task", title="Task", parentId=parent)), "at most")


@trial("features.planning.asking.MAX_QUESTIONS")
async def questions(bench, limit):
    return naming(limit, await bench.result(call("ask_user", questions=[question()] * (limit + 1))))


@trial("features.planning.asking.MAX_CHOICES")
async def choices(bench, limit):
    return naming(limit, await bench.result(call("ask_user", questions=[question(limit + 1)])))
