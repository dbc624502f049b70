import asyncio
import contextlib

import pytest

from acp_server.features.files.search import GREP_SEARCH
from acp_server.features.ide.buffers import CompanionBuffers
from acp_server.features.ide.plugin import Ide
from ide_companion.link import Link
from tests.support.inprocess import FILE_TOOLS, Chat
from tests.support.language_client import bridge_in_process


@pytest.fixture
async def bridge(project):
    async with bridge_in_process(project) as client:
        yield client


@pytest.fixture
async def chat_with_companion(project, model):
    """Opens a conversation that looks for its companion as a session does."""
    running = []

    def start(root=None, client="", env=None, on_loss=lambda: None, **options):
        link = Link(root or project.root, project.env | (env or {}), "0")
        buffers = CompanionBuffers(link, client)
        chat = Chat(
            model, link.root, Ide(link, buffers, client), tools=[*FILE_TOOLS, GREP_SEARCH], companion=buffers, **options
        )
        chat.link = link
        running.append(asyncio.create_task(link.run(on_loss)))
        return chat

    yield start
    for task in running:
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task
