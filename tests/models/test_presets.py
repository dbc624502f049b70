"""`modelConfigs`: what each name comes to, and what the models then receive."""

import json

import pytest

from acp_server.config.files import ConfigError
from acp_server.config.layers import Scope, check_layer, merge
from acp_server.models.catalog import resolve_model
from acp_server.models.errors import ModelError
from acp_server.models.generation import fitted
from acp_server.models.presets import MAX_CHAIN, Presets
from tests.support.a2a import chatting
from tests.support.chat_server import ChatServer, says
from tests.support.gemini import call, fail, quota_failure, say

PRO, FLASH, LITE = map(resolve_model, ("pro", "flash", "flash-lite"))
OLD, PREVIEW = "gemini-2.5-pro", "gemini-3-flash-preview"
THINKING_LITTLE = {"thinkingConfig": {"thinkingLevel": "low"}}
CHAT = {"temperature": 1, "topP": 0.95, "topK": 64}
SAFETY = [{"category": "HARM_CATEGORY_HARASSMENT", "threshold": "BLOCK_NONE"}]


def alias(model="", extends="", **config):
    inner = {"generateContentConfig": config} | ({"model": model} if model else {})
    return {"modelConfig": inner} | ({"extends": extends} if extends else {})


def override(name="", scope="", to="", **config):
    match = {key: value for key, value in (("model", name), ("overrideScope", scope)) if value}
    return {"match": match, **alias(to, **config)}


def layer(**section):
    return check_layer("settings.json", Scope.USER, {"modelConfigs": section})


def presets(aliases=None, overrides=(), **others):
    checked = layer(customAliases=aliases, overrides=overrides, **others)
    assert not checked.faults
    return Presets(merge([checked]))


def budget(tokens):
    return {"thinkingConfig": {"thinkingBudget": tokens}}


@pytest.mark.parametrize(
    ("aliases", "overrides", "asked", "model", "config"),
    [
        ({"a": alias("pro", seed=1)}, [], ["flash"], FLASH, {}),
        ({"a": alias("pro", seed=1)}, [], ["a"], PRO, {"seed": 1}),
        ({"a": alias(extends="chat-base", temperature=0)}, [], ["a"], "auto", CHAT | {"temperature": 0}),
        ({"a": alias(seed=1)}, [override(PRO, topK=2)], ["a", None, PRO], PRO, {"seed": 1, "topK": 2}),
        ({"a": alias(extends=OLD)}, [], ["a"], OLD, CHAT | budget(8192)),
        ({"a": alias(extends=f"{OLD}-base")}, [], ["a"], OLD, {"temperature": 0, "topP": 1}),
        ({"a": alias("pro", "chat-base-3", **budget(9))}, [], ["a"], PRO, CHAT | budget(9)),
        ({"chat-base": alias(seed=1)}, [], ["box/tiny"], "box/tiny", {"seed": 1}),
        ({PRO: alias(seed=1)}, [], ["pro"], PRO, {"seed": 1}),
        ({PRO: alias(OLD)}, [], ["auto", None, PRO], OLD, {}),
        ({PRO: alias(seed=1, topK=3), "a": alias(PRO, seed=2)}, [], ["a"], PRO, {"seed": 2, "topK": 3}),
        ({}, [override(PRO, seed=1)], [PRO, None, FLASH], FLASH, {}),
        ({"pro": alias(seed=1)}, [], ["pro"], PRO, {"seed": 1}),
        ({"a": alias("pro", httpOptions={"baseUrl": "x"}, tools=[{}])}, [], ["a"], PRO, {}),
        ({}, [override(PRO, to=OLD)], ["pro"], OLD, {}),
        ({}, [override(PRO, to=OLD)], ["auto", None, PRO], OLD, {}),
        ({}, [override("chat-base-3", seed=1), override("chat-base-2.5", seed=2)], ["pro"], PRO, {"seed": 1}),
        ({}, [override(PRO, seed=1), override(PRO, seed=2)], ["pro"], PRO, {"seed": 2}),
        ({}, [override(PRO, "core", seed=1), override(PRO, seed=2)], ["pro"], PRO, {"seed": 1}),
        ({"a": alias("pro")}, [override("a", seed=1), override(PRO, "core", seed=2)], ["a"], PRO, {"seed": 1}),
        ({}, [override(scope="core", seed=1)], ["pro", "helper"], PRO, {}),
        ({}, [override(scope="myHelper", to="flash")], ["pro", "my_helper"], FLASH, {}),
        ({"a": alias("flash", seed=1)}, [override(scope="h", to="a")], ["pro", "h"], FLASH, {"seed": 1}),
        ({"a": alias("pro", seed=1)}, [], ["a", "h", "", {"seed": 2}], PRO, {"seed": 2}),
        ({}, [override(scope="h", seed=3)], ["pro", "h", "", {"seed": 2}], PRO, {"seed": 3}),
        ({"gemini-low": alias(extends=OLD)}, [], ["gemini-low"], OLD, CHAT | budget(8192)),
        ({"a": alias(seed=1)}, [override(scope="h", to="a")], ["pro", "h"], "auto", {"seed": 1}),
        ({"gateway": alias("gateway", seed=1)}, [], ["gateway"], "gateway", {"seed": 1}),
        ({"a": alias(extends="gemini-3-flash-base", topP=0)}, [], ["a"], PREVIEW, {"temperature": 0, "topP": 0}),
        ({"base": alias(temperature=0, seed=1)}, [], ["box/tiny"], "box/tiny", CHAT | {"seed": 1}),
        ({}, [override("Flash", seed=1)], ["auto", None, FLASH], FLASH, {"seed": 1}),
        ({}, [override("auto-gemini-3", seed=1)], ["auto", None, FLASH], FLASH, {"seed": 1}),
        ({PRO: alias("box/tiny"), "a": alias("pro")}, [], ["a"], "box/tiny", {}),
        ({}, [override(PRO, thinkingConfig={"thinkingLevel": "Low"})], ["pro"], PRO, THINKING_LITTLE),
        ({}, [override(seed=1), {**alias(seed=1), "match": {"model": PRO, "isRetry": True}}], ["pro"], PRO, {}),
    ],
)
def test_what_a_name_comes_to(aliases, overrides, asked, model, config):
    found = presets(aliases, overrides).resolve(*asked)
    assert (found.model, found.config) == (model, config)


