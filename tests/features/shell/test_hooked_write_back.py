"""A hook's stop holds when a command's change to unsaved text is applied as an edit."""

import pytest

from acp_server.features.hooks.plugin import Hooks
from tests.support.gemini import shell
from tests.support.hooks import group, hooked


@pytest.mark.parametrize(("tool", "kept"), [("write_file", "ONE\n"), ("run_shell_command", "one\n")])
async def test_an_after_tool_hook_stops_the_turn(tool, kept, desk, model, project, env):
    for name in ("a.txt", "b.txt"):
        project.write(name, "saved\n")
        desk.type(name, "one\n")
    stop = group(lambda event: {"continue": False, "stopReason": "Enough."}, matcher=tool)
    model.will(shell("echo ONE | tee a.txt b.txt"))

    async with hooked(model, project, AfterTool=[stop]) as chat:
        desk.chat.agent.plugins[1:1] = [plugin for plugin in chat.agent.plugins if isinstance(plugin, Hooks)]
        await desk.chat.prompt("Format.")

    assert len(model.requests) == 1
    assert any("Enough." in notice for notice in desk.user.notices)
    assert sorted([desk.text("a.txt"), desk.text("b.txt")]) == [kept, "one\n"]
    assert "was not kept" in str(desk.chat.agent.conversation.contents[-1])
