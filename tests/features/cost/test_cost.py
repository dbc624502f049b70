"""Cost in the editor, in commands and in a headless run, and the limit on it."""

import contextlib
import dataclasses
import json
from datetime import UTC, datetime

import pytest
from genai_prices import Usage, calc_price

from acp_server.config.sections.acp_server import Provider
from acp_server.features.cost.lookup import listing
from acp_server.features.cost.rates import Rates, cost_of
from acp_server.features.cost.sellers import own_query
from acp_server.models.available import OwnModel
from tests.conversations.test_stored_in_an_editor import reopen
from tests.support.anthropic import AnthropicServer, text
from tests.support.chat_server import ChatServer, says
from tests.support.gemini import call, read, say
from tests.support.project import MODEL

PRICE = {"input": 10, "output": 100, "cached": 1}
USAGE = {
    "promptTokenCount": 10_000,
    "cachedContentTokenCount": 8_000,
    "candidatesTokenCount": 600,
    "thoughtsTokenCount": 120,
}


def dime(reply):
    """At `PRICE` this costs $0.10."""
    return dataclasses.replace(reply, response={"usageMetadata": USAGE})


def set_cost(project, file="~/.gemini/settings.json", **cost):
    project.write(file, json.dumps({"acpServer": {"cost": cost}}))


def last_usage(editor):
    return editor.updates("usage_update")[-1]


async def answer(editor, command):
    before = len(editor.said)
    await editor.prompt(command)
    return editor.said[before:]


@pytest.mark.slow
async def test_cost_counts_subagents_and_side_requests_and_outlasts_a_reload(launch, project, model):
    set_cost(project, prices={MODEL: PRICE})
    project.write(
        ".gemini/settings.json", json.dumps({"acpServer": {"cost": {"prices": {MODEL: {"input": 0, "output": 0}}}}})
    )
    editor = await launch()
    delegate = call("invoke_agent", agent_name="generalist", prompt="Look.")
    model.will(dime(delegate), dime(call("complete_task", result="Seen. " * 99)), dime(say("Done.")))
    await editor.prompt("Look.")
    assert last_usage(editor)["cost"] == {"amount": 0.3, "currency": "USD"}
    assert last_usage(editor)["_meta"] == {"acp-server/cachedShare": 0.8}
    context = await answer(editor, "/context")
    assert all(part in context for part in ("System prompt", "Built-in tools", "Tool results", "Free"))

    model.aside(dime(say("Looked.")))
    assert "Compressed" in await answer(editor, "/compact")
    assert "| 32,000 (80%) | 2,400 | 480 | $0.40 |" in await answer(editor, "/stats")
    assert MODEL in await answer(editor, "/status")
    await editor.prompt("/clear")
    await editor.close()

    again = await launch(session=False)
    await again.initialize()
    await reopen(again, editor.session_id)
    assert "has cost about $0.40" in await answer(again, "/cost")
    assert last_usage(again)["cost"]["amount"] == 0.4


@pytest.mark.slow
@pytest.mark.parametrize(("users", "projects", "steps"), [(0.25, 9, 3), (9, 0.15, 2), (0.25, None, 3)])
async def test_the_lower_of_the_users_and_the_projects_limits_stops_a_turn(
    launch, project, model, users, projects, steps
):
    set_cost(project, prices={MODEL: PRICE}, limit=users)
    set_cost(project, ".gemini/settings.json", limit=projects)
    editor = await launch()
    model.will(*(dime(read(f"{step}.txt")) for step in range(steps)))

    assert [await editor.prompt("Read."), await editor.prompt("Go on.")] == ["max_turn_requests"] * 2
    assert len(model.turns) == steps

    set_cost(project, prices={MODEL: PRICE}, limit=5)
    set_cost(project, ".gemini/settings.json")
    model.will(say("Done."))
    assert await editor.prompt("Go on.") == "end_turn"


@pytest.mark.slow
async def test_a_headless_run_ends_at_its_limit_and_says_what_it_spent(run_cli, project, model):
    set_cost(project, prices={MODEL: PRICE})
    model.will(dime(read("a.txt")), dime(read("b.txt")))

    run = await run_cli("-p", "Read.", "-o", "json", "--max-cost", "0.15")

    report = json.loads(run.stdout)
    assert (run.returncode, report["error"]["type"]) == (60, "FatalCostLimitedError")
    assert "limit of $0.15: this conversation has cost $0.20" in report["error"]["message"]
    assert (report["stats"]["costUsd"], report["stats"]["cachedShare"]) == (0.2, 0.8)


