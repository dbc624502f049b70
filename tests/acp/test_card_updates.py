from dataclasses import replace
from pathlib import Path

from acp_server.acp.render import Renderer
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
