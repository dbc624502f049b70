"""All the settings, as one immutable value."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field

from acp_server.base.environment import VariableFilter
from acp_server.config.sections.acp_server import AcpServer
from acp_server.config.sections.admin import Admin
from acp_server.config.sections.advanced import Advanced
from acp_server.config.sections.agents import Agents
from acp_server.config.sections.base import Mark, Merge, Section, Strings
from acp_server.config.sections.context import Context
from acp_server.config.sections.context_management import ContextManagement
from acp_server.config.sections.experimental import Experimental
from acp_server.config.sections.extensions import ExtensionSettings
from acp_server.config.sections.general import General
from acp_server.config.sections.hooks import HooksConfig, HookSettings
from acp_server.config.sections.ide import IdeSettings
from acp_server.config.sections.mcp import Mcp, McpServer
from acp_server.config.sections.model import ModelSettings
from acp_server.config.sections.model_configs import ModelConfigs
from acp_server.config.sections.output import Output
from acp_server.config.sections.security import Security
from acp_server.config.sections.skills import Skills
from acp_server.config.sections.telemetry import Telemetry
from acp_server.config.sections.tools import Tools


class Settings(Section):
    """The keys of Gemini CLI's `settings.json` that acp-server honours, and our own."""

    acp_server: AcpServer = AcpServer.model_construct()
    admin: Annotated[Admin, Mark.SYSTEM_ONLY, Mark.GUARD] = Admin.model_construct()
    admin_policy_paths: Annotated[Strings, Merge.UNION, Mark.GUARD, Mark.NOT_PROJECT] = ()
    advanced: Advanced = Advanced.model_construct()
    agents: Agents = Agents.model_construct()
    context: Context = Context.model_construct()
    context_management: ContextManagement = ContextManagement.model_construct()
    experimental: Experimental = Experimental.model_construct()
    extensions: ExtensionSettings = ExtensionSettings.model_construct()
    general: General = General.model_construct()
    hooks: HookSettings = HookSettings.model_construct()
    hooks_config: HooksConfig = HooksConfig.model_construct()
    ide: IdeSettings = IdeSettings.model_construct()
    mcp: Mcp = Mcp.model_construct()
    mcp_servers: Annotated[Mapping[str, McpServer], Merge.BY_NAME] = Field(default={})
    model: ModelSettings = ModelSettings.model_construct()
    model_configs: ModelConfigs = ModelConfigs.model_construct()
    output: Output = Output.model_construct()
    policy_paths: Annotated[Strings, Merge.UNION, Mark.GUARD] = ()
    security: Security = Security.model_construct()
    skills: Skills = Skills.model_construct()
    telemetry: Telemetry = Telemetry.model_construct()
    tools: Tools = Tools.model_construct()
    use_write_todos: bool = True

    @property
    def yolo_disabled(self) -> bool:
        return self.admin.secure_mode_enabled or self.security.disable_yolo_mode

    @property
    def always_allow_disabled(self) -> bool:
        return self.admin.secure_mode_enabled or self.security.disable_always_allow

    def variable_filter(self, *, strict: bool = False) -> VariableFilter:
        """What child processes do not inherit. A `strict` one withholds secrets even where commands may have them."""
        redaction = self.security.environment_variable_redaction
        blocked = (*redaction.blocked, *self.acp_server.key_variables)
        return VariableFilter(redaction.allowed, blocked, strict or redaction.enabled)
