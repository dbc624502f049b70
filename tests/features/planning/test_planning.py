import json
import random

import pytest

from acp_server.agent.events import CallEnded, ControlsChanged, PlanChanged
from acp_server.agent.tool import ToolError
from acp_server.conversations.plans import Task
from acp_server.features.planning import tracker
from acp_server.features.planning.plan_mode import readable
from tests.support.gemini import call, say, together
from tests.support.planning import planning_chat

DATABASE = {
    "question": "Which database?",
    "header": "Database",
    "options": [{"label": "Postgres"}, {"label": "SQLite"}],
}
EXTRAS = {"question": "Extras?", "multiSelect": True, "options": [{"label": "Auth"}, {"label": "Mail"}]}
NAME = {"question": "Its name?", "type": "text", "options": None}
PRESENT = call("exit_plan_mode", plan_filename="plan.md")


@pytest.fixture
def start(project, model, env):
    return lambda **options: planning_chat(project, model, **options)


def todos(**statuses):
    return call("write_todos", todos=[{"description": text, "status": status} for text, status in statuses.items()])


def write(path, text="# Plan\n\n1. Sweep.\n"):
    return call("write_file", file_path=str(path), content=text)


def plan_shown(chat):
    return [(step.text, step.status) for step in chat.user.saw(PlanChanged)[-1].steps]


async def test_the_plan_and_title_reach_the_editor_and_come_back_with_a_load(launch, model, project):
    editor = await launch()
    model.will(
        together(todos(Sweep="in_progress", Mop="in_progress"), call("update_topic", title="Spring cleaning")),
        todos(Sweep="completed", Mop="in_progress", Wax="blocked", Paint="cancelled"),
        say("On it."),
    )
    await editor.prompt("Clean up.")
    assert "Only one step" in model.turns[1].text
    [plan] = editor.updates("plan")
    assert [(entry["content"], entry["status"]) for entry in plan["entries"]] == [
        ("Sweep", "completed"),
        ("Mop", "in_progress"),
        ("Wax (blocked)", "pending"),
        ("Paint (cancelled)", "completed"),
    ]
    assert editor.updates("session_info_update")[-1]["title"] == "Spring cleaning"
    await editor.prompt("/plan")
    assert editor.updates("current_mode_update")[-1]["currentModeId"] == "plan"
    await editor.prompt("/memory inbox")
    assert "`experimental.autoMemory` is off" in editor.said
    await editor.close()

    project.write("~/.gemini/settings.json", '{"general": {"plan": {"enabled": false}}}')
    again = await launch(session=False)
    await again.initialize()
    state = await again.request("session/load", sessionId=editor.session_id, cwd=str(project.root), mcpServers=[])
    again.session_id = editor.session_id
    assert again.updates("plan") == [plan]
    assert "plan" not in [mode["id"] for mode in state["modes"]["availableModes"]]
    await again.prompt("/clear")
    assert again.updates("plan")[-1]["entries"] == []


async def test_a_plan_gets_feedback_and_then_approval_in_one_dialog_each(start, model, project):
    chat, places = start()
    file = places.plans / "plan.md"
    answers = iter(["allow", "feedback", "approve_auto_edit"])

    def answer(card, options):
        if (choice := next(answers)) == "approve_auto_edit":
            file.write_text("# Plan\n\n1. Sweep twice.\n")
        return choice

    chat.user.answer, chat.user.filling = answer, {"feedback": "Mop too."}
    model.will(
        call("enter_plan_mode"), PRESENT, write("a.py"), write(file), PRESENT, PRESENT, write("a.py"), say("Ok.")
    )
    await chat.prompt("Plan it.")

    _, missing, denied, _, feedback, approved, _ = (turn.results[0] for turn in model.turns[1:])
    assert str(places.plans) in model.turns[1].results[0]
    assert "missing or empty" in missing
    assert "Plan mode changes nothing" in denied
    assert "Mop too." in feedback
    assert "Sweep twice." in approved
    assert [card.blocks[0].text for card, _ in chat.user.dialogs[1:]] == ["# Plan\n\n1. Sweep."] * 2
    assert (chat.agent.controls.mode, len(chat.user.saw(ControlsChanged))) == ("autoEdit", 2)
    assert project.path("a.py").exists()
    await chat.prompt("/plan copy")
    assert "```markdown\n# Plan\n\n1. Sweep twice.\n```" in chat.user.said


@pytest.mark.parametrize(("first", "last"), [("plan", "plan"), ("autoEdit", "autoEdit")])
async def test_with_nobody_present_the_model_undoes_only_its_own_switch(start, model, first, last):
    chat, places = start(mode=first)
    chat.user.present = False
    question = call("ask_user", questions=[DATABASE])
    model.will(call("enter_plan_mode"), write(places.plans / "plan.md"), PRESENT, question, say("Ok."))
    await chat.prompt("Plan it.")
    assert chat.agent.controls.mode == last
    assert "Denied" in model.result
    assert not any("ask_user" in turn.tools for turn in model.turns)


