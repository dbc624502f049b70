"""`admin`, which only the system settings file can set."""

from collections.abc import Mapping

from pydantic import Field

from acp_server.config.sections.base import Section
from acp_server.config.sections.mcp import McpServer


class Switch(Section):
    enabled: bool = True


class AdminMcp(Switch):
    config: Mapping[str, McpServer] = Field(default={})  # if not empty, the only servers allowed
    required_config: Mapping[str, McpServer] = Field(default={})


class Admin(Section):
    secure_mode_enabled: bool = False
    extensions: Switch = Switch.model_construct()
    mcp: AdminMcp = AdminMcp.model_construct()
    skills: Switch = Switch.model_construct()
