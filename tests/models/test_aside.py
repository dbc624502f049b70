import json

import pytest
from pydantic import BaseModel

from acp_server.base.redaction import Redactor
from acp_server.config.sections.security import Auth
from acp_server.models.errors import ModelError
from acp_server.models.providers import GeminiConnection, Providers
from acp_server.models.recorded import Playback, Recorder
from acp_server.models.side_requests import ask_aside, ask_aside_for
from acp_server.models.wire import Request
from tests.support.gemini import dropped, fail, finish, raw, retry_info, say, think, together

QUESTION = Request("gemini-test", [{"role": "user", "parts": [{"text": "How many?"}]}])


class Count(BaseModel):
    count: int


@pytest.fixture
def line(env):
    return GeminiConnection(Providers(Redactor()), env, Auth)


async def test_passing_faults_are_retried_and_others_are_not(line, model):
    model.aside(fail(503, "UNAVAILABLE", "Busy."), dropped(say("Tw")), together(think("Hm."), say("Tw", "o.")))
    assert (await ask_aside(line, QUESTION)).text == "Two."

    for reply, cause in [
        (fail(429, "RESOURCE_EXHAUSTED", "Slow down.", retry_info(60)), "rate-limited"),
        (finish("MAX_TOKENS", say("Tw")), "MAX_TOKENS"),
    ]:
        model.aside(reply)
        with pytest.raises(ModelError, match=cause):
            await ask_aside(line, QUESTION)


async def test_an_answer_in_json_is_asked_for_by_schema_and_validated(line, model):
    model.aside(say('{"count": 2}'), say('```json\n{"count": 3}\n```'), say('{"count": "many"}'))

    assert [(await ask_aside_for(Count, line, QUESTION)).count for _ in range(2)] == [2, 3]
    with pytest.raises(ModelError, match=r"form asked \(count: "):
        await ask_aside_for(Count, line, QUESTION)
    assert model.requests[-1].body["generationConfig"]["responseJsonSchema"]["required"] == ["count"]


async def test_a_grounded_reply_is_recorded_and_played_apart_from_the_turns(line, model, tmp_path):
    file, grounding = tmp_path / "turn.responses", {"webSearchQueries": ["how many"]}
    file.write_text(json.dumps({"method": "generateContentStream", "response": [{"of": "a turn"}]}) + "\n")
    model.aside(raw({"text": "Tw"}, {"text": "o."}, candidate={"groundingMetadata": grounding}))
    search = Request(QUESTION.model, QUESTION.contents, config={"temperature": 0}, builtin_tools=[{"googleSearch": {}}])

    reply = await ask_aside(Recorder(line, file), search)

    assert (reply.text, reply.grounding) == ("Two.", grounding)
    assert model.requests[-1].body["tools"] == [{"googleSearch": {}}]
    assert model.requests[-1].body["generationConfig"] == {"temperature": 0}
    playback = Playback(file)
    assert await ask_aside(playback, search) == reply
    with pytest.raises(ModelError, match="no more replies to side requests"):
        await ask_aside(playback, search)
    assert [chunk async for chunk in playback.stream(QUESTION)] == [{"of": "a turn"}]
