"""The plug-in that checks edits. It imports nothing until a file is read or edited, and then off the loop's thread."""

import importlib
import logging
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from anyio.abc import TaskGroup

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Call, Plugin
from acp_server.agent.services import Services
from acp_server.agent.tool import Result
from acp_server.agent.turn import State
from acp_server.base.display import Block, Kind
from acp_server.base.threads import in_thread
from acp_server.config.configuration import Configuration
from acp_server.workspace.workspace import Workspace

if TYPE_CHECKING:
    from acp_server.features.code.checks import Checks
    from acp_server.features.code.servers.session import LanguageServers

log = logging.getLogger(__name__)


class CodeChecks(Plugin):
    def __init__(
        self, configuration: Configuration, tasks: TaskGroup, shared: State, sandbox_flag: str | bool | None = None
    ) -> None:
        self._configuration, self._tasks, self._shared, self._sandbox_flag = configuration, tasks, shared, sandbox_flag
        self._servers: LanguageServers | None = None
        self._checks: Checks | None = None
        self._passed_over: set[str] = set()  # file endings that have no server, or whose server is starting
        configuration.on_change(self._passed_over.clear)

    async def servers(self) -> "LanguageServers":
        if not self._servers:
            module = await imported("servers.session")
            self._servers = self._servers or module.LanguageServers(
                self._configuration, self._shared, self._sandbox_flag
            )
        return self._servers

    async def before_step(self, agent: Agent) -> None:
        if self._checks:
            await self._checks.before_step(agent)

    async def review(self, agent: Agent, call: Call) -> Sequence[Block]:
        if not call.invocation.proposals:
            return ()
        if not self._checks:
            module, servers = await imported("checks"), await self.servers()
            self._checks = self._checks or module.Checks(servers, self._tasks)
        return await self._checks.review(agent, call)

    async def after_call(self, agent: Agent, call: Call, result: Result) -> Result:
        if call.tool.kind is Kind.READ:
            for path in (seen.path for seen in result.seen if seen.path.suffix not in self._passed_over):
                self._passed_over.add(path.suffix)
                self._tasks.start_soon(self._warm_up, agent.view.workspace, path)
        elif self._checks and call.invocation.proposals and call.own_result and not call.own_result.failed:
            return await self._checks.after_edit(agent, call, result)
        return result

    async def after_answer(self, agent: Agent) -> bool:
        return await self._checks.after_answer(agent) if self._checks else False

    async def close(self) -> None:
        if self._servers:
            await self._servers.leave()

    async def _warm_up(self, workspace: Workspace, path: Path) -> None:
        try:
            path = workspace.under_root(path)
            if not workspace.root_of(path) or await (await self.servers()).warm_up(workspace, path):
                self._passed_over.discard(path.suffix)  # a later read starts it again once it has been idle
        except Exception:  # it runs among the session's tasks, and must never end those
            log.exception("A language server could not be started")


async def imported(name: str) -> ModuleType:
    return await in_thread(importlib.import_module, f"{__package__}.{name}")


def build(services: Services) -> list[Plugin]:
    return [CodeChecks(services.configuration, services.tasks, services.shared, services.options.sandbox)]
