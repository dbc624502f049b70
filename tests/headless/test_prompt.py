import asyncio
import json
import os
import signal
import subprocess

import psutil
import pytest

from tests.support.gemini import held, read, say, shell
from tests.support.project import kill_group, without_access
from tests.support.waiting import PATIENCE, until


async def test_a_prompt_is_answered_recorded_and_replayed(run_cli, headless, project, model, env):
    project.write("a.txt", "alpha\n")
    model.will(read("a.txt"), shell("touch unasked"), say("It says ", "alpha."))

    live = await run_cli("-p", "What does it say?", "-m", "pro", "--record-responses", "turn.responses")

    assert (live.returncode, live.stdout) == (0, "It says alpha.\n")
    assert model.turns[0].model == "gemini-3.1-pro-preview"
    assert not project.path("unasked").exists()
    assert "Nobody can be asked" in model.turns[0].system

    without_access(env)
    replayed = await headless("-p", "Again.", "--fake-responses", str(project.path("turn.responses")))
    assert (replayed.code, replayed.out) == (0, live.stdout)


@pytest.fixture
async def start(project):
    processes = []

    async def start(*words):
        processes.append(await project.start(*project.command, *words))
        processes[-1].stdin.close()
        return processes[-1]

    yield start
    for process in processes:
        kill_group(process)
        await process.wait()


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
async def test_a_signal_ends_the_turn_and_its_command(start, model, number, code):
    model.will(shell("sleep 600"))
    process = await start("-y", "--no-sandbox", "-o", "stream-json", "Wait.")
    children = psutil.Process(process.pid).children
    [sleeper] = await until(lambda: [child for child in children(recursive=True) if is_sleeping(child)])

    process.send_signal(number)

    out, err = await asyncio.wait_for(process.communicate(), PATIENCE)
    *_, cut_off, result = map(json.loads, out.splitlines())
    assert (process.returncode, cut_off["status"], result["error"]["type"]) == (code, "error", "FatalCancellationError")
    assert b"Traceback" not in err
    await until(lambda: not is_sleeping(sleeper))


def is_sleeping(process):
    try:
        return process.cmdline() == ["sleep", "600"]
    except psutil.Error:
        return False


async def test_a_reader_that_goes_away_ends_the_run_quietly(project, model):
    model.will(held(say("More than anybody reads.")))
    reading, writing = os.pipe()
    os.close(reading)

    process = await project.start(*project.command, "Talk.", stdin=subprocess.DEVNULL, stdout=writing)
    os.close(writing)
    try:
        _, err = await asyncio.wait_for(process.communicate(), PATIENCE)
    finally:
        kill_group(process)

    assert (process.returncode, err) == (0, b"")
