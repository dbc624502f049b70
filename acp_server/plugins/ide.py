"""What a companion adds to a conversation: the user's place in the editor, new errors after an edit, and `/ide`."""

import dataclasses
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from acp_server.agent.agent import Agent
from acp_server.agent.occurrences import CompanionConnected
from acp_server.agent.plugin import Call, Command, CommandError, Plugin
from acp_server.conversations.display import Kind
from acp_server.conversations.markdown import inert, table
from acp_server.models.wire import Part
from acp_server.plugins.ide_buffers import CompanionBuffers
from acp_server.policy.verdicts import Decision
from acp_server.tools.read import READ_FILE
from acp_server.tools.tool import Result
from acp_server.workspace.search import is_gemini_ignored
from ide_companion.errors import CompanionError
from ide_companion.link import Link

if TYPE_CHECKING:  # these are for sessions that have a companion
    from acp_server.plugins.ide_context import Focus
    from ide_companion.protocol import Diagnostic

DIAGNOSTICS_WAIT_MS = 1000


class Ide(Plugin):
    def __init__(self, link: Link, buffers: CompanionBuffers, client: str) -> None:
        self._link, self._buffers, self._client = link, buffers, client
        self._reported: object = None  # the latest connection
        self._focus: Focus | None = None  # as the model knows it,
        self._told: list[str] = []  # from these notices
        self._before_edit: weakref.WeakKeyDictionary[Agent, list[Diagnostic] | None] = weakref.WeakKeyDictionary()

    def commands(self) -> Sequence[Command]:
        return [Command("ide", "Show the editor and its companion", self._command, "[status | enable | disable]")]

    async def before_prompt(self, agent: Agent) -> None:
        await self._link.ready()
        if (connection := self._link.connection) and connection is not self._reported:
            agent.report(CompanionConnected(is_first=self._reported is None))
            self._reported = connection

    async def before_turn(self, agent: Agent, prompt: Sequence[Part]) -> Sequence[Part]:
        connection = self._link.connection
        if agent.name or not (connection or self._focus):
            return prompt
        from acp_server.plugins.ide_context import Focus, focus_of, news

        workspace = agent.view.workspace
        files = connection.open_files if connection else []
        focus = focus_of(files, lambda name: workspace.display(self._buffers.ours(name)))
        if focus.active and focus.selection and not await _may_read(agent, workspace.resolve(focus.active)):
            focus = dataclasses.replace(focus, selection="")
        if not _still_holds(agent, self._told):
            self._focus, self._told = None, []
        text, self._focus = news(self._focus or Focus(), focus), focus
        if not text:
            return prompt
        self._told.append(text)
        return [*prompt, {"text": text}]

    async def before_call(self, agent: Agent, call: Call) -> None:
        if call.tool.kind is Kind.EDIT:  # an agent's edits run one at a time
            self._before_edit[agent] = await self._diagnostics(call, 0)

    async def after_call(self, agent: Agent, call: Call, result: Result) -> Result:
        before = self._before_edit.pop(agent, None) if call.tool.kind is Kind.EDIT else None
        if before is None or result.failed:
            return result
        from acp_server.plugins.ide_context import new_errors

        errors = new_errors(before, await self._diagnostics(call, DIAGNOSTICS_WAIT_MS) or [])
        if not errors or not await _may_read(agent, call.invocation.paths[0]):
            return result
        return dataclasses.replace(result, text=f"{result.text}\n{errors}")

    async def _diagnostics(self, call: Call, wait_ms: int) -> "list[Diagnostic] | None":
        connection, paths = self._link.connection, call.invocation.paths
        if not (connection and connection.has_diagnostics and len(paths) == 1):
            return None
        try:
            return await connection.diagnostics(self._buffers.theirs(paths[0]), wait_ms)
        except CompanionError:
            return None

    async def _command(self, agent: Agent, rest: str) -> str:
        from acp_server.plugins.ide_status import status

        if rest.lower() in ("enable", "disable"):
            self._link.enable(rest.lower() == "enable")
            await self._link.ready()
        elif rest.lower() not in ("", "status"):
            raise CommandError("Use `/ide`, `/ide enable` or `/ide disable`.")
        rows = await status(self._link, self._client)
        return table(["IDE", inert(rows.pop("IDE"))], [(name, inert(text)) for name, text in rows.items()])


def _still_holds(agent: Agent, notices: Sequence[str]) -> bool:
    """A rewind or a summary can take away what a change would be measured from."""
    prompts = (content for content in agent.conversation.contents if content.get("role") == "user")
    texts = (part.get("text") for content in prompts for part in content["parts"])
    return all(notice in texts for notice in notices)  # consumes `texts`, so order and repeats count


async def _may_read(agent: Agent, path: Path) -> bool:
    """A selection or an error message quotes the file, so it needs what `read_file` needs."""
    workspace = agent.view.workspace
    verdict = await agent.policy.judge(agent.action(READ_FILE, {"file_path": workspace.display(path)}, [path]))
    return verdict.decision is Decision.ALLOW and not await is_gemini_ignored(workspace, path)
