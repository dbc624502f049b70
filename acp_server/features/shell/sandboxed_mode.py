"""Keeps the sandboxed mode to where a sandbox works. The policy lets any command run in it, so this comes first."""

from collections.abc import Awaitable, Callable

import anyio

from acp_server.agent.agent import Agent, Controls
from acp_server.agent.events import ControlsChanged, Notice
from acp_server.agent.plugin import Call, Plugin
from acp_server.agent.tool import ToolError
from acp_server.agent.user import User
from acp_server.policy.modes import Mode
from acp_server.policy.tool_names import SHELL
from sandbox import Backend

_IDLE_SECONDS = 1  # so that the trial does not slow the session's start
_ADVICE = "`acp-server doctor` says more."


class SandboxedMode(Plugin):
    def __init__(self, controls: Controls, user: User, backend: Callable[[], Awaitable[Backend | None]]) -> None:
        """`backend` gives the one that commands will run in."""
        self._controls, self._user, self._backend = controls, user, backend
        self._obstacle = ""

    async def check_soon(self) -> None:
        """Update the editor's picker, which was filled before any sandbox was tried."""
        await anyio.sleep(_IDLE_SECONDS)
        await self._check()

    async def before_prompt(self, agent: Agent) -> None:
        if self._controls.mode is Mode.SANDBOXED:
            await self._check()

    async def before_call(self, agent: Agent, call: Call) -> None:
        if call.tool.name == SHELL:  # in any mode, since the user may switch before the policy is asked
            await self._check()

    async def _check(self) -> None:
        controls, before = self._controls, self._obstacle
        self._obstacle = await self._find_obstacle()
        reason = controls.barred.get(Mode.SANDBOXED, "")
        if reason == self._obstacle or reason not in ("", before):  # or else settings have barred it
            return
        others = {mode: why for mode, why in controls.barred.items() if mode is not Mode.SANDBOXED}
        controls.barred = others | ({Mode.SANDBOXED: self._obstacle} if self._obstacle else {})
        if self._obstacle and controls.mode is Mode.SANDBOXED:
            controls.mode = Mode.DEFAULT
            self._user.emit(Notice(f"{self._obstacle} Edits and commands are asked about instead."))
        self._user.emit(ControlsChanged())

    async def _find_obstacle(self) -> str:
        try:
            backend = await self._backend()
        except ToolError:
            backend = None
        if backend is None:
            return f"Sandboxed mode needs a sandbox, and none works here. {_ADVICE}"
        if not backend.can_go_offline:
            return f"Sandboxed mode needs the network off, which {backend.name} cannot do here. {_ADVICE}"
        return ""
