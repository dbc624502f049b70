"""The start of the system prompt: ours, or the user's own."""

import datetime
import platform
import re
import sys
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Plugin
from acp_server.base.private_files import write_atomically
from acp_server.config.files import ConfigError, read_text
from acp_server.models.wire import Part


class SystemPrompt(Plugin):
    def __init__(self, env: Mapping[str, str] | None = None) -> None:
        self._env = {} if env is None else env
        self._custom: str | None = None
        self._exported = False
        self._text = (resources.files(__package__) / "system_prompt.md").read_text(encoding="utf-8").strip()
        self._today = datetime.date.today()

    async def before_turn(self, agent: Agent, prompt: Sequence[Part]) -> Sequence[Part]:
        """Raises `ConfigError`: a user who replaced the system prompt would not want a turn under ours."""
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
        ours = ((family := agent.family) and family.system_prompt) or self._text
        text = agent.role or (ours if self._custom is None else await _filled(self._custom, agent))
        for usual, name in _substitutes(agent).items() if family else ():
            text = text.replace(f"`{usual}`", f"`{name}`")
        facts = f"Folder: {agent.view.workspace.root}\nSystem: {platform.system()}\nDate: {self._today}"
        if sys.platform == "win32":
            from acp_server.base.powershell import dialect

            facts += f"\nShell: {dialect(self._env)}"
        if not agent.user.present:
            facts += "\nNobody can be asked in this run, so a call that needs approval is denied."
        return f"{text}\n\n# Environment\n{facts}"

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
    values |= {f"{usual}_ToolName": name for usual, name in _substitutes(agent).items()}
    return re.sub(r"\$\{([\w.-]+)\}", lambda found: values.get(found[1], found[0]), template).strip()


def _substitutes(agent: Agent) -> dict[str, str]:
    return {tool.instead_of: tool.name for tool in agent.offered_tools() if tool.instead_of}
