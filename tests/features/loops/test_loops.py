import pytest

from acp_server.features.loops.guard import LoopGuard, StepLimit
from acp_server.features.loops.judge import Judge
from acp_server.features.loops.prose import ProseWatch
from acp_server.models.routes import Availability
from tests.support.gemini import call, read, say, together
from tests.support.inprocess import Chat, ScriptedModel

LINE = "I will now look at the configuration file once more to be sure.\n"


def guarded(model, project, *, on=True):
    return Chat(model, project.root, LoopGuard(lambda: on, Judge(ScriptedModel(model), Availability(), str)))


@pytest.mark.parametrize("size", [1, 7, 10_000])
@pytest.mark.parametrize(
    ("text", "loops"),
    [
        (LINE * 10, True),
        (LINE * 9, False),
        ("and so on, " * 60, True),
        (f"```py\nx\n```\n{LINE * 10}", True),
        (f"````\n```\n{LINE * 30}````\n", False),
        (f"| {LINE}" * 30, False),
        ("".join(f"{number}. {LINE}" for number in range(40)), False),
        ("-=" * 900, False),
    ],
    ids=["ten", "nine", "short", "after code", "code", "table", "list", "rule"],
)
def test_only_repeated_prose_is_a_loop_however_it_is_cut(text, loops, size):
    watch = ProseWatch()
    assert any(watch.add(text[start : start + size]) for start in range(0, len(text), size)) == loops


@pytest.mark.parametrize(
    ("cycle", "steps"),
    [
        ([read("gone")], 10),
        ([call("no_such_tool")], 10),
        ([read("a"), read("b")], 20),
        ([together(*map(read, "abcdef"))], 10),
        ([say(*[LINE] * 20)], 2),
    ],
)
async def test_a_loop_gets_one_nudge_and_then_a_stop(model, project, cycle, steps):
    model.will(*cycle * 20)
    chat = guarded(model, project)
    assert await chat.prompt("Go.") == "end_turn"
    assert len(model.turns) == steps
    assert model.turns[-1].text.count("in a loop") == 1
    assert [notice[:14] for notice in chat.user.notices] == ["This looks lik", "Stopped a loop"]


@pytest.mark.parametrize("on", [True, False])
async def test_changing_results_or_the_setting_let_a_call_repeat(model, project, on):
    def poll(request):
        project.write("log", f"{len(model.turns) if on else 0}\n")
        return read("log")

    model.will(*[poll] * 12)
    chat = guarded(model, project, on=on)
    await chat.prompt("Wait.")
    assert (len(model.turns), chat.user.notices) == (13, [])


async def test_a_long_turn_is_nudged_only_once_two_models_agree(model, project):
    model.will(*(read(f"f{number}") for number in range(36)))
    model.aside(*(say(f'{{"confidence": {confidence}}}') for confidence in (1, 0.5, 0.9, 0.9)))
    await guarded(model, project).prompt("Find it.")
    assert ["in a loop" in turn.text for turn in model.turns].index(True) == 35
    assert ["pro" in request.model for request in model.requests if not request.tools] == [False, True] * 2


async def test_the_step_limit_starts_afresh_with_each_prompt(model, project):
    model.will(read("a"), read("b"), read("c"), say("Done."))
    chat = Chat(model, project.root, StepLimit(lambda: 2))
    assert [await chat.prompt("Go."), await chat.prompt("Go on.")] == ["max_turn_requests", "end_turn"]
