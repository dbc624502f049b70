import json

import pytest

from acp_server.config.files import ConfigError
from acp_server.models.errors import ModelError
from acp_server.models.recorded import Playback, Recorder
from acp_server.models.wire import Request

CHUNKS = [{"candidates": [{"content": {"parts": [{"text": text}]}}]} for text in ("Caf", "é\u2028\n")]
STREAMED = json.dumps({"method": "generateContentStream", "response": CHUNKS}, ensure_ascii=False)
ROUTING = json.dumps({"method": "generateContent", "response": CHUNKS[0]})


async def play(model):
    return [chunk async for chunk in model.stream(Request("flash", []))]


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
async def test_streamed_replies_play_in_order_until_they_run_out(tmp_path, encoding, newline):
    file = tmp_path / "turn.responses"
    file.write_text(f"{ROUTING}\n\n{STREAMED}", encoding=encoding, newline=newline)
    playback = Playback(file)

    assert await play(playback) == CHUNKS
    with pytest.raises(ModelError, match="no more replies"):
        await play(playback)


async def test_a_recording_plays_back_as_it_came(tmp_path):
    source, copy = tmp_path / "source", tmp_path / "copy"
    source.write_text(f"{STREAMED}\n{STREAMED}\n", encoding="utf-8")
    recorder = Recorder(Playback(source), copy)

    heard = [await play(recorder), await play(recorder)]

    playback = Playback(copy)
    assert heard == [await play(playback), await play(playback)] == [CHUNKS, CHUNKS]


@pytest.mark.parametrize("line", ["{", "[]", '{"method": "generateContentStream", "response": ["text"]}'])
def test_a_bad_line_is_named(tmp_path, line):
    file = tmp_path / "turn.responses"
    file.write_text(f"{ROUTING}\n{line}\n")

    with pytest.raises(ConfigError, match=r"turn\.responses, line 2"):
        Playback(file)


def test_a_path_that_cannot_be_used_is_refused_before_the_turn(tmp_path):
    with pytest.raises(ConfigError, match="no such file"):
        Playback(tmp_path / "missing")
    for path in (tmp_path, tmp_path / "missing/turn.responses"):
        with pytest.raises(ConfigError, match="cannot be written"):
            Recorder(None, path)
