"""Commands inside a turn: asking to widen the sandbox, returning a formatter's changes, and releasing terminals."""

import dataclasses
from collections.abc import Sequence

from acp_server.agent.agent import Agent
from acp_server.agent.gate import run_call
from acp_server.agent.plugin import Call, Command, Plugin
from acp_server.tools.edit import WRITE_FILE
from acp_server.tools.shell.command_tool import RunCommand, command_tool
from acp_server.tools.shell.job_tools import describe_jobs, job_tools
from acp_server.tools.shell.overlay import Rewrite
from acp_server.tools.shell.shell import Shell
from acp_server.tools.tool import Result, Tool
from acp_server.workspace.view import View

_UNCONFINED = (
    "Commands are not confined, since no sandbox works here: they have your rights, and see files as saved on disk. "
    "`acp-server doctor` says more."
)


class Commands(Plugin):
    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        self._tools = [command_tool(shell), *job_tools(shell)]
        self._warned = False
        self.backend = shell.sandbox.backend

    async def facts(self) -> dict[str, str]:
        return {"Sandbox": await self._shell.sandbox.describe()}

    def tools(self) -> Sequence[Tool]:
        return self._tools

    def commands(self) -> Sequence[Command]:
        return [Command("shells", "List the background jobs", self._jobs)]

    async def before_prompt(self, agent: Agent) -> None:
        await self._shell.overlays.notice_discards(agent.view.workspace)

    async def before_step(self, agent: Agent) -> None:
        if agent.name is None:  # beside a subagent, another's card may still be open
            self._shell.terminals.release(only_exited=True)

    async def before_call(self, agent: Agent, call: Call) -> None:
        if not isinstance(call.invocation, RunCommand):
            return
        if await self._shell.sandbox.backend():
            if call.invocation.asks_for_more:
                call.ask("This command asks for more than the sandbox allows.")
        elif self._shell.options().sandbox is None and not self._warned:
            self._warned = True
            agent.notice(_UNCONFINED)

    async def after_call(self, agent: Agent, call: Call, result: Result) -> Result:
        if not isinstance(call.invocation, RunCommand):
            return result
        for name in {folder.name for folder in call.invocation.new_settings}:
            agent.notice(f"`{name}` appeared in the workspace during that command. It configures the agent: review it.")
        outcomes = [await _write_back(agent, rewrite) for rewrite in call.invocation.rewrites]
        return dataclasses.replace(result, text="\n".join([result.text, *outcomes]))

    async def after_answer(self, agent: Agent) -> bool:
        await self._shell.terminals.settle()
        return False

    def after_prompt(self, agent: Agent) -> None:
        self._shell.terminals.release()

    async def close(self) -> None:
        await self._shell.sandbox.close()

    async def _jobs(self, agent: Agent, rest: str) -> str:
        return describe_jobs(self._shell)


async def _write_back(agent: Agent, rewrite: Rewrite) -> str:
    """The command gets a view of its own, whose base is the text that it was shown. Typing since then is merged."""
    view = View(agent.view.workspace)
    view.saw(rewrite.path, rewrite.before)
    args = {"file_path": str(rewrite.path), "content": rewrite.after}
    edit = await run_call(dataclasses.replace(agent, view=view), WRITE_FILE.name, args)
    name = view.workspace.display(rewrite.path)
    if edit.failed:
        return f"The command's change to {name}, which has unsaved text, was not kept. {edit.text}"
    return f"The command changed {name}, which had unsaved text. That was applied as an edit."
