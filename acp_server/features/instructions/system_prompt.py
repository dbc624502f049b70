"""The start of the system prompt, and a word to the model whenever the mode changes what it may do."""

import dataclasses
import datetime
import platform
import re
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Plugin
from acp_server.base.private_files import write_atomically
from acp_server.config.files import ConfigError, read_text
from acp_server.models.wire import Content, Part, Request
from acp_server.policy.modes import Mode

_ENTERED_PLAN = "Plan mode is on: investigate and propose a plan. Change nothing."
_LEFT_PLAN = "Plan mode is off: you may make changes again."


class _Planning:
    has_planned = False  # until then, no request needs to search the history for a word on plan mode


class SystemPrompt(Plugin):
    def __init__(self, env: Mapping[str, str] | None = None) -> None:
        self._env = {} if env is None else env
        self._custom: str | None = None
        self._exported = False
        self._text = (resources.files(__package__) / "system_prompt.md").read_text(encoding="utf-8").strip()
        self._today = datetime.date.today()

    async def before_turn(self, agent: Agent, prompt: Sequence[Part]) -> Sequence[Part]:
        """Raises `ConfigError`: a user who replaced the system prompt would not want a turn under ours."""
        agent.turn.state[_Planning].has_planned = _was_told_to_plan(agent.conversation.contents)
        custom, export = (self._file(agent, name) for name in ("GEMINI_SYSTEM_MD", "GEMINI_WRITE_SYSTEM_MD"))
        if export and not self._exported:
            self._exported = True
            if not (export == custom and export.exists()):  # or each session would undo the user's changes
                self._export(agent, export)
        self._custom = read_text(custom) if custom else None
        if custom and self._custom is None:
            raise ConfigError(f"GEMINI_SYSTEM_MD names {custom}, which does not exist. Create it, or unset that.")
        return prompt

    async def instructions(self, agent: Agent) -> str:
        text = self._text if self._custom is None else await _filled(self._custom, agent)
        facts = f"Folder: {agent.view.workspace.root}\nSystem: {platform.system()}\nDate: {self._today}"
        if not agent.user.present:
            facts += "\nNobody can be asked in this run, so a call that needs approval is denied."
        return f"{agent.role or text}\n\n# Environment\n{facts}"

    async def before_request(self, agent: Agent, request: Request) -> Request:
        planning, turn = agent.controls.mode is Mode.PLAN, agent.turn.state[_Planning]
        turn.has_planned |= planning
        if turn.has_planned and planning != _was_told_to_plan(agent.conversation.contents):
            agent.remind(_ENTERED_PLAN if planning else _LEFT_PLAN)
            return dataclasses.replace(request, contents=agent.conversation.contents)
        return request

    def _file(self, agent: Agent, variable: str) -> Path | None:
        value = self._env.get(variable, "").strip()
        if value.lower() in ("", "0", "false"):
            return None
        return agent.view.workspace.resolve(".gemini/system.md" if value.lower() in ("1", "true") else value)

    def _export(self, agent: Agent, path: Path) -> None:
        root = agent.view.workspace.root
        if path.is_relative_to(root) and not path.resolve().is_relative_to(root.resolve()):
            agent.notice(f"The system prompt was not written: {path} is a link that leaves the project.")
            return
        try:
            write_atomically(path, f"{self._text}\n".encode())
        except OSError as error:
            agent.notice(f"The system prompt was not written to {path}: {error.strerror}.")


async def _filled(template: str, agent: Agent) -> str:
    names = [tool.name for tool in agent.offered_tools()]
    values = {plugin.variable: await plugin.instructions(agent) for plugin in agent.plugins if plugin.variable}
    values["AvailableTools"] = "\n".join(f"- {name}" for name in names)
    values |= {f"{tool.name}_ToolName": tool.name for tool in agent.tools()}
    return re.sub(r"\$\{([\w.-]+)\}", lambda found: values.get(found[1], found[0]), template).strip()


def _was_told_to_plan(contents: Sequence[Content]) -> bool:
    """Read from the history, since a word that was sent once may have been dropped from it."""
    for part in (part for content in reversed(contents) for part in reversed(content["parts"])):
        texts = part["functionResponse"]["response"].values() if "functionResponse" in part else [part.get("text", "")]
        for text in texts:
            entered, left = (text.rfind(f"{word}\n</notice>") for word in (_ENTERED_PLAN, _LEFT_PLAN))
            if entered != left:
                return entered > left
    return False
