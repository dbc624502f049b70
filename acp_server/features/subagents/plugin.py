"""`invoke_agent`, the list of agents in the system prompt, and `/agents`. What runs one is loaded at its first call."""

import dataclasses
import functools
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated

from pydantic import StringConstraints

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Call, Command, Plugin, Toolbox
from acp_server.agent.services import Services
from acp_server.agent.tool import CallContext, Invocation, Params, Result, Tool, ToolError, define
from acp_server.base.display import Block, Kind, Markdown, Verbatim
from acp_server.base.markdown import inert
from acp_server.base.told import Told
from acp_server.conversations.conversation import as_title
from acp_server.features.mcp.builder import session_context
from acp_server.features.subagents.definition import AgentKind, Definition
from acp_server.features.subagents.registry import Registry, prompt_text
from acp_server.models.wire import Part
from acp_server.policy.modes import Mode
from acp_server.policy.tool_names import INVOKE_AGENT

if TYPE_CHECKING:
    from acp_server.features.subagents.consent import Consent
    from acp_server.features.subagents.remote.roster import RemoteAgents
    from acp_server.features.subagents.servers import OwnServers
    from acp_server.features.subagents.task import RemoteCard, Report, Task

_ADDRESSED = re.compile(r"\s*@([a-z0-9_-]+)(?![^\s,:])")
_ShowStep = Callable[[str, Sequence[Block]], None]


class _Delegation(Params):
    agent_name: str
    prompt: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


_Delegate = Callable[[Agent, _Delegation, _ShowStep], Awaitable[Result]]


