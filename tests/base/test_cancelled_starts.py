"""On a busy machine a child can be well under way before the loop has finished starting it."""

import os
import time
from pathlib import Path

import anyio
import psutil
import pytest

from acp_server.base.redaction import Redactor
from acp_server.config.sections.mcp import McpServer
from acp_server.features.hooks.runner import run_line
from acp_server.features.mcp.connection import Connection
from acp_server.features.mcp.context import McpContext
from acp_server.features.mcp.discovered_tools import DiscoveredTools
from acp_server.features.mcp.servers import Spec
from acp_server.policy import external_checker as checkers
from acp_server.policy.checking import CheckerSpec
from acp_server.policy.modes import Mode
from acp_server.policy.verdicts import Action
from tests.support.waiting import PATIENCE, until

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the program is a shell script")


async def mcp_server(program, tasks):
    spec = Spec("s", McpServer(command=str(program)))
    await Connection(spec, McpContext(program.parent, os.environ)).serve(lambda connection: None)


async def discovery_command(program, tasks):
    tools = DiscoveredTools(lambda: (str(program), "true"), McpContext(program.parent, os.environ))
    await tools.before_prompt(agent=None)


async def hook(program, tasks):
    await run_line(str(program), b"", program.parent, os.environ, tasks)


async def checker(program, tasks):
    around = checkers.CheckerContext([program.parent], lambda: [program.parent], list, os.environ.copy, Redactor())
    await checkers.ExternalChecker(CheckerSpec(program.name), around).check(Action("glob", Mode.DEFAULT, {}))


def hold_the_loop_until_written(path: Path) -> str:
    deadline = time.monotonic() + PATIENCE
    while not (text := path.read_text()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return text


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("start", [mcp_server, discovery_command, hook, checker])
async def test_a_cancel_during_the_start_ends_all_that_was_started(start, project, env):
    program, pid = project.write("program", "#!/bin/sh\nsleep 60 &\necho $! >pid\nwait\n"), project.write("pid", "")
    program.chmod(0o755)
    earlier = set(psutil.Process().children())

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(start, program, tasks)
        while set(psutil.Process().children()) <= earlier:
            await anyio.lowlevel.checkpoint()  # one pass of the loop, where connecting the pipes takes several
        sleeper = psutil.Process(int(hold_the_loop_until_written(pid)))
        tasks.cancel_scope.cancel()

    await until(lambda: has_ended(sleeper))


async def test_a_hook_that_is_cancelled_first_starts_nothing_and_leaves_no_pipe(project, env):
    us = psutil.Process()
    children, descriptors = set(us.children()), us.num_fds()

    async with anyio.create_task_group() as tasks:
        with anyio.CancelScope() as scope:
            scope.cancel()
            await run_line("true", b"", project.root, os.environ, tasks)
        assert set(us.children()) <= children
        assert us.num_fds() <= descriptors