def test_the_picker_offers_each_alias_that_names_another_model():
    names = ["gemma-local", "web-search-pro", "web-search", "flash", "chat-base", PRO]
    offered = presets(dict.fromkeys(names, alias("pro"))).choices()
    assert list(offered) == [("gemma-local", PRO), ("web-search-pro", PRO)]


def test_the_custom_keys_come_last():
    found = presets({"a": alias("pro")}, [override("a", seed=1)], customOverrides=[override("a", seed=2)]).resolve("a")
    assert found.config == {"seed": 2}
    both = layer(customAliases={"a": alias("pro")}, aliases={"a": alias("flash", seed=1)})
    assert Presets(merge([both])).resolve("a").model == PRO


@pytest.mark.parametrize(
    ("aliases", "words"),
    [
        ({"a": alias(extends="b"), "b": alias(extends="a")}, "in a circle of `a`, `b`"),
        ({"a": alias(extends="gone")}, "extends `gone`, which is not an alias"),
        ({"a" * n: alias(extends="a" * (n + 1)) for n in range(1, MAX_CHAIN + 2)}, "more than 100"),
        ({"a": alias("b"), "b": alias("a")}, "leads back to itself"),
        ({"a": alias("../../x?key=")}, "is not a model id"),
    ],
)
def test_a_broken_alias_is_named_and_spares_other_models(aliases, words):
    found = presets(aliases)
    with pytest.raises(ConfigError, match=rf"settings.json: `modelConfigs.customAliases.a`.*{words}") as raised:
        found.resolve("a")
    assert str(raised.value) in found.problems()
    assert found.resolve("pro").model == PRO
    assert not list(found.choices())


@pytest.mark.parametrize(
    ("aliases", "overrides", "words"),
    [
        ({"a": alias(httpOptions={}, tools=[])}, [], "does not send `httpOptions`, `tools`"),
        ({"classifier": alias("pro")}, [], "side request"),
        ({}, [override("chat-compression-default", seed=1)], "side request"),
        ({}, [override(seed=1)], "`modelConfigs.overrides.0` never applies"),
        ({"": alias("pro")}, [], "cannot be chosen"),
        ({"Flash": alias("pro")}, [], "cannot be chosen"),
        ({"deep think": alias("pro")}, [], "cannot be chosen"),
        ({}, [override("pro", to="a b")], "is not a model id"),
    ],
)
def test_what_is_not_honoured_is_said(aliases, overrides, words):
    [problem] = presets(aliases, overrides).problems()
    assert words in problem


@pytest.mark.parametrize(
    "config",
    [
        {"temperature": "warm"},
        {"topP": float("nan")},
        {"stopSequences": ["\ud800"]},
        {"thinkingConfig": {"thinkingBudget": 1, "thinkingLevel": "LOW"}},
    ],
)
def test_a_wrong_value_costs_only_its_alias(config):
    checked = layer(customAliases={"bad": alias(**config), "good": alias("pro")})
    assert f"bad.modelConfig.generateContentConfig.{next(iter(config))}" in checked.faults["modelConfigs.customAliases"]
    assert list(checked.values["modelConfigs.customAliases"]) == ["good"]


