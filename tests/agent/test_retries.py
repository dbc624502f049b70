import pytest

from acp_server.agent.plugin import Plugin
from acp_server.config.settings import Settings
from acp_server.models.errors import Fault, ModelError, from_api
from acp_server.models.retry_limits import RetryLimits
from tests.support.gemini import fail, fail_midstream, finish, held, raw, read, retry_info, say, think
from tests.support.inprocess import Chat

UNFINISHED = (None, "FINISH_REASON_UNSPECIFIED", "MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE")


@pytest.mark.parametrize(
    "faults",
    [
        [raw({"text": 7}), raw({"text": "x", "thought": "yes"}), raw({"inlineData": "x"})],
        [raw(response={"candidates": odd}) for odd in ("x", [7], [{"content": {"parts": ["x"]}}])],
        [finish(reason, say("x")) for reason in (*UNFINISHED, "UNEXPECTED_TOOL_CALL", ["STOP"])],
        [fail(code, "", "x") for code in (408, 429, 499, 500, 502, 503, 504, 529)],
        [fail_midstream(say("x"), 503, "UNAVAILABLE", "x")],
    ],
)
async def test_each_passing_fault_is_announced_and_leaves_no_trace_in_history(model, project, faults):
    chat = Chat(model, project.root)
    chat.retry_limits = RetryLimits(attempts=10, first_pause_seconds=0)
    model.will(*faults, raw({"text": "Whole."}, response={"usageMetadata": {"promptTokenCount": "many"}}))
    assert await chat.prompt("Go.") == "end_turn"
    assert len(chat.user.notices) == len(faults)
    await chat.prompt("More.")
    assert model.turns[-1].text == "Go.\nWhole.\nMore."


async def test_an_empty_answer_is_nudged_once_and_then_ends_the_turn(model, project):
    project.write("a.txt", "otter\n")
    chat = Chat(model, project.root)
    model.will(raw(), read("a.txt"), think("Hm."), say(""))

    assert await chat.prompt("Go.") == "end_turn"

    assert [request.text.count("Your reply was empty") for request in model.turns] == [0, 1, 1, 2]
    assert ["without an answer" in notice for notice in chat.user.notices] == [True]
    assert await chat.prompt("More.") == "end_turn"


async def test_a_silent_stream_is_given_up_after_the_set_time_and_attempts(model, project):
    chat = Chat(model, project.root)
    chat.retry_limits = RetryLimits.of(
        Settings.model_validate({"general": {"maxAttempts": 2}, "model": {"requestTimeoutMs": 20}})
    )
    model.will(held(), held(say("Half")))
    with pytest.raises(ModelError, match=r"sent nothing for 0\.02 s"):
        await chat.prompt("Go.")
    assert len(model.turns) == 2


async def test_a_history_that_ends_on_the_model_is_mended_before_the_request(model, project):
    class OnceMore(Plugin):
        async def after_answer(self, agent):
            return len(model.turns) == 1

    model.will(raw({"text": "Hi."}, {"functionResponse": {"name": "stray", "response": {}}}))
    assert await Chat(model, project.root, OnceMore()).prompt("Go.") == "end_turn"
    assert [content["role"] for content in model.turns[-1].contents] == ["user", "model", "user"]


def test_delays_and_limits_are_read_from_an_error():
    assert from_api(503, {"details": [retry_info(301)]}, "m").fault is Fault.QUOTA
    assert from_api(429, {"message": "Please retry in 12.5s."}, "m").wait == 12.5
    for message in (
        "The input token count (1200) exceeds the maximum number of tokens allowed (1000).",
        "Unable to submit request because the input token count is 1200 but model only supports up to 1,000.",
    ):
        error = from_api(400, {"message": message}, "m")
        assert (error.fault, error.tokens, error.limit) == (Fault.OVERFLOW, 1200, 1000)
