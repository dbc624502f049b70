"""Background jobs last until they end, are stopped, or their session closes."""

import anyio
import pytest

from acp_server.agent.tool import ToolError
from acp_server.features.shell.job_tools import answer_about_jobs
from tests.features.shell.conftest import both_ways_at_once
from tests.support.inprocess import bare_context
from tests.support.waiting import until


@both_ways_at_once
async def test_a_job_can_be_listed_read_and_stopped(session, family):
    started = await session.run(f"seq 5; {family.start} # ```", is_background=True)
    await family.started()
    (pid,) = session.shell.jobs

    assert f"pid {pid}" in started.text
    assert not started.failed
    assert "Running." in (await session.call("list_background_processes")).text
    assert (await answer_about_jobs(session.shell, "")).startswith(f"````\npid {pid}: seq 5;")
    read = await session.call("read_background_output", pid=pid, lines=2, delay_ms=20)
    assert read.text == "Output:\n[3 earlier lines left out.]\n4\n5\nRunning."
    assert family.alive(), "A job's children outlast its shell"

    stopped = await session.call("stop_background_process", pid=pid)

    assert stopped.text.endswith("Stopped on request.")
    assert not family.alive()


async def test_a_read_waits_for_a_job_to_end_and_gives_its_exit_code(open_session):
    session = await open_session(terminal=False)
    await session.run("until [ -e go ]; do sleep 0.01; done; echo done; exit 7", is_background=True)
    (pid,) = session.shell.jobs

    session.project.write("go", "")

    read = await session.call("read_background_output", pid=pid, delay_ms=30_000)
    assert read.text == "Output:\ndone\nExit code: 7"


async def test_only_the_sessions_own_jobs_can_be_stopped(open_session):
    session = await open_session(terminal=False)
    other = await open_session(terminal=False)
    await other.run("sleep 60", is_background=True)
    (pid,) = other.shell.jobs

    with pytest.raises(ToolError, match=f"No background job has pid {pid}"):
        await session.call("stop_background_process", pid=pid)

    assert "Running." in await answer_about_jobs(other.shell, "")


@both_ways_at_once
async def test_closing_the_session_ends_its_jobs(session, family):
    await session.run(f"{family.start}; sleep 60", is_background=True)
    await family.started()

    session.close()

    await family.gone()


async def test_a_job_that_is_cancelled_as_it_starts_does_not_run_on(open_session):
    session = await open_session(terminal=True)
    job = session.invoke("run_shell_command", command="sleep 60", is_background=True)
    await job.prepare(bare_context())

    with anyio.CancelScope() as turn:
        await job.run(bare_context(lambda terminal: turn.cancel()))

    await until(lambda: all(job.process.ending for job in session.shell.jobs.values()))
    assert "Cancelled" in await answer_about_jobs(session.shell, "")
