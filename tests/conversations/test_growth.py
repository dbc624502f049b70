"""A conversation's log and memory grow with the work, not with the size of what it touches."""

import base64
import random
import tracemalloc
from pathlib import Path

import pytest

from acp_server.conversations.compaction import Summarised
from acp_server.conversations.entries import CallFinished, Prompted, Replied, Rewound
from acp_server.conversations.journal import Journal
from acp_server.conversations.store import Store
from tests.support.editor import HOLDING
from tests.support.gemini import call, read, replace, say

PNG = b"\x89PNG\r\n\x1a\n"


def picture(seed, size):
    return {"mimeType": "image/png", "data": base64.b64encode(PNG + random.Random(seed).randbytes(size)).decode()}


@pytest.mark.slow
async def test_small_edits_of_a_minified_file_are_logged_small_and_can_be_rewound(launch, project, model):
    minified = "".join(f"function f{n}(a){{return a+{n}}};" for n in range(10_000))
    path = project.write("m.js", minified)
    editor = await launch(HOLDING, mode="yolo")
    edits = [replace("m.js", f"function f{n}(", f"function g{n}(") for n in range(1000, 10_000, 1000)]
    everywhere = call("replace", file_path="m.js", old_string="777}", new_string="778}", allow_multiple=True)
    model.will(*edits, everywhere, say("Done."))

    await editor.prompt("Rename them.")
    [log] = project.home.rglob("conversations/*.jsonl")
    assert [card["status"] for card in editor.cards] == ["completed"] * 10
    assert log.stat().st_size < 1.5 * len(minified)

    await editor.close()
    editor = await editor.reloaded(launch)
    [diff] = [block for block in editor.cards[0]["content"] if block["type"] == "diff"]
    assert "function f1000(" in diff["oldText"]
    assert diff["newText"] == diff["oldText"].replace("f1000(", "g1000(")
    await editor.prompt("/undo")
    assert editor.text("m.js") == path.read_text() == minified


@pytest.mark.slow
async def test_an_image_that_has_left_the_requests_is_still_saved_and_replayed(launch, project, model):
    first = picture(0, 3_000_000)
    for number in range(1, 5):
        project.path(f"p{number}.png").write_bytes(base64.b64decode(picture(number, 3_000_000)["data"]))
    editor = await launch(HOLDING)
    model.will(say("A cat."), *(read(f"p{number}.png") for number in range(1, 5)), say("Dogs."))

    await editor.prompt("What is this?", {"type": "image", **first})
    await editor.prompt("And these?")
    assert first["data"].encode() not in model.turns[-1].data
    await editor.prompt("/chat save pets")
    await editor.request("session/load", sessionId=editor.session_id, cwd=str(project.root), mcpServers=[])

    [saved] = [path for path in project.home.rglob("*.jsonl") if path.parent.name != "conversations"]
    assert first["data"] in saved.read_text()
    assert {"type": "image", **first} in [update["content"] for update in editor.updates("user_message_chunk")]


def test_images_leave_memory_with_the_history_and_a_rewind_brings_them_back(env):
    journal = Journal.new(Store(), Path("/project"))
    journal.follow(pytest.fail)
    conversation = journal.conversation
    tracemalloc.start()
    try:
        for number in range(4):
            conversation.append(Prompted(["Look."], [{"text": "Look."}, {"inlineData": picture(number, 300_000)}]))
            conversation.append(Replied([{"functionCall": {"name": "read_file", "args": {}}}], "model"))
            conversation.append(CallFinished(0, "Attached.", media=[picture(number + 10, 300_000)]))
        conversation.append(Replied([{"text": "Seen."}], "model"))
        place, held = len(conversation.entries), tracemalloc.get_traced_memory()[0]
        conversation.append(Summarised(conversation.history.replies, "Pictures."))
        assert held - tracemalloc.get_traced_memory()[0] > 7.5 * len(picture(0, 300_000)["data"])
    finally:
        tracemalloc.stop()

    conversation.append(Rewound(place))
    journal.close()

    sent = [blob for message in conversation.history.messages for blob in message.media()]
    assert sent == [picture(number + more, 300_000) for number in range(4) for more in (0, 10)]
