import json
import re

import pytest

from acp_server.features.routing.plugin import Router
from acp_server.models.catalog import resolve_model
from acp_server.models.errors import ModelError, NoReplyError, from_api, passing
from acp_server.models.routes import Availability, RouteReason, Unavailability, route, trouble_in
from tests.support.gemini import Model, call, fail, held, quota_failure, read, say, together, write
from tests.support.inprocess import Chat

PRO, FLASH, LITE = map(resolve_model, ("pro", "flash", "flash-lite"))
SPENT = fail(429, "RESOURCE_EXHAUSTED", "Spent.", quota_failure("RequestsPerDay"))


@pytest.mark.parametrize(
    ("choice", "planning", "complexity", "down", "model", "why"),
    [
        ("auto", False, None, [], FLASH, RouteReason.DEFAULT),
        ("auto", False, 50, [], PRO, RouteReason.COMPLEX),
        ("auto", True, 1, [], PRO, RouteReason.PLANNING),
        ("flash", True, 99, [], FLASH, RouteReason.CHOSEN),
        ("auto", False, 49, [FLASH, LITE], PRO, RouteReason.SIMPLE),
        ("flash", False, None, [FLASH, LITE], FLASH, RouteReason.CHOSEN),
        ("llama-pro", False, None, ["llama-pro"], "llama-pro", RouteReason.CHOSEN),
    ],
)
def test_the_chain(choice, planning, complexity, down, model, why):
    found = route(choice, planning=planning, complexity=complexity, troubles=dict.fromkeys(down, Unavailability.QUOTA))
    assert (found.model, found.why) == (model, why)


def test_an_outage_is_the_models_but_a_lost_network_or_a_typo_is_not():
    assert trouble_in(from_api(503, {}, PRO), "pro") is Unavailability.OUTAGE
    assert (
        trouble_in(from_api(503, {"message": "No quota service; retry in 900s"}, PRO), "pro") is Unavailability.OUTAGE
    )
    assert trouble_in(NoReplyError("Silence."), "pro") is Unavailability.OUTAGE
    assert trouble_in(passing(f"Could not reach {PRO}.example."), "auto") is None
    assert trouble_in(from_api(409, {"message": PRO}, PRO), "auto") is None
    assert [trouble_in(from_api(404, {}, PRO), choice) for choice in ("auto", PRO)] == [
        Unavailability.NOT_OFFERED,
        None,
    ]


async def test_a_spent_model_is_passed_over_for_a_while_and_each_change_is_told_once(model, project):
    now = [0]
    chat = Chat(model, project.root, Router(Availability(lambda: now[0]), list, str))
    await chat.prompt("/model PRO")
    model.will(SPENT)
    await chat.prompt("One.")
    await chat.prompt("Two.")
    now[0] = 3601
    await chat.prompt("Three.")
    assert [turn.model for turn in model.turns] == [PRO, FLASH, FLASH, PRO]
    assert ["quota" in notice for notice in chat.user.notices] == [True, False]

    model.will(*[SPENT] * 9)
    with pytest.raises(ModelError, match="quota"):
        await chat.prompt("Four.")
    assert [turn.model for turn in model.turns[4:]] == [PRO, FLASH, LITE]


async def test_auto_asks_the_local_classifier_then_the_hosted_one_and_stats_count_it_all(launch, project, model):
    gemma = Model()
    del project.env["GEMINI_MODEL"]
    router = {"enabled": True, "classifier": {"host": gemma.url}}
    project.write("~/.gemini/settings.json", json.dumps({"experimental": {"gemmaModelRouter": router}}))
    gemma.aside(held(), say('{"complexity": 90}'), say("No idea."))
    model.aside(say('{"complexity": 10}'))
    try:
        editor = await launch(mode="yolo")
        await editor.prompt("Hello.")
        model.will(together(write("a.txt", "1\n2\n"), read("gone"), call("nope")))
        await editor.prompt("Redesign it.")
        await editor.prompt("Thanks.")
    finally:
        gemma.close()
    assert [turn.model for turn in model.turns] == [FLASH, PRO, PRO, FLASH]
    assert re.findall("> Using (.*)", editor.said) == [
        f"`{FLASH}`.",
        f"`{PRO}` for a request that looks complex.",
        f"`{FLASH}` for a request that looks routine.",
    ]
    assert "x-goog-api-key" not in gemma.requests[-1].headers

    for command in ("/stats", "/auth", "/model"):
        await editor.prompt(command)
    rows = [f"{PRO}` | main | 2 | 0", f"{LITE}` | routing | 1", "`nope` | 1 | 0 | 0 | 1", "`read_file` | 1 | 0 | 1 | 0"]
    for text in (*rows, "+2 -0", "Access: a gateway", "The model is `auto`"):
        assert text in editor.said
