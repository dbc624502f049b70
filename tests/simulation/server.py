"""The product in this process, with a model that makes one call at a time, when the story says so."""

import asyncio
import contextlib

from acp_server.agent.agent import Agent, Controls
from acp_server.agent.events import CallEnded, Said, Stop
from acp_server.agent.plugin import Halt, Plugin, Toolbox
from acp_server.agent.resuming import close_interrupted_calls, recall_files
from acp_server.agent.session import Session
from acp_server.agent.tool import Invocation, Result, Tool
from acp_server.base.display import Kind
from acp_server.conversations import records
from acp_server.conversations.conversation import Conversation
from acp_server.features.files.delete import DELETE_FILE
from acp_server.features.files.move import MOVE_FILE
from acp_server.features.files.pairing import ChangeNotices
from acp_server.features.rewind.plugin import Rewind
from acp_server.policy.modes import Mode
from acp_server.workspace.view import View
from acp_server.workspace.workspace import Workspace
from tests.support.inprocess import FILE_TOOLS, AskBeforeChanges, route_among
from tests.support.project import MODEL

REFUSED = "A hook refuses this:"


class Killed(BaseException):
    """Raised at every moment from a kill on, so that nothing more reaches the log or the editor."""


class Command(Invocation):
    """Stands where the shell tool would, since a process for each command would take most of the time."""

    title = "Run"

    def __init__(self, line, action, workspace):
        self._line, self._action, self._workspace = line, action, workspace

    async def run(self, context):
        async with self._workspace.command(self._line, self._workspace.root, [self._workspace.root]):
            self._action()
        return Result("Done.")


class Hook(Plugin):
    async def before_turn(self, agent, prompt):
        if prompt[0]["text"].startswith(REFUSED):
            raise Halt(Stop.REFUSAL)
        return prompt


class Server:
    """It is also the product's `Model` and `User`. `answer` gives an option's id for a card, or None to cancel."""

    present, can_fill = True, False
    mode, policy = Mode.DEFAULT, AskBeforeChanges()

    def __init__(self, editor, state, moment, hear, stored=(), name="story"):
        self.answer = self.action = None
        self._hear = hear
        self._moment, self._tasks, self._turn = moment, [], None
        self._calls, self._asked = asyncio.Queue(), None
        self._ended, self._said = None, ""
        self._conversation = Conversation(name, records.decode(stored))
        self._stored = len(self._conversation.entries)
        self._workspace = Workspace(
            editor.root,
            editor,
            companion=editor.companion,
            journal=lambda: self._rewind.journal,
            draft=self._draft,
            reload_seconds=0,
            pause_seconds=0,
            far_seconds=0,  # changes to several files then overlap
        )
        self._rewind = Rewind(state, lambda: True, lambda work: self._tasks.append(asyncio.create_task(work())))
        run = Tool("run", Kind.EXECUTE, lambda: {"name": "run"}, self._command)
        plugins = [Hook(), ChangeNotices(), self._rewind, Toolbox([*FILE_TOOLS, MOVE_FILE, DELETE_FILE, run])]
        view, controls = View(self._workspace, self._conversation.seen), Controls(self.mode, MODEL)
        agent = Agent(self._conversation, view, self, controls, self.policy, self, plugins, route_among(plugins))
        plugins[:0] = self._more_plugins(agent)
        self._conversation.listeners.append(self._store)
        close_interrupted_calls(agent)
        recall_files(agent)
        self._session = Session(agent)

    @property
    def is_in_turn(self):
        return self._turn is not None and not self._turn.done()

    async def begin_turn(self, text):
        self._turn = asyncio.create_task(self._session.prompt([text]))
        await self._until_asked()

    async def call(self, name, **args):
        """How the call ended. Raises `Killed`."""
        self._ended = None
        self._calls.put_nowait({"functionCall": {"name": name, "args": args}})
        await self._until_asked()
        return self._ended

    async def end_turn(self):
        if self.is_in_turn:
            self._calls.put_nowait({"text": "Done."})
            await self._turn

    async def slash(self, text):
        """What the command says. Raises `Killed`."""
        self._said = ""
        await self.begin_turn(text)
        return self._said

    def cancel(self):
        self._session.cancel()

    async def close(self):
        """Gives the lines that were stored."""
        stored = self._conversation.entries[: self._stored]
        self._conversation.listeners.clear()
        for task in filter(None, [self._turn, *self._tasks]):
            task.cancel()
            with contextlib.suppress(BaseException):
                await task
        await self._rewind.close()
        self._workspace.close()
        return (records.entry_line(place, entry) for place, entry in enumerate(stored))

    def _more_plugins(self, agent):
        return []

    def _draft(self):
        return None

    async def _until_asked(self):
        self._asked = asyncio.get_running_loop().create_future()
        await asyncio.wait([self._asked, self._turn], return_when=asyncio.FIRST_COMPLETED)
        if self._turn.done():
            error = self._turn.exception()
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            if error:
                raise error

    def _store(self, entry):
        self._moment("log")
        self._stored += 1
        self._hear(entry)
        self._moment("logged")

    def _command(self, args, view):
        return Command(args["command"], self.action, view.workspace)

    async def stream(self, request):
        self._hear(None)
        self._asked.set_result(None)
        part = await self._calls.get()
        yield {"candidates": [{"content": {"parts": [part]}, "finishReason": "STOP"}]}

    def emit(self, event):
        if isinstance(event, CallEnded):
            self._ended = event
        elif isinstance(event, Said):
            self._said += event.text

    async def choose(self, card, options):
        chosen = self.answer(card, [option.id for option in options])
        return next((option for option in options if option.id == chosen), None)