@pytest.mark.slow
async def test_a_local_gateway_is_priced_under_a_limit_or_as_a_listed_model(run_cli, project, model):
    async def run(*flags):
        model.will(dime(say("Hi.")))
        done = await run_cli("-p", "Hi.", "-o", "stream-json", *flags)
        return json.loads(done.stdout.splitlines()[-1])["stats"], done.stderr

    stats, _ = await run()
    assert ("cost_usd" in stats, stats["unpriced_requests"]) == (False, 1)
    assert "limit cannot hold" in (await run("--max-cost", "5", "-m", "gemini-unheard-of"))[1]
    next(project.home.rglob("prices/*.json")).unlink()

    usage = Usage(input_tokens=10_000, cache_read_tokens=8_000, output_tokens=720)
    expected = pytest.approx(float(calc_price(usage, MODEL, provider_id="google").total_price), abs=1e-6)
    assert (await run("--max-cost", "5"))[0]["cost_usd"] == expected

    set_cost(project, prices={MODEL: f"google/{MODEL}"})
    [kept] = project.home.rglob("prices/*.json")
    written = kept.stat().st_mtime_ns
    assert ((await run())[0]["cost_usd"], kept.stat().st_mtime_ns) == (expected, written)
    kept.write_text("{")
    assert (await run())[0]["cost_usd"] == expected


@pytest.mark.slow
async def test_a_built_in_provider_behind_a_proxy_has_its_list_price(launch, project):
    with contextlib.closing(AnthropicServer()) as proxy:
        project.env.update(ANTHROPIC_BASE_URL=proxy.url, ANTHROPIC_API_KEY="made-up-key")
        project.env["GEMINI_MODEL"] = "anthropic/claude-sonnet-4-5"
        proxy.will([text("Hi.")])
        editor = await launch()
        await editor.prompt("Hi.")

        assert last_usage(editor)["cost"]["amount"] > 0
        assert "estimate at list prices" in await answer(editor, "/cost")


@pytest.mark.parametrize(
    ("name", "api", "url", "sellers"),
    [
        ("work", "anthropic", "https://llm.example", ("https://llm.example", "anthropic")),
        ("work", "chat", "https://llm.example", ("https://llm.example",)),
        ("openai", "chat", "http://box:4000", ("openai",)),
        ("box", "responses", "http://box:4000", None),
        ("ollama", "chat", "http://box:4000", None),
    ],
)
def test_the_servers_owner_is_asked_for_a_price_before_the_maker(name, api, url, sellers):
    provider = Provider.model_validate({"api": api, "baseUrl": url, "models": ["m"]})
    model = OwnModel(f"{name}/m", "m", provider.models["m"], provider)
    assert own_query(model, has_limit=False) == (sellers and (sellers, "m"))


@pytest.mark.slow
async def test_a_server_that_reports_the_cost_is_believed(run_cli, project):
    server = ChatServer()
    project.write(
        "~/.gemini/settings.json",
        json.dumps({"acpServer": {"providers": {"box": {"baseUrl": server.url, "models": ["m"]}}}}),
    )
    server.will(
        [*says("Hi.")[:-1], {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 3, "cost": 0.00183}}]
    )
    run = await run_cli("-p", "Hi.", "-m", "box/m", "-o", "json")
    server.close()
    assert json.loads(run.stdout)["stats"]["costUsd"] == 0.00183


@pytest.mark.parametrize("tokens", [10_000, 200_000, 200_001])
@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("https://generativelanguage.googleapis.com", "gemini-3.1-pro-preview"),
        ("https://api.anthropic.com", "claude-sonnet-4-5"),
        ("https://api.openai.com/v1", "gpt-5.4"),
        ("https://api.deepseek.com", "deepseek-chat"),
    ],
)
def test_our_sum_is_the_librarys(url, name, tokens):
    now = datetime.now(UTC)
    tiers = [Rates(**tier) for tier in listing(url, name, now)["tiers"]]
    usage = Usage(input_tokens=tokens, cache_read_tokens=8_000, cache_write_tokens=500, output_tokens=720)
    theirs = calc_price(usage, name, provider_api_url=url, genai_request_timestamp=now).total_price
    ours = cost_of(USAGE | {"promptTokenCount": tokens, "cacheWriteTokenCount": 500}, tiers)
    assert ours == pytest.approx(float(theirs))


def test_a_listing_ends_when_its_price_does_and_a_gateway_has_none():
    noon = datetime(2025, 6, 1, 12, 7, tzinfo=UTC)
    assert listing("deepseek", "deepseek-chat", noon)["until"] == noon.replace(hour=16, minute=30).timestamp()
    assert listing("https://gateway.example", "claude-sonnet-4-5", noon)["tiers"] == []
