"""Opening a session, and closing it."""

import argparse
import contextlib
from collections.abc import AsyncIterator, Sequence

import anyio

from acp_server.agent.agent import Agent
from acp_server.agent.host import Opening
from acp_server.agent.plugin import Plugin, Toolbox
from acp_server.agent.session import Session
from acp_server.cli.config import configuration_for
from acp_server.cli.wiring.agents import agents_plugin
from acp_server.cli.wiring.companion import companion_plugin
from acp_server.cli.wiring.context import context_plugins
from acp_server.cli.wiring.conversations import ConversationParts, open_journal
from acp_server.cli.wiring.customs import command_and_skill_plugins, instructions_plugin
from acp_server.cli.wiring.extensions import extensions_plugin
from acp_server.cli.wiring.hooks import hooks_plugin
from acp_server.cli.wiring.mcp import mcp_plugins
from acp_server.cli.wiring.memory import memory_plugins
from acp_server.cli.wiring.models import Models
from acp_server.cli.wiring.parts import Parts
from acp_server.cli.wiring.planning import planning_plugin
from acp_server.cli.wiring.policy import policy_and_plugins
from acp_server.cli.wiring.rewind import rewind_plugins
from acp_server.cli.wiring.routing import routing_plugins
from acp_server.cli.wiring.settings import first_controls, settings_plugins
from acp_server.cli.wiring.shell import shell_plugin
from acp_server.cli.wiring.telemetry import bug_plugin, telemetry_plugin
from acp_server.cli.wiring.web import web_plugins
from acp_server.config.paths import log_dir
from acp_server.config.secrets import Redactor
from acp_server.conversations.store import Store
from acp_server.extensions.extension import Extension
from acp_server.extensions.installed.roster import Roster
from acp_server.models.meter import Meter
from acp_server.models.providers import Line, Providers
from acp_server.models.recorded import Playback, Recorder
from acp_server.models.wire import Model
from acp_server.plugins.about import about_commands
from acp_server.plugins.auth import auth_command
from acp_server.plugins.changes import ChangeNotices
from acp_server.plugins.secrets import SecretGuard
from acp_server.plugins.signposts import Signposts
from acp_server.plugins.system_prompt import SystemPrompt
from acp_server.tools.edit import REPLACE, WRITE_FILE
from acp_server.tools.read import READ_FILE
from acp_server.tools.read_many import READ_MANY_FILES
from acp_server.tools.search import GLOB, GREP_SEARCH, LIST_DIRECTORY
from acp_server.workspace.view import View
from acp_server.workspace.workspace import Workspace

_FILE_TOOLS = [READ_FILE, READ_MANY_FILES, LIST_DIRECTORY, GLOB, GREP_SEARCH, REPLACE, WRITE_FILE]
_CLOSING_SECONDS = 1


@contextlib.asynccontextmanager
async def open_session(
    opening: Opening, arguments: argparse.Namespace, providers: Providers, redactor: Redactor
) -> AsyncIterator[Session]:
    configuration = configuration_for(opening.root, arguments)
    env = configuration.env
    controls = first_controls(configuration, arguments.approval_mode)
    line = Line(providers, env, lambda: configuration.settings.security.auth)
    configuration.on_change(line.look_again)
    models = Models(line, configuration, controls)
    model: Model = Playback(arguments.fake_responses) if arguments.fake_responses else models.switchboard
    if is_live := model is models.switchboard:
        await models.connect(can_ask=opening.user.present)
    if arguments.record_responses:
        model = Recorder(model, arguments.record_responses)
    model = Meter(model, taker=models.lineup.taker)

    store = Store(hide=redactor.hide_known)
    workspace = Workspace(opening.root, opening.files)

    async def facts() -> dict[str, str]:
        return {
            "Access": models.describe(),
            **await shell.facts(),
            "Editor": opening.client or "none",
            "Logs": str(log_dir()),
        }

    async with contextlib.aclosing(models), open_journal(store, opening) as journal, anyio.create_task_group() as tasks:
        conversation = journal.conversation
        scratch = store.scratch(conversation.id)
        roster = Roster(configuration, arguments.extensions)
        extensions = await extensions_plugin(roster, redactor, tasks)
        parts = Parts(
            opening, arguments, configuration, env, controls, workspace, model, redactor, tasks, scratch,
            lambda: [*roster.switched_on(), *(Extension(path.name, "", path) for path in opening.bundles)],
        )  # fmt: skip
        first_plugins = settings_plugins(parts)
        policy, places, policy_plugins = policy_and_plugins(parts, roster)
        shell = shell_plugin(parts, places)
        instructions = instructions_plugin(parts, places)
        keeping = ConversationParts(parts, store, journal)
        plugins = [
            *keeping.plugins,
            SecretGuard(redactor),
            *first_plugins,
            *([models.plugin(opening.user)] if is_live else []),
            extensions,
            hooks_plugin(parts, conversation.id, store.path(conversation.id), places.plans),
            *policy_plugins,
            SystemPrompt(env),
            instructions,
            *memory_plugins(parts, store, instructions),
            companion_plugin(parts),
            ChangeNotices(),
            Toolbox([*_FILE_TOOLS, *opening.tools], [*about_commands(facts), auth_command(line)]),
            shell,
            *web_plugins(parts, models.lineup.has_gemini),
            planning_plugin(parts, places),
            agents_plugin(parts),
            *rewind_plugins(parts),
            *routing_plugins(parts),
            *context_plugins(parts),
            bug_plugin(parts, facts),
        ]
        plugins += command_and_skill_plugins(parts, places, tuple(plugins))
        plugins += [*mcp_plugins(parts, places), telemetry_plugin(parts), Signposts()]
        if is_live:
            models.warm_up(tasks)
        try:
            agent = Agent(conversation, View(workspace), model, controls, policy, opening.user, plugins)
            agent.report = parts.occurrences.report
            yield keeping.session(agent)
        finally:
            await _close(plugins)
            tasks.cancel_scope.cancel()
            workspace.close()


async def _close(plugins: Sequence[Plugin]) -> None:
    with anyio.move_on_after(_CLOSING_SECONDS, shield=True):
        for plugin in plugins:
            await plugin.close()
