"""A session with all its real wiring, in this process."""

import asyncio
import contextlib

import pytest

from acp_server.agent.host import SessionRequest
from acp_server.app.session import open_session
from acp_server.base.redaction import Redactor
from acp_server.cli.arguments import agent_parser, session_options
from acp_server.models.providers import Providers
from tests.support.inprocess import RecordingUser


@pytest.fixture
def wired(project, env):
    @contextlib.asynccontextmanager
    async def wired(*flags, present=True, resume=None):
        """Gives the user, and a function that sends a prompt, whose `agent` is the session's."""
        user, redactor = RecordingUser(), Redactor()
        user.present = present
        arguments = session_options(agent_parser().parse_args(flags))
        opening = SessionRequest(project.root, user, resume=resume)
        async with open_session(opening, arguments, Providers(redactor), redactor) as session:

            async def prompt(text="Go."):
                async with asyncio.timeout(90):
                    stop = await session.prompt([text])
                user.check_cards()
                return stop

            prompt.agent = session.agent
            yield user, prompt

    return wired