@pytest.mark.parametrize(
    ("given", "level", "model", "sent", "unsent"),
    [
        ({}, "auto", PRO, None, []),
        ({"thinkingBudget": 9}, "low", PRO, {"includeThoughts": True, "thinkingLevel": "low"}, []),
        ({"thinkingBudget": 9}, "low", OLD, {"includeThoughts": True, "thinkingBudget": 9}, []),
        ({"thinkingBudget": 0}, "auto", OLD, {"includeThoughts": False, "thinkingBudget": 0}, []),
        ({"thinkingLevel": "high"}, "auto", OLD, None, ["thinkingLevel"]),
    ],
)
def test_thinking_fits_the_model(given, level, model, sent, unsent):
    config, left_out = fitted({"thinkingConfig": given}, level, model, None)
    assert (config.get("thinkingConfig"), left_out) == (sent, unsent)


async def test_an_alias_shapes_requests_and_follows_the_settings(project, launch, model):
    def set_up(temperature):
        ours = alias("pro", temperature=temperature, maxOutputTokens=500, safetySettings=SAFETY, **budget(512))
        ours["modelConfig"]["generateContentConfig"]["httpOptions"] = {"headers": {"x-extra": "1"}}
        section = {"customAliases": {"exact": ours}, "overrides": [override(scope="helper", to=OLD, temperature=0.1)]}
        project.write("~/.gemini/settings.json", json.dumps({"modelConfigs": section}))

    set_up(0)
    front = "name: helper\ndescription: Helps.\nmodel: exact\ntemperature: 0.9"
    project.write("~/.gemini/agents/helper.md", f"---\n{front}\n---\nHelp.")
    project.env["GEMINI_MODEL"] = "exact"
    editor = await launch(mode="yolo")
    assert editor.session["models"]["availableModels"][-1]["description"] == f"Your alias for {PRO}"
    model.will(call("invoke_agent", agent_name="helper", prompt="Go."), call("complete_task", result="Done."), say("."))
    await editor.prompt("One.")

    main, helper, _ = model.turns
    thinking = {"includeThoughts": True, "thinkingBudget": 512}
    assert (main.model, main.body["safetySettings"]) == (PRO, SAFETY)
    assert main.body["generationConfig"] == {"temperature": 0, "maxOutputTokens": 500, "thinkingConfig": thinking}
    assert "x-extra" not in main.headers
    assert (helper.model, helper.body["generationConfig"]["temperature"]) == (OLD, 0.1)

    set_up(0.5)
    await editor.request("session/set_config_option", sessionId=editor.session_id, configId="thinking", value="low")
    model.will(fail(429, "RESOURCE_EXHAUSTED", "Spent.", quota_failure("RequestsPerDay")))
    await editor.prompt("Two.")

    config = model.turns[-1].body["generationConfig"]
    assert (model.turns[-1].model, config["temperature"]) == (FLASH, 0.5)
    assert config["thinkingConfig"] == {"includeThoughts": True, "thinkingLevel": "low"}
    assert editor.said.count("does not send `httpOptions`") == 1

    await editor.prompt("/settings customAliases")
    assert '"maxOutputTokens": 500' in editor.said


async def test_an_alias_for_an_own_model_never_reaches_gemini(project, model, env):
    box = ChatServer()
    providers = {"providers": {"box": {"baseUrl": box.url, "models": {"tiny": {"reasoningEffort": True}}}}}

    def set_up(**section):
        project.write("~/.gemini/settings.json", json.dumps({"acpServer": providers, "modelConfigs": section}))

    set_up(customAliases={"local": alias("box/tiny", "chat-base-3", seed=7)})
    try:
        async with chatting(project.root, "-m", "local") as (user, prompt):
            box.will(says(" ".join(map(str, range(300)))), says("A summary."), says("Still here."))
            await prompt()
            await prompt("/compress")
            assert {"seed": 7, "top_p": 0.95, "reasoning_effort": "high"}.items() <= box.bodies[0].items()
            assert "seed" not in box.bodies[1]
            assert any("does not take `topK`" in notice for notice in user.notices)

            user.present = False
            for aliases in ({"local": alias("box/tiny", "gone")}, {}):
                set_up(customAliases=aliases)
                with pytest.raises(ModelError, match="Nothing was sent"):
                    await prompt()

            set_up(overrides=[override("box/tiny", to="pro")])
            await prompt("/model box/tiny")
            await prompt()
            assert any("cannot move requests" in notice for notice in user.notices)

            set_up(customAliases={"local": alias("box/tiny")}, overrides=[override(scope="core", to="pro")])
            box.will(says("And still."))
            await prompt("/model local")
            await prompt()
    finally:
        box.close()
    assert (len(box.bodies), model.requests) == (4, [])


@pytest.mark.parametrize(("trusted", "answering"), [("true", OLD), ("false", PRO)])
async def test_only_a_trusted_project_can_redirect_requests(project, model, launch, trusted, answering):
    project.write(".gemini/settings.json", json.dumps({"modelConfigs": {"overrides": [override(PRO, to=OLD)]}}))
    project.env |= {"GEMINI_MODEL": PRO, "GEMINI_CLI_TRUST_WORKSPACE": trusted}
    editor = await launch()
    model.will(say("Hello."))

    await editor.prompt("One.")

    assert model.turns[-1].model == answering
