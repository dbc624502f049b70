"""Editors start and stop their terminals in different ways, and some cannot reach this machine at all."""

import asyncio

import pytest

from acp_server.agent.terminal import TerminalError
from acp_server.base.display import Terminal
from tests.support.waiting import until

COUNTED = "echo ran >> runs; echo 'a;b' $(echo c)"


@pytest.fixture
async def session(open_session):
    return await open_session(terminal=True)


async def test_the_user_sees_the_command_its_output_and_its_exit_code(session):
    session.project.env["ONLY_IN_THE_TERMINAL"] = "hello"

    await session.run('echo "$ONLY_IN_THE_TERMINAL"; exit 4')

    terminal = session.terminals.opened[0]
    assert session.shown == [[Terminal("0")]]
    assert session.terminals.requests[0]["args"][-1] == "# echo ”$ONLY_IN_THE_TERMINAL”; exit 4"
    assert (await terminal.wait())["exitCode"] == 4
    assert terminal.output()["output"] == '$ echo "$ONLY_IN_THE_TERMINAL"; exit 4\nhello\n'


@pytest.mark.parametrize("quote", ["", "'", '"'])
async def test_a_command_runs_once_however_badly_the_editor_quotes_it(session, quote):
    def start_carelessly(request):
        line = " ".join(f"{quote}{word}{quote}" for word in [request["command"], *request["args"]])
        return request | {"command": "/bin/sh", "args": ["-c", line]}

    session.terminals.rewrite = start_carelessly

    result = await session.run("""true; echo $(echo 1 >> runs) `echo 2 >> runs` '; echo 3 >> runs; '\necho "; ls; " """)

    assert result.blocks == [Terminal("0", "; echo 3 >> runs; \n; ls; ")]
    await session.terminals.opened[0].wait()
    assert session.project.path("runs").read_text() == "1\n2\n"


async def test_a_terminal_on_another_machine_is_given_up_on(session):
    session.terminals.rewrite = lambda request: request | {"args": ["/no/such/script"]}

    results = [await session.run(COUNTED) for _ in range(3)]

    assert {result.text for result in results} == {"Output:\na;b c\nExit code: 0"}
    assert session.project.path("runs").read_text() == "ran\n" * 3
    assert len(session.terminals.requests) == 2


async def test_a_terminal_that_fails_and_starts_anyway_runs_nothing(session):
    def refuse(_):
        raise TerminalError("No terminals today")

    session.terminals.rewrite = refuse
    result = await session.run(COUNTED)
    request = session.terminals.requests[0]
    late = await session.project.run(request["command"], *request["args"])

    assert not result.failed
    assert late.returncode != 0
    assert session.project.path("runs").read_text() == "ran\n"


async def test_stopping_the_terminal_ends_the_tree_and_tells_the_model(session, family):
    running = asyncio.create_task(session.run(f"{family.start}; echo up; sleep 60"))
    await until(lambda: session.terminals.opened and session.terminals.opened[0].text.endswith("\nup\n"))

    session.terminals.opened[0].kill()

    result = await running
    assert result.text == "Output:\nup\nStopped by the user."
    assert result.failed
    assert not family.alive()
