"""One conversation in the mode `draft`, with the real shell or with a function in its place."""

from acp_server.agent.events import Notice
from acp_server.agent.tool import Invocation, Result
from acp_server.base.redaction import Redactor
from acp_server.conversations.store import Store
from acp_server.features.drafts.plugin import Drafts
from acp_server.features.review.plugin import Review
from acp_server.features.shell.command import ShellOptions
from acp_server.features.shell.plugin import ShellPlugin
from acp_server.features.shell.sandboxing.sandbox import Sandbox
from acp_server.features.shell.shell import Shell
from acp_server.policy.modes import Mode
from acp_server.policy.places import Places
from acp_server.policy.verdicts import Decision, Verdict
from tests.simulation.server import Server
from tests.support.inprocess import AskBeforeChanges


class _NeverAsk(AskBeforeChanges):
    async def judge(self, action):
        return Verdict(Decision.ALLOW)


class _StandIn(Invocation):
    title = "Run"

    def __init__(self, action, workspace):
        self._action, self._workspace = action, workspace

    async def run(self, context):
        await self._action(self._workspace)
        return Result("Done.")


class DraftServer(Server):
    mode, policy = Mode.DRAFT, _NeverAsk()

    def __init__(self, world, name, stored=()):
        self._world, self._shell = world, None
        super().__init__(world.desk, world.state, world.moment, lambda entry: None, stored, name)

    def _more_plugins(self, agent):
        world, store = self._world, Store()
        store.folder = world.state / "conversations"
        places = Places(world.desk.root, world.scratch)
        self._drafts = Drafts(agent, store, places, str)
        if env := world.command_env:
            options = ShellOptions(sandbox=env.get("GEMINI_SANDBOX", "bubblewrap"), allowed_paths=[world.outbox])
            sandbox = Sandbox(env, lambda: places.roots, world.scratch, lambda: options, env)
            self._shell = ShellPlugin(Shell(world.tasks, None, env, world.scratch, sandbox.options, sandbox))
        return [self._drafts, *filter(None, [self._shell]), Review(self._rewind, places, Redactor())]

    def _draft(self):
        return self._drafts.draft

    def _command(self, args, view):
        return _StandIn(self.action, view.workspace)

    def emit(self, event):
        super().emit(event)
        if isinstance(event, Notice):
            self._world.tell(f"  notice: {event.text!r}")

    async def close(self):
        stored = await super().close()
        if self._shell:
            await self._shell.close()
        return stored
