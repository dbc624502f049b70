"""What a companion adds to a conversation: the user's place in the editor, and `/ide`.

Without one, results say what was not seen.
"""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from acp_server import NAME
from acp_server.agent.agent import Agent
from acp_server.agent.approval import may_quote
from acp_server.agent.events import Notice
from acp_server.agent.observations import CompanionConnected
from acp_server.agent.plugin import Call, Command, CommandError, Plugin
from acp_server.agent.services import Services
from acp_server.agent.tool import Result
from acp_server.agent.user import User
from acp_server.base.display import Kind
from acp_server.base.markdown import inert, table
from acp_server.features.ide.buffers import CompanionBuffers
from acp_server.models.wire import Part
from acp_server.policy.tool_names import GREP_SEARCH
from acp_server.workspace.buffers import READS_ONLY_THE_DISK
from acp_server.workspace.search.files import is_gemini_ignored
from ide_companion.link import Link

if TYPE_CHECKING:  # this is for sessions that have a companion
    from acp_server.features.ide.focus import Focus

_RESTART_SECONDS = 15
_UNMENTIONED_NOT_SEEN = f"[Unsaved text in files that nobody has mentioned was not seen. `{NAME} doctor` says why.]"
_NONE_SEEN = f"[Unsaved text in the editor was not seen. `{NAME} doctor` says why.]"
_LOST = "Lost the editor's companion: {}. See `/ide`."
_LOST_FOR_THE_MODEL = "[The editor's companion was lost, so until it is back you see files without their unsaved text.]"
_LATE = "The editor's companion has not connected yet, so files may be read without their unsaved text."
_NO_BUFFERS = (
    "{client} does not show unsaved text, so the agent reads and edits files as they are saved. "
    f"To let it see your buffers, run `{NAME} setup neovim --write` and restart Neovim."
)


class _ToldOfBlindSpot(set[Kind]):
    """The kinds of call whose results have said, in this turn, what they could not see."""


class _ToldOfLoss:
    connection: object = None  # the last of whose loss this agent's model has heard


class Ide(Plugin):
    def __init__(self, link: Link, buffers: CompanionBuffers, client: str) -> None:
        self._link, self._buffers, self._client = link, buffers, client
        self._reported: object = None  # the latest connection
        self._focus: Focus | None = None  # as the model knows it,
        self._told: list[str] = []  # from these notices
        self._has_warned = False
        self._last_loss: object = None  # the last connection of whose loss the user has heard

    def commands(self) -> Sequence[Command]:
        return [Command("ide", "Show the editor and its companion", self._command, "[status | enable | disable]")]

    async def note_loss(self, user: User) -> None:
        """It is told only if no other companion takes its place in time: Zed restarts its language servers at will."""
        await anyio.sleep(_RESTART_SECONDS)
        self._tell_loss(user)

    def _tell_loss(self, user: User) -> None:
        if (broken := self._link.broken) and broken is not self._last_loss:
            self._last_loss = broken
            user.emit(Notice(_LOST.format(broken.lost)))

    async def before_prompt(self, agent: Agent) -> None:
        if not await self._link.ready():
            agent.notice(_LATE)
            agent.remind(_LATE)
        self._tell_loss(agent.user)
        if (connection := self._link.connection) and connection is not self._reported:
            agent.report(CompanionConnected(is_first=self._reported is None))
            self._reported = connection
        if self._client in READS_ONLY_THE_DISK and not (self._buffers.can_read or self._has_warned):
            self._has_warned = True
            agent.user.emit(Notice(_NO_BUFFERS.format(client=self._client)))

    async def before_turn(self, agent: Agent, prompt: Sequence[Part]) -> Sequence[Part]:
        connection = self._link.connection
        if agent.name or not (connection or self._focus):
            return prompt
        from acp_server.features.ide.focus import Focus, focus_of, news

        workspace = agent.view.workspace
        files = [file for each in self._link.connections for file in each.open_files]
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

    async def after_call(self, agent: Agent, call: Call, result: Result) -> Result:
        sees_many_files = call.tool.kind is Kind.EXECUTE or call.tool.name == GREP_SEARCH
        if self._link.broken and (sees_many_files or call.invocation.paths):
            result = self._with_loss(agent, result)
        return self._with_blind_spot(agent, call.tool.kind, result) if sees_many_files else result

    def _with_loss(self, agent: Agent, result: Result) -> Result:
        """Where the companion was the only source of buffers, this call has seen the disk. That is said at once."""
        editor, told = agent.view.workspace.editor, agent.state[_ToldOfLoss]
        if (editor and editor.can_read) or told.connection is self._link.broken:
            return result
        told.connection = self._link.broken
        self._tell_loss(agent.user)
        return result.with_notes([_LOST_FOR_THE_MODEL])

    def _with_blind_spot(self, agent: Agent, kind: Kind, result: Result) -> Result:
        """With no companion, the first search and the first command of a turn say what they could not see."""
        editor, told = agent.view.workspace.editor, agent.turn.state[_ToldOfBlindSpot]
        is_blind = self._client in READS_ONLY_THE_DISK
        if self._buffers.can_read or kind in told or not (is_blind or (editor and editor.can_read)):
            return result
        told.add(kind)
        return result.with_notes([_NONE_SEEN if is_blind else _UNMENTIONED_NOT_SEEN])

    async def _command(self, agent: Agent, rest: str) -> str:
        from acp_server.features.ide.status import status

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
    """A selection quotes the file, so it needs what `read_file` needs."""
    return await may_quote(agent, path) and not await is_gemini_ignored(agent.view.workspace, path)


def build(services: Services) -> list[Plugin]:
    request, configuration, buffers = services.request, services.configuration, services.find(CompanionBuffers)
    link = buffers.link
    link.allow(configuration.settings.ide.enabled)
    configuration.on_change(lambda: link.allow(configuration.settings.ide.enabled))
    ide = Ide(link, buffers, request.client)
    services.tasks.start_soon(link.run, lambda: services.tasks.start_soon(ide.note_loss, request.user))
    return [ide]
