"""The search tools over a real folder and an editor's buffers, once with each engine."""

import pytest

from acp_server.features.files.search import GLOB, GREP_SEARCH, LIST_DIRECTORY
from acp_server.workspace.ignoring import IgnoreOptions
from acp_server.workspace.ports import EditorError
from acp_server.workspace.view import View
from acp_server.workspace.workspace import Workspace
from tests.support.buffers import Buffers, NotFoundError, UnreadableError
from tests.support.inprocess import bare_context
from tests.support.manners import HOLDING
from tests.support.requirements import requires


class Desk:
    """A project, the user's editor (as the workspace's port) and the model's three tools."""

    can_read = can_write = True
    may_trim = False

    def __init__(self, root):
        self.root = root
        self.buffers = Buffers(HOLDING, root)
        self.asked = set()
        self.ignoring = IgnoreOptions()
        self.workspace = Workspace(root, self, ignoring=lambda: self.ignoring)

    async def read(self, path):
        self.asked.add(path)
        try:
            return self.buffers.read(path)
        except NotFoundError:
            return None
        except UnreadableError as error:
            raise EditorError(str(error)) from error

    def save(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)

    def type(self, name, text, mentioned=True):
        self.buffers.type(self.root / name, text)
        if mentioned:
            self.workspace.unsaved.suspect(self.root / name)

    async def call(self, tool, **args):
        result = await tool.invoke(args, View(self.workspace)).run(bare_context())
        return result.text.split("\n")

    async def grep(self, pattern, **args):
        return await self.call(GREP_SEARCH, pattern=pattern, **args)

    async def hits(self, pattern, **args):
        return _names(await self.grep(pattern, names_only=True, **args))

    async def glob(self, pattern, **args):
        return sorted(_names(await self.call(GLOB, pattern=pattern, **args)))

    async def list(self, dir_path=".", **args):
        return _names(await self.call(LIST_DIRECTORY, dir_path=dir_path, **args))


def _names(lines):
    return [line for line in lines[1:] if not line.startswith("[")]


@pytest.fixture(params=["ripgrep", "builtin"])
def desk(request, tmp_path, monkeypatch):
    if request.param == "ripgrep":
        requires("rg")
    else:
        monkeypatch.setenv("PATH", "")
    root = tmp_path / "project"
    root.mkdir()
    desk = Desk(root)
    yield desk
    desk.workspace.close()
