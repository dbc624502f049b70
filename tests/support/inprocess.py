"""The real session, loop and gate in this process, between the scripted model and a user who records what they see.

    model.will(read("a.py"), say("Fine."))
    chat = Chat(model, project.root, MyPlugin())
    assert await chat.prompt("Look.") == "end_turn"
    assert chat.user.said == "Fine."

`model` is the usual fixture, so a request that breaks the API's rules fails the test. No server is started.
"""

import asyncio
import json

from acp_server.agent.agent import Agent, Controls, Resources, UserHooks
from acp_server.agent.events import CallEnded, CallRunning, CallStarted, Notice, Said, Thought
from acp_server.agent.plugin import Toolbox
from acp_server.agent.session import Session
from acp_server.agent.steering import Steering
from acp_server.agent.tool import CallContext
from acp_server.conversations.conversation import Conversation
from acp_server.features.files.edit import REPLACE, WRITE_FILE
from acp_server.features.files.read import READ_FILE
from acp_server.features.files.search import LIST_DIRECTORY
from acp_server.features.rewind.plugin import journal_among
from acp_server.features.routing.plugin import Router
from acp_server.models.errors import from_api, passing
from acp_server.models.gemini_body import BodyBuilder
from acp_server.models.retry_limits import RetryLimits
from acp_server.models.routes import Availability
from acp_server.policy.modes import Mode
from acp_server.policy.verdicts import Decision, Verdict
from acp_server.workspace.view import View
from acp_server.workspace.workspace import Workspace
from tests.support.gemini.request import Request
from tests.support.project import MODEL
from tests.support.waiting import PATIENCE, until

FILE_TOOLS = (READ_FILE, LIST_DIRECTORY, REPLACE, WRITE_FILE)


def bare_context(show=lambda blocks: None):
    """For an invocation that is run outside the gate, and needs no agent."""
    return CallContext(None, show, lambda path: False)


def route_among(plugins):
    """`Agent.route` of the router among them, or else of one that rates nothing and never falls back."""
    plain = Router(Availability(), list, str, announces=False)
    return next((one for one in plugins if isinstance(one, Router)), plain).next_request


class ScriptedModel:
    """The `Model` port over the `model` fixture's script and rules, without HTTP. It follows no continuation token."""

    def __init__(self, script):
        self._script = script

    async def stream(self, request):
        body, _ = BodyBuilder().build(request)
        sent = Request(f"/v1beta/models/{request.model}:streamGenerateContent", {}, json.dumps(body).encode())
        reply = self._script.reply_to(sent)
        for index, chunk in enumerate(_chunks(reply, sent.tokens)):
            if reply.hold and index == reply.hold.parts_before:
                await _wait(reply.hold)
            await asyncio.sleep(0)
            yield json.loads(json.dumps(chunk))
        if error := reply.http_error or reply.stream_error:
            raise from_api(error["code"], error, request.model)
        if reply.drops:
            raise passing("The connection to the model broke off.")


def _chunks(reply, tokens):
    if reply.http_error:
        return []
    last = {"candidates": [reply.candidate | {"finishReason": reply.finish}]}
    if reply.finish:
        last["usageMetadata"] = {"promptTokenCount": tokens, "candidatesTokenCount": len(json.dumps(reply.parts)) // 4}
    return [*({"candidates": [{"content": {"parts": [part]}}]} for part in reply.parts), last | reply.response]


async def _wait(hold):
    hold.reached.set()
    try:
        await until(hold.released.is_set)
    except asyncio.CancelledError:
        hold.abandoned.set()
        raise


class RecordingUser:
    def __init__(self):
        self.present = True
        self.events = []
        self.dialogs = []  # each a card and its options
        # An option's id, "cancelled", None to leave the dialog open, or a function of the card and options giving one.
        self.answer = "allow"
        self.can_fill = True
        self.forms = []  # each a message and its schema
        self.filling = None  # the values to give, or None to decline

    def emit(self, event):
        self.events.append(event)

    async def choose(self, card, options):
        self.dialogs.append((card, options))
        await asyncio.sleep(0)
        answer = self.answer(card, options) if callable(self.answer) else self.answer
        if answer is None:
            answer = await until(lambda: isinstance(self.answer, str) and self.answer)
        return None if answer == "cancelled" else {option.id: option for option in options}[answer]

    async def fill(self, message, schema):
        self.forms.append((message, schema))
        await asyncio.sleep(0)
        return self.filling

    def saw(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def said(self):
        return "".join(event.text for event in self.saw(Said))

    @property
    def thought(self):
        return "".join(event.text for event in self.saw(Thought))

    @property
    def notices(self):
        return [event.text for event in self.saw(Notice)]

    def check_cards(self):
        """Each card was announced once, before anything else about it, and has ended once."""
        open_cards = set()
        for event in self.saw(CallStarted | CallRunning | CallEnded):
            assert (event.card.id in open_cards) != isinstance(event, CallStarted), f"Out of order: {event}"
            if not isinstance(event, CallRunning):
                open_cards ^= {event.card.id}
        assert not open_cards, f"Never ended: {open_cards}"


class AskBeforeChanges:
    """The least of policies. Pass `Chat` the real one to test that."""

    def hides(self, action):
        return False

    def edition(self):
        return None

    def withholds(self, action):
        return False

    def restrictions(self, action):
        return ()

    async def judge(self, action):
        return Verdict(Decision.ALLOW if action.only_looks or action.mode is Mode.YOLO else Decision.ASK)


class Chat:
    def __init__(
        self, model, root, *plugins, tools=FILE_TOOLS, mode="default", policy=None, files=None, companion=None
    ):
        """`files` is an editor's, such as `Files(Buffers(ZED, root))` from `desk`; without it the disk is used."""
        self.user = RecordingUser()
        self.retry_limits = RetryLimits(first_pause_seconds=0)
        conversation = Conversation()
        workspace = Workspace(
            root, files, companion=companion, journal=lambda: journal_among(self.agent.plugins), reload_seconds=0
        )
        self.agent = Agent(
            conversation,
            View(workspace, conversation.seen),
            ScriptedModel(model),
            Controls(Mode(mode), MODEL),
            policy or AskBeforeChanges(),
            self.user,
            [*plugins, Toolbox(tools)],
            route_among(plugins),
            retry_limits=lambda: self.retry_limits,
            hooks=lambda: self._port(UserHooks),
            resources=lambda: self._port(Resources),
        )
        self.session = Session(self.agent, next((one for one in plugins if isinstance(one, Steering)), None))

    def _port(self, kind):
        return next((one for one in self.agent.plugins if isinstance(one, kind)), kind())

    async def prompt(self, *pieces):
        """Send strings or other pieces, and return the stop reason."""
        async with asyncio.timeout(PATIENCE):
            stop = await self.session.prompt(pieces)
        if not self.session.busy:
            self.user.check_cards()
        return stop

    def start_prompt(self, *pieces):
        return asyncio.create_task(self.prompt(*pieces))

    def cancel(self):
        self.session.cancel()
