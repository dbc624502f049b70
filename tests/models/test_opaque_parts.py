"""What a model needs back is kept in its place, and no other model is sent it."""

import json

import pytest

from acp_server.conversations.entries import CallFinished, Prompted, Replied, Unsigned
from acp_server.conversations.history import History
from acp_server.models.access import find_access
from acp_server.models.gemini import Gemini
from acp_server.models.reply import Ending, Reply
from acp_server.models.wire import UNSIGNED, Request, opaque_in, opaque_part
from tests.support.gemini import say
from tests.support.project import MODEL

MAKER = "anthropic:work/claude"
THINKING = opaque_part(MAKER, {"type": "thinking", "thinking": "Look first.", "signature": "c2ln", "extra": None})
CALL = {"functionCall": {"name": "read_file", "args": {}}}
SIGNED_CALL = CALL | {"thoughtSignature": UNSIGNED}


def history_with(parts, *later):
    history = History()
    for entry in (Prompted("Go", [{"text": "Go"}]), Replied(parts, "work/claude"), CallFinished(0, "Done"), *later):
        history.add(entry)
    return history.contents


def streamed(*parts):
    reply = Reply()
    for part in parts:
        reply.add({"candidates": [{"content": {"parts": [part]}, "finishReason": "STOP"}]})
    return reply


def test_an_opaque_part_keeps_its_place_and_only_its_maker_can_open_it():
    reply = streamed({"text": "Look first.", "thought": True}, THINKING, {"text": "One"}, THINKING, CALL)

    assert history_with(reply.parts)[1]["parts"] == [THINKING, {"text": "One"}, THINKING, SIGNED_CALL]
    assert opaque_in(THINKING, MAKER)["signature"] == "c2ln"
    assert opaque_in(THINKING, "anthropic:home/claude") is None


def test_an_opaque_part_alone_is_no_answer():
    assert streamed(THINKING).ending is Ending.EMPTY
    assert [content["role"] for content in history_with([THINKING])] == ["user"]


def test_opaque_parts_go_with_refused_signatures():
    assert history_with([THINKING, CALL], Unsigned())[1]["parts"] == [SIGNED_CALL]


@pytest.mark.parametrize("damaged", [None, "text", {"maker": MAKER}, {"maker": 1, "data": {}}])
def test_a_damaged_opaque_part_is_left_out(damaged):
    assert history_with([{"opaque": damaged}, CALL])[1]["parts"] == [SIGNED_CALL]


async def test_gemini_is_sent_no_opaque_part(env, model):
    model.aside(say("Fine."))

    assert [chunk async for chunk in Gemini(find_access(env)).stream(Request(MODEL, history_with([THINKING, CALL])))]

    assert model.requests[0].contents[1]["parts"] == [SIGNED_CALL]
    assert "c2ln" not in json.dumps(model.requests[0].body)
