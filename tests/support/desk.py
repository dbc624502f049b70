"""A workspace and a view in process, between a user who types and a model that reads and edits."""

import asyncio

from acp_server.workspace.buffers import READS_ONLY_THE_DISK
from acp_server.workspace.matching import NoMatchError
from acp_server.workspace.ports import EditorError
from acp_server.workspace.view import View
from acp_server.workspace.workspace import Workspace
from tests.support.buffers import Buffers, FailedAsResultError, NeverAnsweredError, NotFoundError, UnreadableError


class Files:
    """`EditorFiles` over buffers. Each call lets other tasks run, as a round trip would."""

    def __init__(self, buffers):
        self.buffers = buffers
        self.can_read = self.can_write = buffers.manner.files and buffers.manner.name not in READS_ONLY_THE_DISK
        self.may_trim = not buffers.manner.name
        self.reads, self.writes = [], []
        self.failure = None

    async def read(self, path):
        await asyncio.sleep(0)
        self.reads.append(path)
        if self.failure:
            raise EditorError(self.failure)
        try:
            return self.buffers.read(path)
        except NotFoundError:
            return None
        except UnreadableError as error:
            raise EditorError(str(error)) from error

    async def write(self, path, text):
        await asyncio.sleep(0)
        self.writes.append(path)
        try:
            self.buffers.write(path, text)
        except (FailedAsResultError, NeverAnsweredError) as error:
            raise EditorError(str(error)) from error


class Desk:
    def __init__(self, root, manner, reload_seconds=0.0):
        self.root = root
        self.buffers = Buffers(manner, root)
        self.files = Files(self.buffers)
        self.workspace = Workspace(root, self.files, reload_seconds=reload_seconds)
        self.view = View(self.workspace)

    def put(self, name, content):
        path = self.root / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def type(self, path, text):
        """With no buffers, the user's typing reaches us only when it is saved."""
        if self.files.can_read:
            self.buffers.type(path, text)
        else:
            path.write_text(text)

    def sees(self, path):
        return self.buffers.text(path) if self.files.can_read else path.read_text()

    async def read(self, path, lines=None):
        document = await self.workspace.read(path)
        await self.view.saw_page(path, document.text, lines)
        return document

    async def plan_replace(self, path, old, new):
        def change(text):
            if old not in text:
                raise NoMatchError(f"no {old}")
            return text.replace(old, new, 1)

        return await self.view.plan_edit(path, change)

    async def replace(self, path, old, new):
        return await (await self.plan_replace(path, old, new)).apply()

    async def write(self, path, content):
        return await (await self.view.plan_write(path, content)).apply()

    async def command(self, action, line="make"):
        async with self.workspace.command(line, self.root, [self.root]):
            action()
