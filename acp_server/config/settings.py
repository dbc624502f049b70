"""All the settings, as one immutable value. The larger sections are in `sections/`."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from acp_server.base.environment import VariableFilter
from acp_server.config.sections.acp_server import AcpServer
from acp_server.config.sections.agents import Agents
from acp_server.config.sections.base import Mark, Merge, Section, Strings, Trimmed
from acp_server.config.sections.context_management import ContextManagement
from acp_server.config.sections.general import General
from acp_server.config.sections.hooks import HooksConfig, HookSettings
from acp_server.config.sections.mcp import Mcp, McpServer
from acp_server.config.sections.model_configs import ModelConfigs
from acp_server.config.sections.security import Security
from acp_server.config.sections.telemetry import Telemetry
from acp_server.config.sections.tools import Tools
from acp_server.config.sections.ui import Ui


class Switch(Section):
    enabled: bool = True


class AdminMcp(Switch):
    config: Mapping[str, McpServer] = Field(default={})  # if not empty, the only servers allowed
    required_config: Mapping[str, McpServer] = Field(default={})


class Admin(Section):
    """`admin`, which only the system settings file can set."""

    secure_mode_enabled: bool = False
    extensions: Switch = Switch.model_construct()
    mcp: AdminMcp = AdminMcp.model_construct()
    skills: Switch = Switch.model_construct()


class GemmaClassifier(Section):
    host: Annotated[Trimmed, Field(pattern=r"^https?://\S+$")] = "http://localhost:9379"
    model: Annotated[Trimmed, Field(min_length=1)] = "gemma3-1b-gpu-custom"


class GemmaModelRouter(Section):
    enabled: bool = False
    classifier: GemmaClassifier = GemmaClassifier.model_construct()


class Experimental(Section):
    auto_memory: bool = False
    context_management: bool = False
    direct_web_fetch: bool = False
    enable_agents: bool = True
    gemma_model_router: GemmaModelRouter = GemmaModelRouter.model_construct()
    generalist_profile: bool = False
    task_tracker: bool = False


class Advanced(Section):
    excluded_env_vars: Annotated[Strings, Merge.UNION] = ("DEBUG", "DEBUG_MODE")
    ignore_local_env: bool = False


class FileFiltering(Section):
    respect_git_ignore: bool = True
    respect_gemini_ignore: bool = True
    custom_ignore_file_paths: Annotated[Strings, Merge.UNION, Mark.GUARD] = ()


class Context(Section):
    file_name: Strings = ()
    memory_boundary_markers: Strings = (".git",)
    load_memory_from_include_directories: bool = False
    include_directories: Annotated[Strings, Merge.UNION] = ()
    file_filtering: FileFiltering = FileFiltering.model_construct()


class ExtensionSettings(Section):
    # Not a project's to say, since an extension's policies may be what restricts that project.
    disabled: Annotated[Strings, Merge.UNION, Mark.GUARD, Mark.NOT_PROJECT] = ()


class IdeSettings(Section):
    enabled: bool = True


class ModelSettings(Section):
    name: str | None = None
    max_session_turns: int = -1
    disable_loop_detection: bool = False
    compression_threshold: Annotated[float, Field(gt=0, le=1)] = 0.5
    request_timeout_ms: Annotated[int, Field(gt=0)] | None = None


class Output(Section):
    format: Annotated[
        Literal["text", "json", "stream-json"], BeforeValidator(lambda name: str(name).strip().lower())
    ] = "text"


class Skills(Section):
    enabled: bool = True
    disabled: Annotated[Strings, Merge.UNION] = ()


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
    ui: Ui = Ui.model_construct()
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
