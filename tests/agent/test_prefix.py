"""Each request begins with the whole of the one before, so that the provider's cache holds."""

import itertools
import json

import pytest

from acp_server.agent.prefix import additions
from tests.support.chat_server import ChatServer, calls, says
from tests.support.every_api import first_model
from tests.support.gemini import call, read, say, together, write

CLOSING_BYTES = 64  # for the brackets at the end of a body, and a cache mark that moves on
SKILL = "---\nname: {0}\ndescription: Knows {0}.\n---\nDo it.\n"


async def work_through_changes(editor, project, will):
    """`will` scripts one turn: a call, and then an answer."""

    async def turn(name, **args):
        will(name, args)
        assert await editor.prompt("Go on.") == "end_turn"

    await turn("write_todos", todos=[{"description": "Look", "status": "in_progress"}])
    await editor.set_mode("plan")
    await turn("run_shell_command", command="touch made")
    project.write("GEMINI.md", "Prefer otters.\nAvoid herons.\n")
    project.write(".gemini/skills/rivers/SKILL.md", SKILL.format("rivers"))
    await editor.prompt("/skills reload")
    await editor.set_mode("yolo")
    await turn("read_file", file_path="GEMINI.md")
    await editor.set_mode("default")
    await turn("enter_plan_mode")
    assert not project.path("made").exists()


@pytest.fixture
def set_up(project):
    project.write("GEMINI.md", "Prefer otters.\n")
    project.write(".gemini/skills/lakes/SKILL.md", SKILL.format("lakes"))


def check_told(history):
    told = ["Plan mode is on", "Plan mode changes nothing", "Avoid herons.", "Knows rivers.", "Plan mode is off"]
    assert [history.index(each) for each in told] == sorted(map(history.index, told))
    assert (history.count("Plan mode is on"), history.count("Knows rivers.")) == (2, 1)


async def test_gemini_is_only_ever_sent_more(set_up, editor, project, model):
    await work_through_changes(editor, project, lambda name, args: model.will(call(name, **args), say("Done.")))

    for before, after in itertools.pairwise(model.turns):
        assert (after.system, json.dumps(after.declarations)) == (before.system, json.dumps(before.declarations))
        assert json.dumps(after.contents).startswith(json.dumps(before.contents)[:-1])
    check_told(model.turns[-1].text)


@pytest.mark.slow
async def test_a_chat_server_is_only_ever_sent_more(set_up, launch, project):
    server = ChatServer()
    provider = {"baseUrl": server.url, "models": {"big": {"contextWindow": 200_000}}}
    project.write("~/.gemini/settings.json", json.dumps({"acpServer": {"providers": {"box": provider}}}))
    project.env["GEMINI_MODEL"] = "box/big"

    await work_through_changes(
        await launch(), project, lambda name, args: server.will(calls(name, args), says("Done."))
    )

    server.close()
    assert len(server.bodies) == 8
    for before, after in itertools.pairwise(server.bodies):
        assert json.dumps(after["tools"]) == json.dumps(before["tools"])
        assert json.dumps(after["messages"]).startswith(json.dumps(before["messages"])[:-1])
    check_told(json.dumps(server.bodies[-1]["messages"]))


@pytest.mark.slow
@pytest.mark.parametrize("api", ["gemini", "chat", "anthropic", "responses"])
async def test_nine_tenths_of_a_long_task_repeat_the_request_before(set_up, launch, project, model, other_apis, api):
    project.write("~/.gemini/settings.json", json.dumps({"acpServer": {"providers": other_apis.providers}}))
    if api != "gemini":
        project.env["GEMINI_MODEL"] = first_model(api)
    editor = await launch()

    for turn, mode in enumerate(["default", "plan", "yolo", "plan", "autoEdit"]):
        await editor.set_mode(mode)
        for step in range(9):
            name = f"part_{turn}_{step}.py"
            project.write(name, "".join(f"value_{turn}_{step}_{line} = {line}\n" for line in range(80)))
            model.will(together(say("Next."), write(f"{name}.md", "Notes.\n") if step == 5 else read(name)))
        model.will(say("Done."))
        assert await editor.prompt(f"Do part {turn}.") == "end_turn"

    sent = [request.data for request in model.turns] if api == "gemini" else other_apis.servers[api].raw_bodies
    steps = [body for body in sent if b'"tools"' in body]
    assert len(steps) == 50
    kept = [body[:-CLOSING_BYTES] for body in steps[:-1]]
    assert all(map(bytes.startswith, steps[1:], kept))
    assert sum(map(len, kept)) / sum(map(len, steps)) >= 0.9


@pytest.mark.slow
async def test_an_instruction_that_is_taken_back_stops_holding(set_up, editor, project, model):
    for text in ("Prefer otters.\n", "Prefer otters.\nAvoid herons.\n", "Prefer otters.\n", "Prefer voles.\n"):
        project.write("GEMINI.md", text)
        model.will(read("GEMINI.md"), say("Done."))
        await editor.prompt("Go on.")

    assert "just as they stand at the start" in model.turns[4].text.rpartition("Avoid herons.")[2]
    assert "otters" not in model.turns[-1].system
    assert "voles" in model.turns[-1].system


@pytest.mark.parametrize(
    ("new", "added"),
    [
        ("a\n\nb", ""),
        ("a\nx\n\ny\n\nb", 'Added after "a":\nx\n\ny'),
        ("x\na\nb\nb", 'Added:\nx\nAdded after "b":\nb'),
        ("b\na", None),
        ("a", None),
    ],
)
def test_only_added_lines_can_be_told_in_a_notice(new, added):
    assert additions("a\nb", new) == added


@pytest.mark.slow
async def test_a_headless_run_is_offered_nothing_for_a_mode_that_it_has_not_been_in(run_cli, model):
    model.will(call("enter_plan_mode"), say("Done."))
    await run_cli("-p", "Plan it.")

    before, after = (set(turn.tools) for turn in model.turns)
    assert after - before >= {"write_file", "exit_plan_mode"}
    assert before < after
