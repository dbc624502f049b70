"""Commands through the real server."""

import os
import re
import signal
import sys
from pathlib import Path

import pytest

from tests.support.editor import ZED
from tests.support.gemini import say, shell
from tests.support.requirements import requires


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


@pytest.mark.slow
async def test_commands_survive_a_flood_and_a_cancel_but_not_the_server(launch, model, project, family):
    requires("bwrap")
    editor = await launch(ZED, mode="yolo")
    editor.open("a.txt", "saved\n")
    editor.type("a.txt", "typed\n")
    await show_flood_and_cancel(editor, model, family, shown_as="terminal")
    model.will(shell("sleep 61", is_background=True), say("Started."))
    await editor.prompt("Serve in a terminal")
    terminal = list(editor.terminals.values())[-1]

    editor.fail("terminal/create")
    await show_flood_and_cancel(editor, model, family, shown_as="content")

    family.forget()
    model.will(shell(f"{family.start}; sleep 60", is_background=True), say("Started."))
    await editor.prompt("Serve")
    await family.started()
    await editor.prompt("/shells")
    assert "Running." in editor.said
    assert family.alive()
    await editor.prompt("/about")
    assert "bubblewrap, with the network on" in editor.said

    os.killpg(editor.process.pid, signal.SIGKILL)
    await family.gone()
    await terminal.wait()


async def show_flood_and_cancel(editor, model, family, shown_as):
    model.will(shell("cat a.txt"), say("Done."))
    await editor.prompt("Show it")
    assert "Output:\ntyped\n" in model.result
    assert editor.cards[-1]["content"][0]["type"] == shown_as

    if sys.platform == "linux":
        before = peak_megabytes(editor.process.pid)
        model.will(shell("yes filler | head -c 100000000; echo $((6 * 7))"), say("Done."))
        await editor.prompt("Flood")
        assert "42\nExit code: 0" in model.result
        assert peak_megabytes(editor.process.pid) - before < 50

    family.forget()
    model.will(shell(f"{family.start}; sleep 60"))
    turn = editor.start_prompt("Wait")
    await family.started()
    editor.cancel()
    assert await turn == "cancelled"
    await family.gone()
