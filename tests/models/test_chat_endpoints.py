"""Chat endpoints as they really are, through the real client library and whole turns."""

import contextlib
import json

import pytest

from tests.support.a2a import chatting
from tests.support.chat_server import ChatServer, OllamaServer, calls, delta, says

NAMES = ("plain", "deepseek-chat", "gemini-3", "o3", "anthropic/claude-sonnet-4.5", "Qwen3-4B-Thinking-2507")
READ = calls("read_file", {"file_path": "a.txt"})
WRITTEN = '<tool_call>{"name": "read_file", "arguments": {"file_path": "a.txt"}}</tool_call>'


@pytest.fixture
def box(project, env):
    server = ChatServer()
    models = {name: {"options": {"max_tokens": 99}} for name in NAMES}
    settings = {"acpServer": {"providers": {"box": {"baseUrl": server.url, "models": models}}}}
    project.write("~/.gemini/settings.json", json.dumps(settings))
    project.write("a.txt", "otter\n")
    yield server
    server.close()
    assert not server.refusals


def replies_in(body):
    return [message for message in body["messages"] if message["role"] == "assistant"]


async def test_reasoning_and_signatures_go_back_to_their_maker_alone(box, project):
    signed = {"id": "tool_1", "extra_content": {"google": {"thought_signature": "c2ln"}}}
    block = {"type": "reasoning.text", "index": 0}
    sealed = {"type": "reasoning.encrypted", "index": 0, "data": "AAAA"}
    details = [block | {"text": "Lo", "signature": ""}, block | {"text": "ok."}, block | {"signature": "c2ln"}, sealed]
    box.will(
        [delta(reasoning_content="Look "), delta(reasoning_content="first."), *READ],
        [*(delta(reasoning=each.get("text"), reasoning_details=[each]) for each in details), *READ],
        [delta(tool_calls=[signed | {"function": {"name": "glob", "arguments": '{"pattern": "*"}'}}]), delta("stop")],
        *[says("Done.")] * 4,
    )

    async with chatting(project.root, "-m", "box/plain") as (_, prompt):
        await prompt("Read.")
        for other in ("deepseek-chat", "gemini-3", "o3"):
            await prompt(f"/model box/{other}")
            await prompt("Again.")

    first, second, third = replies_in(box.bodies[3])
    assert first["reasoning_content"] == "Look first."
    assert second["reasoning_details"] == [block | {"text": "Look.", "signature": "c2ln"}, sealed]
    assert signed.items() <= third["tool_calls"][0].items()
    assert not [secret for secret in ("Look first", "c2ln", "AAAA") if secret in str(box.bodies[4:])]
    assert box.bodies[-1]["max_completion_tokens"] == 99


async def test_claude_gets_cache_marks_until_a_server_refuses_them(box, project):
    box.will(READ, says("Done."), (400, {"message": "Unknown parameter: cache_control"}), *[says("Done.")] * 2)

    async with chatting(project.root, "-m", "box/anthropic/claude-sonnet-4.5") as (_, prompt):
        for text in ("Read.", "Again.", "/model box/plain", "Again."):
            await prompt(text)

    marked = [[each["role"] for each in body["messages"] if "cache_control" in str(each)] for body in box.bodies]
    assert marked == [["system", "user"], ["system", "tool"], ["system", "user"], [], []]


@pytest.mark.parametrize("pieces", [("Let me ", "see.", "</think>", "Four."), ("Fo", "ur.")])
async def test_a_model_known_to_open_its_thinking_never_shows_it_as_the_answer(box, project, pieces):
    box.will(says(*pieces))
    async with chatting(project.root, "-m", "box/Qwen3-4B-Thinking-2507") as (user, prompt):
        await prompt("Two and two?")
    assert user.said == "Four."


async def test_a_refusal_of_the_requests_form_is_learnt_from(box, project):
    refusals = [
        "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
        "Thinking is enabled but reasoning_content is missing in assistant tool call message.",
        "property 'reasoning_content' is unsupported",
    ]
    box.will(READ, *((400, {"message": each}) for each in refusals), READ, says("Done."))

    async with chatting(project.root, "-m", "box/plain") as (user, prompt):
        await prompt("Read.")

    assert ["reasoning_content" in replies_in(body)[0] for body in box.bodies[1:]] == [False, False, True, False, False]
    assert ("max_tokens" in box.bodies[-1], user.said) == (False, "Done.")


