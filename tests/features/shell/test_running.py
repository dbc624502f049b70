"""A command gives the same result in the editor's terminal and as a direct child."""

import asyncio
import re
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from acp_server.agent.tool import ToolError
from acp_server.base.display import Terminal, Verbatim
from acp_server.base.environment import VariableFilter
from acp_server.features.shell.command import ShellOptions
from acp_server.features.shell.command_tool import MAX_COMMAND_BYTES
from tests.features.shell.conftest import both_ways_at_once
from tests.support.inprocess import bare_context
from tests.support.waiting import until


async def test_the_model_gets_both_streams_in_order_and_the_exit_code(session):
    session.project.write("a b/é.txt", "")

    result = await session.run('echo "it\'s $((6 * 7))"; echo oops >&2; ls; exit 3', dir_path="a b")

    assert result.text == "Output:\nit's 42\noops\né.txt\nExit code: 3"
    assert result.failed
    shown = "it's 42\noops\né.txt"
    assert result.blocks[0] == (Terminal("0", shown) if session.terminals else Verbatim(shown))


async def test_a_signal_is_never_success(session):
    result = await session.run("kill -SEGV $$")

    assert result.failed
    assert "SIGSEGV" in result.text


async def test_nothing_waits_on_a_keyboard_and_a_closed_pipe_is_quiet(session):
    result = await session.run("cat; (: < /dev/tty) 2>/dev/null || echo no tty; yes | head -1; echo $GIT_PAGER")

    assert result.text == "Output:\nno tty\ny\ncat\nExit code: 0"
    assert not result.failed


async def test_a_silent_command_times_out_with_what_it_printed(open_session, family):
    session = await open_session(terminal=False)
    session.options = ShellOptions(inactivity_timeout=0.6)

    result = await session.run(f"{family.start}; for n in 1 2 3 4; do sleep 0.17; echo $n; done; sleep 60")

    assert result.failed
    assert result.text.startswith("Output:\n1\n2\n3\n4\nTimed out")
    assert not family.alive()


@both_ways_at_once
async def test_what_a_command_leaves_running_is_ended_and_reported(session, family):
    result = await session.run(f"{family.start}; echo late > >(cat)")

    assert result.text.startswith("Output:\nlate\nExit code: 0\n")
    assert "is_background" in result.text
    assert not family.alive()


@both_ways_at_once
async def test_cancelling_ends_the_whole_tree_even_in_a_flood(session, family):
    running = asyncio.create_task(session.run(f"{family.start}; yes"))
    await until(lambda: list(session.scratch.glob("*.log")))

    running.cancel()

    with pytest.raises(asyncio.CancelledError):
        await running
    await family.gone()


async def test_long_output_keeps_both_ends_and_the_rest_in_a_private_file(session):
    result = await session.run("seq 100000")

    assert result.text.startswith("Output:\n1\n2\n")
    assert result.text.endswith("99999\n100000\nExit code: 0")
    assert len(result.text) < 34_000
    file = Path(re.search(r"All of it is in (.*)\]", result.text)[1])
    assert file.read_text().split() == [str(n) for n in range(1, 100001)]
    assert file.stat().st_mode & 0o077 == 0


async def test_secrets_are_withheld_unless_allowed(session):
    session.env["NPM_TOKEN"] = "for-the-registry"
    session.env["PLAIN"] = "for-anyone"
    session.project.env["EDITORS_OWN_SECRET"] = "from-the-editor"

    output = (await session.run("env")).text
    session.options = replace(session.options, variables=VariableFilter(allowed=["NPM_TOKEN"], blocked=["PLAIN"]))
    configured = (await session.run("env")).text

    assert "for-anyone" in output
    assert not re.search("for-the-registry|from-the-editor|AIza", output)
    assert "for-the-registry" in configured
    assert "for-anyone" not in configured


async def test_output_is_shown_while_the_command_runs(open_session):
    session = await open_session(terminal=False)
    running = asyncio.create_task(session.run("echo first; until [ -e go ]; do sleep 0.01; done"))

    await until(lambda: [Verbatim("first")] in session.shown)
    session.project.write("go", "")

    assert not (await running).failed


async def test_the_dialog_shows_all_of_the_command_and_hides_nothing(open_session):
    session = await open_session(terminal=False)
    session.project.write("src/a", "")
    command = f"echo {'x' * 5000}\nrm a #\r\u202eecho safe"

    invocation = session.invoke("run_shell_command", command=command, description="Tidy\nup", dir_path="src")

    shown = f"# Tidy ¶ up\n# In src\necho {'x' * 5000}\nrm a #\\r\\u202eecho safe"
    assert await invocation.prepare(bare_context()) == [Verbatim(shown, "bash")]
    assert invocation.title.endswith("…")
    assert invocation.paths == [session.project.path("src")]


async def test_a_call_that_cannot_run_names_the_cause(open_session):
    session = await open_session(terminal=False)
    for command, cause in [(" ", "empty"), ("a\0", "NUL"), ("\ud800", "(?i)unicode"), ("x" * 200_000, "limit")]:
        with pytest.raises(ToolError, match=cause):
            await session.run(command)
    with pytest.raises(ToolError, match="nowhere is not a folder"):
        await session.run("true", dir_path="nowhere")
    for is_background in (False, True):
        removed_after_approval = session.invoke(
            "run_shell_command", command="true", dir_path="gone", is_background=is_background
        )
        with pytest.raises(ToolError, match=r"No such file.*gone"):
            await removed_after_approval.run(bare_context(session.shown.append))

    assert not (await session.run("#".ljust(MAX_COMMAND_BYTES, "x"))).failed


@both_ways_at_once
async def test_a_command_that_kills_its_supervisor_still_leaves_nothing(session, family):
    result = await session.run(f"{family.start}; kill -KILL $PPID; sleep 60")

    assert result.failed
    assert "unknown" in result.text
    await family.gone()


async def test_a_kept_runner_carries_nothing_over_to_the_next_command(open_session):
    session = await open_session(terminal=False)
    supervisor = psutil.Process(int((await session.run("echo $PPID")).text.split()[1]))

    def idle():
        return supervisor.cwd() == "/" and supervisor.num_fds()

    descriptors = await until(idle)
    assert "were ended" in (await session.run("sleep 60 & exit 3")).text
    result = await session.run("echo $PPID")

    assert result.text == f"Output:\n{supervisor.pid}\nExit code: 0"
    assert await until(idle) == descriptors


async def test_a_runner_is_kept_until_something_kills_it(open_session):
    session = await open_session(terminal=False)
    front = "ps -o ppid= -p $PPID"
    first, second = [(await session.run(front)).text for _ in range(2)]
    assert first == second

    assert (await session.run(f"kill -9 $({front}); sleep 60")).failed

    third = await session.run(front)
    assert not third.failed
    assert third.text != first
