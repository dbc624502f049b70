"""A shell in this process, with real child processes, run both directly and in a terminal like Zed's."""

import asyncio
import os
from pathlib import Path

import anyio
import pytest

from acp_server.agent.terminal import TerminalExit
from acp_server.config.configuration import Configuration
from acp_server.features.shell.command import ShellOptions
from acp_server.features.shell.plugin import ShellPlugin
from acp_server.features.shell.sandboxing.review import ShellReview
from acp_server.features.shell.sandboxing.sandbox import Sandbox
from acp_server.features.shell.shell import Shell
from acp_server.workspace.view import View
from acp_server.workspace.workspace import Workspace
from tests.support.buffers import Buffers
from tests.support.desk import Files
from tests.support.gemini import read, say, shell
from tests.support.inprocess import Chat, bare_context
from tests.support.manners import HOLDING
from tests.support.project import Project
from tests.support.requirements import requires
from tests.support.terminal import Terminal
from tests.support.waiting import until


class Terminals:
    """The editor's side of the terminal port. `rewrite` plays an editor that starts programs in another way."""

    def __init__(self, project):
        self.project = project
        self.requests = []
        self.opened = []
        self.releases = {}
        self.rewrite = lambda request: request

    async def create(self, command, args, cwd, env):
        self.requests.append({"command": command, "args": list(args), "cwd": str(cwd)})
        self.opened.append(await Terminal.start(self.project, self.rewrite(self.requests[-1])))
        return str(len(self.opened) - 1)

    async def wait(self, terminal):
        status = await self.opened[int(terminal)].wait()
        return TerminalExit(status["exitCode"], status["signal"])

    def release(self, terminal):
        self.releases[terminal] = asyncio.create_task(self.opened[int(terminal)].release())


class Session:
    def __init__(self, project, terminals):
        self.project = project
        self.terminals = terminals
        self.options = ShellOptions(sandbox=False)
        self.env = dict(project.env)
        self.scratch = project.scratch / "session"
        self.shown = []
        self._view = View(Workspace(project.root, None))
        self._closing = asyncio.Event()

    async def serve(self, ready):
        async with anyio.create_task_group() as tasks:
            sandbox = Sandbox(self.env, lambda: [self.project.root], self.scratch, lambda: self.options, self.env)
            self.shell = Shell(tasks, self.terminals, self.env, self.scratch, lambda: self.options, sandbox)
            ready.set()
            await self._closing.wait()
            self.shell.terminals.release()
            await sandbox.close()
            tasks.cancel_scope.cancel()
        self._view.workspace.close()

    def close(self):
        self._closing.set()

    def invoke(self, name, **args):
        return next(tool for tool in ShellPlugin(self.shell).tools() if tool.name == name).invoke(args, self._view)

    async def call(self, name, **args):
        invocation = self.invoke(name, **args)
        await invocation.prepare(bare_context())
        return await invocation.run(bare_context(self.shown.append))

    async def run(self, command, **args):
        return await self.call("run_shell_command", command=command, **args)


@pytest.fixture
async def open_session(project):
    opened = []

    async def open_session(terminal, project=project):
        session, ready = Session(project, Terminals(project) if terminal else None), asyncio.Event()
        opened.append((session, asyncio.create_task(session.serve(ready))))
        await ready.wait()
        return session

    yield open_session
    for session, serving in opened:
        session.close()
        await serving
        if terminals := session.terminals:
            await asyncio.gather(*terminals.releases.values())
            assert len(terminals.releases) == len(terminals.opened), "A terminal was never released"


@pytest.fixture(params=["direct", "terminal"])
async def session(request, open_session):
    return await open_session(terminal=request.param == "terminal")


@pytest.fixture
def other_project(model):
    project = Project(model.url)
    yield project
    project.remove()


def both_ways_at_once(test):
    """For a test of a session and a family that mostly waits: directly and in a terminal, each in its own project."""

    async def run_both(project, other_project, open_session):
        async with asyncio.TaskGroup() as group:
            for terminal, place in [(False, project), (True, other_project)]:
                group.create_task(test(await open_session(terminal, place), Family(place)))

    return run_both


class Desk:
    """A whole turn in this process, under bubblewrap, with an editor that holds buffers."""

    def __init__(self, session, model):
        self.session, self.model, self.project = session, model, session.project
        self.buffers = Buffers(HOLDING, self.project.root)
        review = ShellReview(session.shell.oversight, Configuration(self.project.root), session.scratch)
        plugins = review, ShellPlugin(session.shell)
        self.chat = Chat(model, self.project.root, *plugins, mode="yolo", files=Files(self.buffers))
        self.user = self.chat.user

    def type(self, name, text):
        self.buffers.open(self.project.path(name))
        self.buffers.type(self.project.path(name), text)

    def text(self, name):
        return self.buffers.text(self.project.path(name))

    async def run(self, command, *, reading=(), **args):
        self.model.will(*map(read, reading), shell(command, **args), say("Done."))
        await self.chat.prompt("Run it.")
        return self.model.result


@pytest.fixture
async def open_desk(open_session, model, project, monkeypatch):
    async def open_desk(terminal=False):
        requires("bwrap")
        monkeypatch.setenv("HOME", str(project.home))
        for name in ("XDG_DATA_HOME", "XDG_STATE_HOME", "GEMINI_CLI_HOME"):
            monkeypatch.delenv(name, raising=False)
        session = await open_session(terminal)
        session.options = ShellOptions(sandbox="bubblewrap")
        return Desk(session, model)

    return open_desk


@pytest.fixture
async def desk(open_desk):
    return await open_desk()


class Family:
    """A command whose processes try to outlast it. Each writes its id to a file."""

    def __init__(self, project):
        self._file = project.path("pids")
        project.write("stay", "trap '' TERM HUP; echo $$ >> pids; exec sleep 60\n")
        ways = ["sh stay &", "(sh stay &);"]
        if Path("/proc").exists():  # only Linux can follow a daemon
            ways += ["setsid sh stay &", "(setsid sh stay >/dev/null 2>&1 &);"]
        self._size = len(ways)
        self.start = f": > pids; {' '.join(ways)} until [ $(wc -l < pids) = {self._size} ]; do sleep 0.01; done"

    @property
    def _pids(self):
        return self._file.read_text().split() if self._file.exists() else []

    def forget(self):
        self._file.unlink(missing_ok=True)

    async def started(self):
        await until(lambda: len(self._pids) == self._size)

    def alive(self):
        assert len(self._pids) == self._size
        if Path("/proc").exists():  # a sandbox numbers its processes afresh
            return [entry.name for entry in Path("/proc").glob("[0-9]*") if _stays_in(entry, self._file.parent)]
        return [pid for pid in self._pids if _exists(int(pid))]

    async def gone(self):
        await until(lambda: not self.alive(), timeout=10)


def _stays_in(process, folder):
    try:
        is_ours = (process / "cmdline").read_bytes() in (b"sh\0stay\0", b"sleep\x0060\0")
        return is_ours and (process / "cwd").readlink() == folder
    except OSError:
        return False


def _exists(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


@pytest.fixture
def family(project):
    return Family(project)
