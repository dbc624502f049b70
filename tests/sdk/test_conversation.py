import contextlib
import logging
import os
import signal
import sys
from typing import Annotated, Literal

import psutil
import pytest
from pydantic import BaseModel, Field

from acp_server import sdk
from tests.support.gemini import call, fail, held, say, write

pytestmark = pytest.mark.usefixtures("env")


class Point(BaseModel):
    x: int


async def events_of(conversation, prompt, kind=object):
    return [event async for event in conversation.send(prompt) if isinstance(event, kind)]


async def test_a_function_gets_checked_values_and_its_failures_go_to_the_model(project, model):
    def divide(point: Point, json: Annotated[int, Field(description="The divisor.")] = 2):
        """Divide a point."""
        return Point(x=point.x // json)

    model.will(*(call("divide", point={"x": 8}, **more) for more in ({}, {"json": 0}, {"json": "many"})), say("Ok."))
    async with sdk.open_conversation(project.root, tools=[divide]) as conversation:
        good, raised, invalid = await events_of(conversation, "Divide.", sdk.ToolResult)

    assert (good.output, good.failed) == ('{"x":4}', False)
    assert "ZeroDivisionError" in raised.output
    assert invalid.output.startswith("Bad arguments for divide: json:")
    assert "The divisor." in str(model.turns[0].declarations)


async def test_models_in_tuples_and_tagged_unions_are_declared_and_a_result_that_is_no_json_is_named(project, model):
    class Dot(Point):
        kind: Literal["dot"]

    class Line(BaseModel):
        kind: Literal["line"]
        ends: tuple[Point, Point]

    def draw(shape: Annotated[Dot | Line, Field(discriminator="kind")] | None):
        return b"\x89PNG"

    model.will(call("draw", shape={"kind": "line", "ends": [{"x": 1}, {"x": 2}]}), say("Ok."))
    async with sdk.open_conversation(project.root, tools=[draw]) as conversation:
        [result] = await events_of(conversation, "Draw.", sdk.ToolResult)

    assert "$defs" not in str(model.turns[0].declarations)
    assert result.output.startswith("draw ran, but its result cannot be written as JSON")


async def test_plan_mode_stops_a_function(project, model):
    ran = []
    model.will(call("act"), say("No."))
    tools = [sdk.Tool(lambda: ran.append(1), name="act")]
    async with sdk.open_conversation(project.root, mode="plan", tools=tools) as conversation:
        [result] = await events_of(conversation, "Act.", sdk.ToolResult)

    assert (result.failed, ran) == (True, [])


async def test_a_function_takes_the_place_of_delete_file_and_is_not_judged_as_an_edit(project, model):
    model.will(call("delete_file"), say("Ok."))
    project.write("~/.gemini/settings.json", '{"tools": {"exclude": ["write_file"]}}')
    async with sdk.open_conversation(
        project.root, tools=[sdk.Tool(lambda: "mine", name="delete_file")]
    ) as conversation:
        [result] = await events_of(conversation, "Act.", sdk.ToolResult)

    assert (result.output, model.turns[0].tools.count("delete_file")) == ("mine", 1)


def total(labels: dict, numbers: list | None = None):
    pass


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"tools": [lambda: 1]}, ValueError, "cannot name a tool"),
        ({"tools": [sdk.Tool(lambda: 1, name="run_shell_command")]}, ValueError, "already a tool"),
        ({"tools": [sdk.Tool(lambda: 1, name="ShellTool")]}, ValueError, "cannot name a tool"),
        ({"tools": [sdk.Tool(lambda *all: 1, name="f")]}, TypeError, "by name"),
        ({"tools": [sdk.Tool(lambda city: 1, name="f")]}, TypeError, "`city` of f needs a type"),
        ({"tools": [total]}, TypeError, "`numbers` of total needs a type"),
        ({"hooks": [sdk.Hook("BeforeTools", print)]}, ValueError, "Did you mean `BeforeTool`"),
        ({"resume": "gone"}, sdk.Error, "no conversation 'gone'"),
    ],
)
async def test_what_can_never_work_is_refused_at_once(project, options, error, message):
    with pytest.raises(error, match=message):
        async with sdk.open_conversation(project.root, **options):
            pass


async def test_only_true_approves_and_it_never_trusts_the_folder(project, model, env):
    del env["GEMINI_CLI_TRUST_WORKSPACE"]
    project.write(".gemini/settings.json", '{"tools": {"allowed": ["write_file"]}}')
    answers, seen = [True, "no"], []

    async def approve(approval):
        seen.append(approval)
        return answers.pop(0)

    model.will(write("yes.txt", "fresh\n"), write("no.txt", "x"), say("Ok."))
    async with sdk.open_conversation(project.root, approve=approve, buffers={}) as conversation:
        notices = str(await events_of(conversation, "Write.", sdk.Notice))

    assert "+fresh" in seen[0].preview
    assert (project.path("yes.txt").read_text(), project.path("no.txt").exists()) == ("fresh\n", False)
    assert "Trust this folder?" in notices
    assert "not True or False" in notices


async def test_a_search_sees_a_buffer_that_was_never_read(project, model):
    project.write("a.txt", "saved\n")
    model.will(call("grep_search", pattern="typed"), say("Ok."))
    async with sdk.open_conversation(project.root, buffers={"a.txt": "just typed\n"}) as conversation:
        await conversation.ask("Search.")

    assert "just typed" in model.result


async def test_a_conversation_outlives_cancelled_dropped_and_failed_turns(project, model):
    model.will(held(say("One")), held(say("Two")), fail(403, "PERMISSION_DENIED", "No."), say("Four"))
    async with sdk.open_conversation(project.root) as conversation:
        async for event in conversation.send("First."):
            if isinstance(event, sdk.Text):
                conversation.cancel()
        assert event == sdk.Done("cancelled", "One")

        async with contextlib.aclosing(conversation.send("Second.")) as events:
            assert await anext(events) == sdk.Text("Two")
        with pytest.raises(sdk.AccessError):
            await conversation.ask("Third.")
        assert await conversation.ask("Fourth.") == "Four"

    with pytest.raises(sdk.Error, match="closed"):
        await conversation.ask("Fifth.")


async def test_the_program_keeps_its_process_and_its_exceptions(project, model, monkeypatch):
    def process():
        root, handlers = logging.getLogger(), [signal.getsignal(number) for number in signal.Signals]
        return root.level, root.handlers[:], handlers, sys.stdin, sys.stdout, sys.stderr, os.getcwd(), dict(os.environ)

    def connections():
        return [
            each for each in psutil.Process().net_connections() if each.raddr and f":{each.raddr.port}" in model.url
        ]

    async def use():
        async with sdk.open_conversation(project.root) as conversation:
            await conversation.ask("Hello.")
            assert process() == before
            assert connections()
            raise KeyError("mine")

    monkeypatch.setattr(sys, "argv", ["host", "--not-ours"])
    model.will(say("Hello."))
    before = process()

    with pytest.raises(KeyError, match="mine"):
        await use()
    assert not connections()
