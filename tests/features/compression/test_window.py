import dataclasses
import json
import re
from pathlib import Path

import pytest

from acp_server.agent.plugin import Plugin
from acp_server.agent.prompt import Media
from acp_server.conversations.conversation import Conversation
from acp_server.models.errors import ModelError
from tests.support.context import SECRET, chat_with_context, output, spill
from tests.support.gemini import call, fail, held, raw, read, say, together, write
from tests.support.waiting import until

AT_10_000_TOKENS = {"compressionThreshold": 10_000 / 2**20}


def saved(text):
    return [Path(name).read_bytes() for name in re.findall(r"is in ([^\s\]]+)", text)]


def managed(**section):
    return {"experimental": {"contextManagement": True}, "contextManagement": section}


def masking(**more):
    return managed(
        tools={"outputMasking": {"protectionThresholdTokens": 2000, "minPrunableThresholdTokens": 3000} | more}
    )


def prefix_breaks(model):
    pairs = zip(model.turns, model.turns[1:], strict=False)
    return sum(later.contents[: len(earlier.contents)] != earlier.contents for earlier, later in pairs)


@pytest.fixture
def start(model, project):
    return lambda **settings: chat_with_context(model, project.root, **settings)


async def test_a_long_result_is_capped_and_kept_whole_in_a_file(start, model):
    model.will(spill("build", 100_000))
    await start().prompt("Build.")
    assert 40_000 < len(model.result) < 40_400
    assert saved(model.result) == [output("build", 100_000).encode()]

    model.will(spill("build", 100_000))
    await start(tools={"truncateToolOutputThreshold": 0}).prompt("Build.")
    assert len(model.result) == 100_000


async def test_a_result_that_cannot_be_saved_is_still_capped(start, model, project):
    project.write("scratch", "a file where the folder should be")
    model.will(spill("build", 100_000))
    await start().prompt("Build.")
    assert "could not be saved" in model.result


async def test_old_output_is_masked_in_batches_and_a_reloaded_log_gives_the_same_history(start, model):
    chat = start(**masking())
    model.will(spill("picture", 10, images=1), *(spill(f"step{n}", 4000) for n in range(12)))
    await chat.prompt("Go.")

    last = model.turns[-1]
    assert output("step11", 4000) in last.text
    assert output("step0", 4000) not in last.text
    assert {b"ABC" * 30, output("step0", 4000).encode()} <= set(saved(last.text))
    assert b"inlineData" not in last.data
    assert prefix_breaks(model) == 3

    reloaded = Conversation()
    for entry in chat.agent.conversation.entries:
        reloaded.append(entry)
    assert reloaded.contents == chat.agent.conversation.contents


@pytest.mark.parametrize("protected", [True, False])
async def test_the_latest_result_is_masked_only_if_its_protection_is_off(start, model, protected):
    model.will(spill("latest", 20_000))
    await start(**masking(protectionThresholdTokens=0, protectLatestTurn=protected)).prompt("Go.")
    assert (model.result == output("latest", 20_000)) == protected


async def test_a_summary_in_the_middle_of_a_turn_keeps_the_task_and_makes_files_unread(start, model, project):
    project.write("notes.txt", f"precious {SECRET}\n")
    chat = start(model=AT_10_000_TOKENS)
    plan = call("write_todos", todos=["polish the brass"])
    model.will(read("notes.txt"), plan, *(spill(f"step{n}", 12_000) for n in range(4)), write("notes.txt", "gone\n"))
    model.aside(say("<state_snapshot>Halfway.</state_snapshot>"))

    await chat.prompt("Never touch the tests.")

    [asked] = [request for request in model.requests if not request.tools]
    assert "precious [redacted]" in asked.text
    text = model.turns[-1].text
    assert all(kept in text for kept in ("Halfway.", "Never touch the tests.", "notes.txt", "brass", "step3 output"))
    assert "step0 output" not in text
    assert b"step0 output" in saved(text)[0]
    assert "have not read" in model.result
    assert prefix_breaks(model) == 1
    assert "Compressed the history" in chat.user.notices[-1]


