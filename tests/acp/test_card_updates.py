from dataclasses import replace
from pathlib import Path

from acp_server.acp.render import MAX_WHOLE_DIFF_CHARACTERS, Renderer, tool_call
from acp_server.agent.events import CallEnded, CallRunning, CallStarted
from acp_server.conversations.display import Card, Diff, Kind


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


def test_the_card_of_a_huge_file_has_only_the_changes_and_its_dialog_has_it_all():
    rest = "same\n" * (MAX_WHOLE_DIFF_CHARACTERS // 5)
    proposed = Card("1", "replace", Kind.EDIT, "Edit a", blocks=[Diff(Path("/a"), f"old\n{rest}", f"new\n{rest}")])
    merged = replace(proposed, blocks=[Diff(Path("/a"), f"old\n{rest}typed\n", f"new\n{rest}typed\n")])
    renderer = Renderer()

    for event in [CallStarted(proposed, {}, False), CallEnded(merged, False, "")]:
        (update,) = renderer.render(event)
        assert update["content"][0]["newText"].startswith("new\nsame\n")
        assert len(str(update)) < 1000
    assert tool_call(proposed)["content"][0]["newText"] == f"new\n{rest}"
