"""The model can wait for a line of a job's output, and hears once of a job's end."""

import pytest

from acp_server.features.shell.job_tools import ended_jobs
from tests.support.gemini import shell

GO = "until [ -e go ]; do sleep 0.01; done"


async def test_a_read_waits_for_new_output_that_has_the_words(open_session):
    session = await open_session(terminal=False)
    await session.run(rf"{GO}; printf 'Rea\033[1m'; sleep 0.05; echo dy on 3000; sleep 60", is_background=True)
    (pid,) = session.shell.jobs
    session.project.write("go", "")

    first = await session.call("read_background_output", pid=pid, wait_for="ready on")
    again = await session.call("read_background_output", pid=pid, wait_for="ready on", delay_ms=20)

    assert first.text == "Output:\nReady on 3000\nRunning."
    assert again.text.endswith("No new output had 'ready on' within 0.02 s.")


async def test_a_wait_ends_with_the_job_and_that_end_is_not_told_again(open_session):
    session = await open_session(terminal=False)
    await session.run(f"{GO}; exit 3", is_background=True)
    (pid,) = session.shell.jobs
    session.project.write("go", "")

    read = await session.call("read_background_output", pid=pid, wait_for="ready")

    assert "Exit code: 3\nNo new output had 'ready'." in read.text
    assert not ended_jobs(session.shell, with_output=True)


@pytest.mark.slow
async def test_an_end_is_announced_once_with_its_code_and_last_lines(launch, model, project):
    editor = await launch(mode="yolo")
    model.will(shell(f"{GO}; seq 100 130; exit 7", is_background=True))
    await editor.prompt("Build")
    project.write("go", "")
    for _ in range(200):
        await editor.prompt("And now?")
        if "has ended" in model.turns[-1].text:
            break
    await editor.prompt("Thanks")

    text = model.turns[-1].text
    assert text.count("has ended") == 1
    assert "Exit code: 7\n```\n[21 earlier lines left out.]\n121\n" in text