async def test_a_rejected_signature_is_dropped_once(box, project):
    cause = json.dumps({"error": {"message": "Invalid `signature` in `thinking` block"}})
    signed = delta(reasoning_details=[{"type": "reasoning.text", "signature": "c2ln"}])
    box.will([signed, *READ], (400, {"message": "Provider returned error", "metadata": {"raw": cause}}), says("Done."))

    async with chatting(project.root, "-m", "box/plain") as (_, prompt):
        await prompt("Read.")

    assert ["c2ln" in str(body) for body in box.bodies] == [False, True, False]


async def test_a_call_among_words_is_asked_for_again_once(box, project):
    box.will(says(f"I will read it.\n{WRITTEN}"), says(WRITTEN), *[says(f"Again: {WRITTEN}")] * 2)

    async with chatting(project.root, "-m", "box/plain") as (user, prompt):
        await prompt("Read.")

    assert ["otter" in str(body) for body in box.bodies] == [False, False, True, True]
    assert "was not run" in box.bodies[1]["messages"][-1]["content"]
    assert "as text again" in user.notices[-1]


async def test_a_call_that_the_server_rejects_is_explained_to_the_model(box, project):
    error = {"code": "tool_use_failed", "failed_generation": '{"name": "read_file", "arguments": {}}', "message": "No."}
    box.will((400, error), [delta(reasoning="Hm."), {"error": error}], says("Done."))

    async with chatting(project.root, "-m", "box/plain") as (_, prompt):
        await prompt("Read.")

    results = [message["content"] for message in box.bodies[-1]["messages"] if message["role"] == "tool"]
    assert ["file_path" in result for result in results] == [True, True]


async def test_a_prompt_that_the_server_cut_is_told_of_once(box, project):
    def counting(tokens):
        return [*says("Done.")[:-1], {"usage": {"prompt_tokens": tokens}}]

    box.will(counting(11_000), counting(4096), counting(4096))

    async with chatting(project.root, "-m", "box/plain") as (user, prompt):
        warnings = []
        for words in ("many words " * 3000, "More.", "More."):
            await prompt(words)
            warnings.append(sum("read 4,096 tokens" in notice or "has cut" in notice for notice in user.notices))

    assert warnings == [0, 1, 1]


async def test_ollamas_window_decides_the_size_of_the_first_request_and_is_followed(project, env):
    with contextlib.closing(OllamaServer(4096)) as ollama:
        env["OLLAMA_HOST"], ollama.otherwise = ollama.url, says("Done.")
        async with chatting(project.root, "-m", "ollama/tiny") as (user, prompt):
            await prompt("Hello.")
            ollama.window = 65_536
            await prompt("Again.")

    small, large = ollama.raw_bodies
    assert len(small) < 6500 < 12_000 < len(large)
    assert [b"invoke_agent" in body for body in (small, large)] == [False, True]
    assert ["4,096 tokens" in notice for notice in user.notices] == [True]
    assert (ollama.loaded, ollama.refusals) == (["tiny"], [])


async def test_a_first_request_that_overflows_a_small_window_is_made_smaller(box, project):
    box.will((400, {"message": "request (3500 tokens) exceeds the available context size (3072 tokens)"}), says("Hi."))

    async with chatting(project.root, "-m", "box/plain") as (user, prompt):
        await prompt("Hello.")

    assert len(box.raw_bodies[1]) < len(box.raw_bodies[0]) / 2
    assert user.said == "Hi."


async def test_an_error_after_the_length_limit_does_not_cost_the_prompt(box, project):
    box.will([*says("Half", finish="length"), {"error": {"code": 400, "message": "Token limit reached"}}], says("."))

    async with chatting(project.root, "-m", "box/plain") as (_, prompt):
        await prompt("Write.")
        await prompt("Go on.")

    said = [message["content"].partition("\n\n<notice>")[0] for message in box.bodies[-1]["messages"][1:]]
    assert said == ["Write.", "Half", "Go on."]