class Subagents(Plugin):
    variable = "SubAgents"

    def __init__(self, services: Services) -> None:
        self._services = services
        self._registry = Registry(services.configuration, services.extensions, services.rules.built_in_tools)
        self._cards: dict[str, RemoteCard] = {}
        tool = define(INVOKE_AGENT, Kind.THINK, _Delegation, lambda params, view: _Invoke(params, self._delegate))
        self._tool = dataclasses.replace(tool, concurrent=True)
        self._told = Told()

    def tools(self) -> Sequence[Tool]:
        return [self._tool] if self._registry.is_on else []

    def commands(self) -> Sequence[Command]:
        hint = "[reload | enable NAME | disable NAME | config NAME]"
        return [Command("agents", "List subagents, or switch them on and off", self._command, hint)]

    async def before_turn(self, agent: Agent, prompt: Sequence[Part]) -> Sequence[Part]:
        if agent.name or not self._registry.is_on:
            return prompt
        self._registry.refresh()
        for problem in self._told.new_among(self._registry.problems):
            agent.notice(problem)
        # A project's agent is not contacted before the user has accepted it.
        unknown = [a for a in self._offered(agent).values() if not (a.description or a.origin.digest)]
        await self._look_at([found for found in unknown if found.name not in self._cards])
        addressed = next(filter(None, (_ADDRESSED.match(part.get("text", "")) for part in prompt)), None)
        if addressed and addressed[1] in self._offered(agent):
            text = f"<notice>\nThe user wants this given to the subagent {addressed[1]}, at once.\n</notice>"
            return [*prompt, {"text": text}]
        return prompt

    async def instructions(self, agent: Agent) -> str:
        if agent.name or not (offered := self._offered(agent)):
            return ""
        if not any(tool.name == self._tool.name for tool in agent.offered_tools()):  # as with a small window
            return ""
        lines = (f"- {name}: {' '.join(self._description(found).split())}" for name, found in offered.items())
        return "\n".join([prompt_text("delegating"), *lines])

    async def before_call(self, agent: Agent, call: Call) -> None:
        found = self._offered(agent).get(call.args["agent_name"]) if call.tool is self._tool else None
        if found and found.remote and agent.controls.mode is not Mode.YOLO:
            call.ask(f"{found.name} runs on another machine, which is sent this prompt.")

    async def _look_at(self, definitions: Iterable[Definition]) -> None:
        if remote := [found for found in definitions if found.remote]:
            self._cards |= await self._remote_agents.look(remote)

    def _description(self, definition: Definition) -> str:
        card = self._cards.get(definition.name)
        return definition.description or (card.description if card else "")

    def _state(self, agent: Agent, definition: Definition) -> str:
        card = self._cards.get(definition.name) if definition.remote else None
        return self._obstacle(agent, definition) or (inert(f"on, but {card.fault}") if card and card.fault else "")

    def _offered(self, agent: Agent) -> dict[str, Definition]:
        return {
            name: found
            for name, found in self._registry.definitions().items()
            if not self._obstacle(agent, found) and self._registry.is_on
        }

    def _obstacle(self, agent: Agent, definition: Definition) -> str:
        if not definition.enabled:
            return "off"
        is_denied = agent.never_runs(self._tool, {"agent_name": definition.name})
        return "denied by policy" if is_denied else ""

    @functools.cached_property
    def _consent(self) -> "Consent":
        from acp_server.features.subagents.consent import Consent

        return Consent(self._registry.configuration)

    async def _delegate(self, caller: Agent, params: _Delegation, show: _ShowStep) -> Result:
        from acp_server.features.subagents.progress import Progress
        from acp_server.features.subagents.task import Task

        name = params.agent_name
        offered = self._offered(caller)
        if name not in offered:  # by its exact name only, which is what the policy judged
            raise ToolError(f"There is no agent {name[:100]!r} to use. There are: {', '.join(offered) or 'none'}.")
        await self._consent.require(caller, offered[name])
        brief = Verbatim(params.prompt)
        progress: Progress = Progress(name, caller.user, lambda steps: show(progress.latest_step, [brief, *steps]))
        try:
            task = Task(offered[name], params.prompt, caller, progress, self._registry.built_in_tools)
            report = await self._run(task)
        except ToolError as error:
            return Result(str(error), [brief, *progress.blocks(), Verbatim(str(error))], failed=True)
        text = f"{name} {report.cut_short}, so this may be incomplete.\n\n" if report.cut_short else ""
        text += report.text
        return Result(text, [brief, *progress.blocks(), Markdown(inert(text))])

    async def _run(self, task: "Task") -> "Report":
        """Runs an agent of any kind, and imports the code for that kind at first need."""
        from acp_server.features.subagents.local import run_local

        configuration, definition = self._services.configuration, task.definition
        match definition.kind:
            case AgentKind.REMOTE:
                return await self._remote_agents.run(task)
            case AgentKind.HELP:
                from acp_server.features.subagents.manual import GET_INTERNAL_DOCS

                return await run_local(task, Toolbox([GET_INTERNAL_DOCS]))
            case AgentKind.BROWSER:
                from acp_server.features.subagents.browser import run_browser

                options = configuration.settings.agents.browser
                return await run_browser(task, options, self._servers.connect, configuration.env)
        async with self._servers.connect(definition.servers, task) if definition.servers else nullcontext(()) as tools:
            return await run_local(task, Toolbox(tools))

    @functools.cached_property
    def _servers(self) -> "OwnServers":
        from acp_server.features.subagents.servers import OwnServers

        return OwnServers(self._services.configuration, session_context(self._services), self._services.tasks)

    @functools.cached_property
    def _remote_agents(self) -> "RemoteAgents":
        from acp_server.features.subagents.remote.roster import RemoteAgents

        return RemoteAgents(session_context(self._services))

    async def _command(self, agent: Agent, rest: str) -> str:
        from acp_server.features.subagents.command import agents_command

        if rest.lower() in ("", "list", "reload", "refresh"):
            self._registry.refresh(force=True)
            await self._look_at(self._offered(agent).values())
        return agents_command(self._registry, rest, functools.partial(self._state, agent))


class _Invoke(Invocation):
    def __init__(self, params: _Delegation, delegate: _Delegate) -> None:
        self._params, self._delegate = params, delegate
        self._step = ""

    @property
    def title(self) -> str:
        name = self._params.agent_name
        return as_title(f"{name} is working: {self._step}" if self._step else f"Ask {name}: {self._params.prompt}")

    async def prepare(self, context: CallContext) -> Sequence[Verbatim]:
        return [Verbatim(self._params.prompt)]

    async def run(self, context: CallContext) -> Result:
        def show_step(step: str, blocks: Sequence[Block]) -> None:
            self._step = step
            context.show(blocks)

        try:
            return await self._delegate(context.agent.main, self._params, show_step)
        finally:
            self._step = ""


def build(services: Services) -> list[Plugin]:
    return [Subagents(services)]
