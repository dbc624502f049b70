"""Replies and prompts that are legal JSON, and not what anyone meant."""

import asyncio

import pytest

from acp_server.agent.gate import MAX_CALLS_AT_ONCE
from acp_server.agent.prompt import MAX_MENTIONS, Media
from acp_server.features.planning.mode_notice import ModeNotice
from tests.support.buffers import Buffers
from tests.support.desk import Files
from tests.support.editor import HOLDING
from tests.support.gemini import blocked, raw, read, say, together
from tests.support.inprocess import Chat


@pytest.mark.parametrize(
    ("function", "told"),
    [
        ({}, "no tool named"),
        ({"name": None, "args": None}, "no tool named"),
        ({"name": 7}, "no tool named"),
        ({"name": "read_file", "args": '{"file_path": "a"}'}, "must be an object"),
        ({"name": "read_file", "args": ["a"]}, "must be an object"),
        ({"name": "read_\ud800", "args": {"\udc00": ["\ud800"]}}, "no tool named"),
    ],
)
async def test_a_malformed_call_gets_an_error_and_goes_back_in_a_form_that_the_api_takes(
    model, project, function, told
):
    chat = Chat(model, project.root)
    model.will(raw({"functionCall": function}))

    assert await chat.prompt("Go.") == "end_turn"

    assert told in model.result
    sent = model.turns[-1].contents[1]["parts"][0]["functionCall"]
    assert isinstance(sent["name"], str)
    assert sent["name"]
    assert isinstance(sent.get("args", {}), dict)
    assert chat.user.events[0].card.title


@pytest.mark.parametrize(
    ("parts", "kept"),
    [
        ([{"text": "Hi."}, {"thoughtSignature": "c2ln"}], "Hi."),
        ([{"text": "Hi."}, {"thought": False}], "Hi."),
        ([{"text": "A picture.", "inlineData": {"mimeType": "image/png", "data": "AAAA"}}], "A picture."),
        ([{"text": "Half \ud83d"}], "Half \ufffd"),
        ([{"text": "Split \ud83d"}, {"text": "\ude00"}], "Split \U0001f600"),
        ([{"text": "", "functionCall": {"name": "list_directory", "args": {"dir_path": "."}}}], "Done."),
    ],
)
async def test_an_odd_part_does_not_spoil_the_conversation(model, project, parts, kept):
    chat = Chat(model, project.root)
    model.will(raw(*parts))

    assert [await chat.prompt("Go."), await chat.prompt("Go on.")] == ["end_turn", "end_turn"]

    assert kept in model.turns[-1].text


async def test_many_reads_run_a_few_at_a_time_and_are_answered_in_order(model, project):
    count = 3 * MAX_CALLS_AT_ONCE
    files = Files(Buffers(HOLDING, project.root))
    reading, most = set(), 0

    async def slow_read(path):
        nonlocal most
        reading.add(path)
        most = max(most, len(reading))
        await asyncio.sleep(0.03)
        reading.remove(path)
        return f"in {path.name}.\n"

    files.read = slow_read
    model.will(together(*(read(project.write(f"f{number}", "saved\n")) for number in range(count))))

    await Chat(model, project.root, files=files).prompt("Read.")

    assert 1 < most <= MAX_CALLS_AT_ONCE
    assert [f"in f{number}." in result for number, result in enumerate(model.results)] == [True] * count


async def test_separate_blocks_of_text_do_not_run_together(model, project):
    await Chat(model, project.root).prompt("Fix it", "Open file: a", Media("image/png", "AAAA"), "See? ", "Good")

    assert model.turns[0].text == "Fix it\nOpen file: a\nSee? Good"


async def test_pasted_handles_do_not_crowd_out_a_mentioned_file(model, project):
    project.write("notes.txt", "the notes\n")
    handles = " ".join(f"@user{number}" for number in range(MAX_MENTIONS))

    chat = Chat(model, project.root)

    await chat.prompt(f"Thank {handles} as in @notes.txt")

    assert "the notes" in model.turns[0].text
    assert not chat.user.notices

    for number in range(MAX_MENTIONS):
        project.write(f"user{number}", "a file\n")
    await chat.prompt(f"Read {handles} and @notes.txt")
    assert chat.user.notices == [f"Only the first {MAX_MENTIONS} mentioned files are attached, which leaves out 1."]


async def test_the_model_hears_of_plan_mode_once_even_if_the_first_word_was_retracted(model, project):
    chat = Chat(model, project.root, ModeNotice(lambda: project.root), mode="plan")
    model.will(blocked("SAFETY"), read("a"), say("A plan."))

    assert await chat.prompt("Something refused.") == "refusal"
    await chat.prompt("Something else.")

    assert model.turns[-1].text.count("Plan mode is on") == 1
