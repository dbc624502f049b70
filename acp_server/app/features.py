"""A session's plug-ins, in the order in which they are called."""

from collections.abc import Sequence

from acp_server.agent.plugin import Plugin, Toolbox
from acp_server.agent.services import Services
from acp_server.app.customs import command_and_skill_plugins, instructions_plugin
from acp_server.app.models import Models
from acp_server.app.routing import routing_plugins
from acp_server.app.sandboxed_mode import sandboxed_mode_plugin
from acp_server.config.paths import log_dir
from acp_server.conversations.store import Store
from acp_server.features.compression.builder import context_plugins
from acp_server.features.files.change_notices import ChangeNotices
from acp_server.features.files.delete import DELETE_FILE
from acp_server.features.files.edit import REPLACE, WRITE_FILE
from acp_server.features.files.move import MOVE_FILE
from acp_server.features.files.read import READ_FILE
from acp_server.features.files.read_many import READ_MANY_FILES
from acp_server.features.files.search import GLOB, GREP_SEARCH, LIST_DIRECTORY
from acp_server.features.hooks.builder import hooks_plugin
from acp_server.features.ide.builder import companion_plugin
from acp_server.features.info.about import about_commands
from acp_server.features.info.auth import auth_command
from acp_server.features.info.other_commands import OtherCommands
from acp_server.features.instructions.system_prompt import SystemPrompt
from acp_server.features.mcp.builder import mcp_plugins
from acp_server.features.memory.builder import memory_plugins
from acp_server.features.planning.builder import planning_plugin
from acp_server.features.rewind.builder import rewind_plugins
from acp_server.features.secrets.finder import SecretFinder
from acp_server.features.shell.builder import shell_plugins
from acp_server.features.subagents.builder import agents_plugin
from acp_server.features.telemetry.builder import bug_plugin, telemetry_plugin
from acp_server.features.web.builder import web_plugins
from acp_server.policy.places import Places

_FILE_TOOLS = [READ_FILE, READ_MANY_FILES, LIST_DIRECTORY, GLOB, GREP_SEARCH, REPLACE, WRITE_FILE]


def all_plugins(
    parts: Services,
    places: Places,
    models: Models,
    store: Store,
    conversation_id: str,
    first: Sequence[Plugin],
    of_policy: Sequence[Plugin],
) -> list[Plugin]:
    """The session is open by now, so a fault in the user's files must become a notice, not an exception."""
    (shell, review), instructions = shell_plugins(parts, places), instructions_plugin(parts, places)

    async def facts() -> dict[str, str]:
        editor = parts.opening.client or "none"
        return {"Access": models.describe(), **await shell.facts(), "Editor": editor, "Logs": str(log_dir())}

    own = {tool.name for tool in parts.opening.tools}  # a program may well have functions of these names
    movers = [tool for tool in (MOVE_FILE, DELETE_FILE) if tool.name not in own]
    plugins = [
        *first,
        SecretFinder(parts.workspace, parts.redactor),
        review,
        hooks_plugin(parts, conversation_id, store.path(conversation_id), places.plans),
        *of_policy,
        SystemPrompt(parts.env),
        instructions,
        *memory_plugins(parts, store, instructions, models.destinations),
        companion_plugin(parts),
        ChangeNotices(),
        Toolbox([*_FILE_TOOLS, *movers, *parts.opening.tools], [*about_commands(facts), auth_command(models.line)]),
        sandboxed_mode_plugin(parts, shell.backend),
        shell,
        *web_plugins(parts, models),
        planning_plugin(parts, places),
        agents_plugin(parts),
        *rewind_plugins(parts),
        *routing_plugins(parts, models),
        *context_plugins(parts),
        bug_plugin(parts, facts),
    ]
    plugins += command_and_skill_plugins(parts, places, tuple(plugins))
    return [*plugins, *mcp_plugins(parts, places), telemetry_plugin(parts), OtherCommands()]
