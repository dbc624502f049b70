"""`/tasks`: the user's own view of background jobs."""

import re

import pytest

from tests.support.gemini import say, shell


@pytest.mark.slow
async def test_the_user_lists_reads_and_stops_a_job_and_the_model_hears(editor, model):
    model.will(shell("echo up-$((6 * 7)); sleep 600", is_background=True), say("Started."), say("So I see."))
    await editor.prompt("Serve.")
    await editor.prompt("/tasks")
    pid = re.search(r"pid (\d+): echo up", editor.said)[1]

    for prompt in f"/tasks stop {pid}", f"/bg {pid}", "And now?":
        await editor.prompt(prompt)

    assert "up-42" in editor.said
    assert f"Background job {pid} has ended" in model.turns[-1].text
    assert "The user stopped it." in model.turns[-1].text