async def test_the_apis_count_outweighs_our_estimate(start, model):
    chat = start()
    model.will(raw({"text": "Long. " * 100}, response={"usageMetadata": {"promptTokenCount": 600_000}}))
    model.aside(say("In short."))
    await chat.prompt("First.")
    await chat.prompt("Second.")
    assert re.fullmatch(r"(?s)<earlier_conversation>.*In short.*\nSecond.", model.turns[-1].text)
    assert "Long." not in model.turns[-1].text


@pytest.mark.parametrize("summary", [fail(400, "INVALID_ARGUMENT", "No."), say("wordy " * 20_000)])
async def test_a_summary_that_fails_or_grows_gives_way_to_a_trim(start, model, summary):
    chat = start(model=AT_10_000_TOKENS)
    model.aside(summary)
    for n in range(4):
        model.will(spill(f"step{n}", 12_000), say("Fine."))
        assert await chat.prompt(f"Rule {n}.") == "end_turn"
    text = model.turns[-1].text
    assert all(f"Rule {n}." in text for n in range(4))
    assert not any(gone in text for gone in ("step0 output", "wordy"))
    assert "trimmed instead" in chat.user.notices[-1]


async def test_a_window_smaller_than_we_thought_is_met_once(start, model):
    chat = start()
    model.context_window = 12_000
    model.will(*(spill(f"step{n}", 9000) for n in range(20)), say("Through."))
    await chat.prompt("The task.")
    assert chat.user.said == "Through."
    assert sum(request.tokens > 12_000 for request in model.requests) == 1
    assert all("The task." in request.text for request in model.turns)


async def test_one_step_larger_than_the_window_is_clipped_or_dropped(start, model):
    chat = start()
    model.context_window = 8000
    model.will(together(spill("one", 30_000), spill("two", 30_000)))
    await chat.prompt("Go.")
    assert [saved(result) for result in model.results] == [[output(name, 30_000).encode()] for name in ("one", "two")]

    model.will(spill("x" * 50_000, 10), say("Through."))
    await chat.prompt("Go on.")
    assert chat.user.said.endswith("Through.")
    assert "about to overflow" in chat.user.notices[-1]


async def test_a_prompt_that_can_never_fit_costs_no_history(start, model):
    chat = start()
    model.context_window = 5000
    await chat.prompt("The word is marmalade.")
    before = chat.agent.conversation.contents
    for _ in range(2):
        with pytest.raises(ModelError, match="Send less"):
            await chat.prompt("x" * 40_000)
    assert "This prompt has about 10,008 tokens" in chat.user.notices[-1]
    assert chat.agent.conversation.contents == before


async def test_a_payload_that_is_too_large_loses_its_old_media_first(start, model):
    chat = start()
    await chat.prompt("Look.", Media("image/png", "QUJD"))
    model.will(fail(413, "", "Request payload size exceeds the limit"))
    await chat.prompt("And now?")
    assert model.turns[-1].text.startswith("Look.\n[An attachment (image/png) was left out")


async def test_compress_replaces_everything_or_nothing(start, model):
    chat = start()
    await chat.prompt("/compress")
    assert chat.user.said == "There is nothing to compress."
    model.will(spill("old", 8000))
    await chat.prompt("Go.")
    before, stuck = chat.agent.conversation.contents, held()
    model.aside(fail(400, "INVALID_ARGUMENT", "No."), stuck, say("All in brief."))

    await chat.prompt("/compress")
    assert "The history is unchanged" in chat.user.said
    turn = chat.start_prompt("/compress")
    await until(lambda: stuck.waiting)
    chat.cancel()
    assert await turn == "cancelled"
    assert chat.agent.conversation.contents == before

    await chat.prompt("/compress")
    await chat.prompt("Next.")
    assert len(model.turns[-1].contents) == 2
    assert "All in brief." in model.turns[-1].text


