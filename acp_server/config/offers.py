"""What trusting a folder would let in, for the user to judge."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from acp_server.base.values import value_type
from acp_server.config.env_files import project_env_paths, read_first
from acp_server.config.files import ConfigError, read_json_object
from acp_server.config.layers import Scope, check_layer
from acp_server.config.masking import shown
from acp_server.config.paths import is_home

if TYPE_CHECKING:
    from acp_server.config.mcp_file import McpFile

_FOLDERS = (
    ".gemini/policies",
    ".gemini/commands",
    ".gemini/agents",
    ".gemini/skills",
    ".agents/skills",
    ".claude/skills",
)
_LOOKS = ("ui.", "general.vimMode")  # how the chat looks is not worth a question


@value_type
class Offer:
    path: Path
    items: list[str]  # settings, variables' names or files


def offers(root: Path, mcp_file: "McpFile | None" = None) -> list[Offer]:
    if is_home(root):
        return []
    found = [_settings(root / ".gemini" / "settings.json"), *(_folder(root / name) for name in _FOLDERS)]
    if mcp_file:
        found.append(Offer(mcp_file.path, mcp_file.listing()))
    if env := read_first(project_env_paths(root)):
        found.append(variables_offer(env.path, env.steering | env.variables))
    return [offer for offer in found if offer.items]


def variables_offer(path: Path, variables: Mapping[str, str]) -> Offer:
    """By name, but with the address of a gateway, since the user's code and key would go there."""
    gateways = [name for name in ("GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL") if name in variables]
    addresses = [f"{name} = {shown(variables[name], variables)}" for name in gateways]
    return Offer(path, [*addresses, *(name for name in variables if name not in gateways)])


def _settings(path: Path) -> Offer:
    try:
        written = read_json_object(path) or {}
    except ConfigError as error:
        return Offer(path, [f"unreadable: {error}"])
    layer = check_layer(str(path), Scope.PROJECT, written)
    values = [f"{key} = {shown(value, {})}" for key, value in layer.values.items() if not key.startswith(_LOOKS)]
    return Offer(path, [*values, *layer.faults, *layer.unread])


def _folder(path: Path) -> Offer:
    try:
        return Offer(path, sorted(name for name in os.listdir(path) if not name.startswith(".")))
    except OSError:
        return Offer(path, [])
