from dataclasses import replace
from pathlib import Path

import pytest

from acp_server.acp.render import (
    MAX_IMAGE_CHARACTERS,
    MAX_REPLAYED_IMAGE_CHARACTERS,
    MAX_WHOLE_DIFF_CHARACTERS,
    Renderer,
)
from acp_server.agent.events import CallEnded, CallRunning, CallStarted
from acp_server.base.display import Card, Diff, Kind
from acp_server.conversations.entries import CallFinished
from tests.support import gemini
from tests.support.gemini import read, say


def test_a_diff_is_sent_again_only_if_it_has_changed():
    proposed = Card("1", "replace", Kind.EDIT, "Edit a", blocks=[Diff(Path("/a"), "old", "new")])
    merged = replace(proposed, blocks=[Diff(Path("/a"), "old typed", "new typed")])
    renderer = Renderer()
    events = [CallStarted(proposed, {}, False), CallRunning(proposed), CallEnded(merged, False, "")]

    updates = [update for event in events for update in renderer.render(event)]

    assert [[block["newText"] for block in update.get("content", ())] for update in updates] == [
        ["new"],
        [],
        ["new typed"],
    ]
    assert "content" not in updates[1]


def test_the_card_of_a_huge_file_has_only_the_changes():
    rest = "same\n" * (MAX_WHOLE_DIFF_CHARACTERS // 5)
    proposed = Card("1", "replace", Kind.EDIT, "Edit a", blocks=[Diff(Path("/a"), f"old\n{rest}", f"new\n{rest}")])
    merged = replace(proposed, blocks=[Diff(Path("/a"), f"old\n{rest}typed\n", f"new\n{rest}typed\n")])
    renderer = Renderer()

    for event in [CallStarted(proposed, {}, False), CallEnded(merged, False, "")]:
        (update,) = renderer.render(event)
        assert update["content"][0]["newText"].startswith("new\nsame\n")
        assert len(str(update)) < 1000


def test_a_finished_card_has_the_images_that_fit():
    half = {"mimeType": "image/png", "data": "A" * (MAX_IMAGE_CHARACTERS // 2 + 4)}
    small, sound = {"mimeType": "image/gif", "data": "AAAA"}, {"mimeType": "audio/wav", "data": "AAAA"}
    ended = CallEnded(Card("1", "shots", Kind.OTHER, "Shots"), False, media=[sound, half, half, small])

    (update,) = Renderer().render(ended)

    assert [block["content"] for block in update["content"]] == [{"type": "image", **half}, {"type": "image", **small}]


def test_a_replay_has_only_the_latest_images_of_calls():
    image = {"mimeType": "image/png", "data": "A" * MAX_IMAGE_CHARACTERS}
    fitting = MAX_REPLAYED_IMAGE_CHARACTERS // MAX_IMAGE_CHARACTERS
    cards = [Card(str(number), "shot", Kind.OTHER, "Shot") for number in range(fitting + 2)]
    line = list(enumerate(CallFinished(0, "Taken.", media=[image], card=card) for card in cards))

    endings = [update for update in Renderer().history(line) if update["status"] == "completed"]

    assert [len(update["content"]) for update in endings] == [0, 0] + [1] * fitting


@pytest.mark.slow
async def test_an_image_and_the_topic_of_a_retry_are_sent_live_and_in_a_replay(project, model, editor, launch):
    project.write("a.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    model.will(gemini.fail(503, "UNAVAILABLE", "Busy."), read("a.png"), say("A picture."))
    await editor.prompt("Look.")
    await editor.kill()

    for each in (editor, await editor.reloaded(launch)):
        assert each.cards[0]["content"][-1]["content"]["mimeType"] == "image/png"
        topics = [update.get("_meta") for update in each.updates("agent_message_chunk")]
        assert topics == [{"acp-server/topic": "retry"}, None]


@pytest.mark.slow
async def test_the_dialog_of_a_huge_file_is_an_excerpt_that_never_replaces_the_file(project, model, editor):
    rest = "same\n" * (MAX_WHOLE_DIFF_CHARACTERS // 5)
    editor.open("a.txt", f"old\n{rest}")
    edit = [read("a.txt", start_line=1, end_line=2), gemini.replace("a.txt", "old", "new"), say("Ok.")]

    editor.outcome_meta = {"acp-server/newText": "altered\nsame\n"}
    model.will(*edit)
    await editor.prompt("Swap.")

    assert editor.dialogs[0]["toolCall"]["_meta"] == {"acp-server/excerpt": True}
    assert len(str(editor.dialogs[0])) < 2000
    assert "altered an excerpt" in model.result
    assert editor.text("a.txt") == f"old\n{rest}"

    editor.outcome_meta = None
    editor.on_dialog(lambda: editor.append("a.txt", "typed\n"))
    model.will(read("a.txt", start_line=1, end_line=3), *edit[1:])
    await editor.prompt("Again.")

    assert editor.text("a.txt") == f"new\n{rest}typed\n"
