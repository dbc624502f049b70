"""A workspace and a view in process, between a user who types and a model that reads and edits."""

import asyncio
from contextlib import contextmanager

from acp_server.workspace.buffers import READS_ONLY_THE_DISK
from acp_server.workspace.errors import FileError
from acp_server.workspace.ports import EditorError
from acp_server.workspace.seen import Seen, ranges
from acp_server.workspace.view import Quote, View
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


async def _anything(path, texts):
    return True


class Desk:
    def __init__(self, root, manner, reload_seconds=0.0):
        self.root = root
        self.buffers = Buffers(manner, root)
        self.files = Files(self.buffers)
        self.workspace = Workspace(root, self.files, reload_seconds=reload_seconds)
        self.seen = Seen()
        self.view = View(self.workspace, self.seen)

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

    def show(self, shown_texts):
        """The model gets them, and replies."""
        self.seen.show(shown_texts)
        self.seen.confirm()

    @contextmanager
    def showing_errors(self):
        try:
            yield
        except FileError as error:
            self.show(error.seen)
            raise

    async def read(self, path, lines=None):
        document = await self.workspace.read(path)
        self.show([await self.workspace.shown_text(path, document.text, None if lines is None else ranges(lines))])
        return document

    async def plan_replace(self, path, old, new):
        with self.showing_errors():
            return await self.view.plan_replace(path, Quote(old, new))

    async def apply(self, edit):
        with self.showing_errors():
            applied = await edit.apply()
        self.show([applied.seen])
        return applied

    async def replace(self, path, old, new):
        return await self.apply(await self.plan_replace(path, old, new))

    async def write(self, path, content):
        with self.showing_errors():
            edit = await self.view.plan_write(path, content)
        return await self.apply(edit)

    async def notice(self, thorough=True):
        notice = await self.view.news.changes(_anything, at_prompt=thorough)
        self.show(notice.seen)
        return notice.text

    async def command(self, action, line="make"):
        async with self.workspace.command(line, self.root, [self.root]):
            action()