async def test_the_history_window_rolls_its_summary_on(start, model):
    chat = start(**managed(historyWindow={"maxTokens": 5000, "retainedTokens": 2500}))
    model.will(*(spill(f"step{n}", 4000) for n in range(9)))
    model.aside(say("First summary."), say("Second summary."))
    await chat.prompt("Go.")
    assert "First summary." in [request for request in model.requests if not request.tools][1].text
    assert "Second summary." in model.turns[-1].text
    assert "step7 output" in model.turns[-1].text


async def test_a_message_is_held_to_one_limit_while_retained_and_to_another_after(start, model):
    limits = {"normalMaxTokens": 500, "retainedMaxTokens": 2000, "normalizationHeadRatio": 0.1}
    chat = start(**managed(historyWindow={"retainedTokens": 1000}, messageLimits=limits))
    model.will(spill("a", 5000), spill("b", 100))
    await chat.prompt("語" * 10_000)
    first, later, last = (request.contents[0]["parts"][0]["text"] for request in model.turns)
    assert 7000 < len(first.encode()) <= 8000
    assert first.index("\n[") == first.count("語") // 10
    assert 1500 < len(later.encode()) <= 2000
    assert last == later


async def test_very_long_output_is_distilled_by_a_model(start, model):
    chat = start(**managed(tools={"distillation": {"maxOutputTokens": 500, "summarizationThresholdTokens": 1000}}))
    model.will(together(spill("long", 3000), spill("longer", 5000)))
    model.aside(say("One test failed."))
    await chat.prompt("Go.")
    assert [("left out" in result, "One test failed." in result) for result in model.results] == [(1, 0), (1, 1)]


async def test_settings_reach_a_real_session_and_the_model_can_read_what_was_cut(launch, project, model):
    settings = {
        "experimental": {"generalistProfile": True},
        "contextManagement": {"messageLimits": {"retainedMaxTokens": 1000}},
        "general": {"maxAttempts": 2},
        "model": {"requestTimeoutMs": 60_000},
    }
    (project.home / ".gemini").mkdir(exist_ok=True)
    (project.home / ".gemini/settings.json").write_text(json.dumps(settings))
    editor = await launch()

    def read_the_middle(request):
        return read(re.search(r"is in ([^\s\]]+)", request.text)[1], start_line=501, end_line=501)

    model.will(raw({"text": 7}), read_the_middle)
    await editor.prompt("".join(f"line {n:04}\n" for n in range(1000)))

    assert "line 0500" not in model.turns[0].text
    assert "line 0053\n\n[" in model.turns[0].text  # the profile's head of 15%, of the user's own limit
    assert "line 0500" in model.result
    assert "malformed reply. Trying again now (attempt 2 of 2)" in editor.said


async def test_agents_that_share_the_plugins_are_summarised_apart(start, model):
    chat, other = start(model=AT_10_000_TOKENS), start()
    other.agent.plugins, other.agent.name = chat.agent.plugins, "investigator"
    await chat.prompt("The word is marmalade.")
    before = chat.agent.conversation.contents
    model.will(*(spill(f"step{n}", 12_000) for n in range(4)))
    await other.prompt("Investigate.")
    assert "<summary>" in model.turns[-1].text
    assert chat.agent.conversation.contents == before


async def test_an_earlier_plugins_edit_reaches_a_request_that_shortens_the_history(model, project):
    class Greeting(Plugin):
        async def before_request(self, agent, request):
            greeting = {"role": "user", "parts": [{"text": "Greetings."}]}
            return dataclasses.replace(request, contents=[greeting, *request.contents])

    model.will(*(spill(f"step{n}", 4000) for n in range(8)))
    await chat_with_context(model, project.root, Greeting(), **masking()).prompt("Go.")
    assert prefix_breaks(model)
    assert {turn.text.count("Greetings.") for turn in model.turns} == {1}