@pytest.mark.parametrize(
    ("directory", "used"),
    [(".gemini/plans", True), ("docs/plans", True), (".", False), ("..", False), (".gemini", False)],
)
async def test_plans_go_in_a_project_folder_only_if_it_opens_nothing_else(start, model, project, directory, used):
    chat, _ = start(settings={"general": {"plan": {"directory": directory}}})
    chat.user.answer = "approve"
    name = f"{directory}/plan.md"
    model.will(write("README.md"), write(name), call("exit_plan_mode", plan_path=name), say("Ok."))
    await chat.prompt("/plan tidy up")
    assert "tidy up" in model.turns[0].text
    assert not project.path("README.md").exists()
    assert project.path(name).exists() == used
    assert chat.agent.controls.mode == ("default" if used else "plan")
    assert len(chat.user.notices) == (not used)


async def test_questions_are_one_form_even_in_yolo_mode(start, model):
    chat, _ = start(mode="yolo")
    chat.user.filling = {"q0_other": " DuckDB ", "q1": ["Auth", "Mail"], "q2": "Café"}
    optionless = call("ask_user", questions=[{"question": "Which?"}])
    model.will(optionless, call("ask_user", questions=[DATABASE, EXTRAS, NAME]), say("Ok."))
    await chat.prompt("Ask me.")
    assert "a choice needs" in model.turns[1].results[0]
    assert json.loads(model.result) == {"answers": {"0": "DuckDB", "1": "Auth, Mail", "2": "Café"}}
    assert (len(chat.user.forms), chat.user.dialogs) == (1, [])
    assert chat.user.saw(CallEnded)[-1].card.title == "You answered: DuckDB; Auth, Mail; Café"

    chat.user.filling = None
    model.will(call("ask_user", questions=[DATABASE]), say("Ok."))
    await chat.prompt("Again.")
    assert "unanswered" in model.result


async def test_without_forms_choices_are_buttons_and_text_goes_to_the_chat(start, model):
    chat, _ = start()
    answers = iter(["1", "1", "done"])
    chat.user.can_fill, chat.user.answer = False, lambda card, options: next(answers)
    model.will(call("ask_user", questions=[DATABASE, EXTRAS, NAME]), say("Its name?"))
    await chat.prompt("Ask me.")
    given, rest = model.result.split("\n")
    assert json.loads(given) == {"answers": {"0": "SQLite", "1": "Mail"}}
    assert "Ask them in your reply" in rest
    assert chat.user.saw(CallEnded)[0].card.title == "Database: SQLite"


async def test_the_tracker_refuses_cycles_shows_as_the_plan_and_survives_a_load(start, model):
    settings = {"experimental": {"taskTracker": True}}
    chat, _ = start(settings=settings)

    async def run(tool, **args):
        model.will(call(f"tracker_{tool}", **args), say("Ok."))
        await chat.prompt("Go on.")
        return model.result

    house = (await run("create_task", title="House", type="epic"))[:6]
    roof = (await run("create_task", title="Roof", description="Slate.", parentId=house))[:6]
    walls = (await run("create_task", title="Walls", parentId=house))[:6]
    await run("add_dependency", taskId=roof, dependencyId=walls.upper())
    assert "write_todos" not in model.turns[0].tools
    assert plan_shown(chat) == [("House", "pending"), ("↳ Roof", "blocked"), ("↳ Walls", "pending")]

    chat, _ = start(settings=settings, after=chat)
    assert "makes a cycle" in await run("update_task", id=walls, dependencies=[roof])
    assert f"waits for {walls}" in await run("update_task", id=roof, status="closed")
    assert "no task" in await run("get_task", id="nothing")
    await run("update_task", id=walls, status="closed")
    assert plan_shown(chat)[1:] == [("↳ Roof", "pending"), ("↳ Walls", "completed")]
    assert await run("list_tasks", status="open", parentId=house) == f"{roof} [open] task: Roof (needs {walls})"
    assert "Slate." in await run("get_task", id=roof)
    assert f"\n  - {walls} [closed]" in await run("visualize")


def test_a_dependency_is_refused_exactly_when_it_would_close_a_cycle():
    pick = random.Random(1)
    tasks = {name: Task(name, name, "", "task") for name in "abcdefghij"}

    def reaches(start, goal):
        return start == goal or any(reaches(each, goal) for each in set(tasks[start].dependencies))

    for _ in range(150):
        one, other = pick.choices(list(tasks), k=2)
        changed = Task(one, one, "", "task", dependencies=[*tasks[one].dependencies, other])
        if reaches(other, one):
            with pytest.raises(ToolError, match="cycle"):
                tracker.check(tasks, changed)
        else:
            tracker.check(tasks, changed)
            tasks[one] = changed


@pytest.mark.parametrize(
    ("document", "shown"),
    [
        ("# A `<b>` ![x](u) <img>", "# A `<b>` ![x\\](u) \\<img>"),
        ("1. Run:\n   ~~~sh\n   a < b\n   ~~~\n<i>", "1. Run:\n\n```sh\na < b\n```\n\n\\<i>"),
        ("````\n```\n![x](u)", "\n````\n```\n![x](u)\n````\n"),
    ],
)
def test_a_plan_keeps_its_code_and_loses_its_links(document, shown):
    assert readable(document) == shown
