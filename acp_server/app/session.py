"""Opening a session, and closing it."""

import contextlib
import functools
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from typing import Any

import anyio

from acp_server.agent.agent import Agent
from acp_server.agent.host import SessionRequest
from acp_server.agent.options import SessionOptions
from acp_server.agent.plugin import Plugin
from acp_server.agent.services import Services
from acp_server.agent.session import Session
from acp_server.app.conversations import ConversationParts, open_journal
from acp_server.app.models import Models
from acp_server.app.policy import policy_and_plugins
from acp_server.app.project import configuration_for
from acp_server.app.settings import first_controls, settings_plugins
from acp_server.app.turnstile import Turnstile
from acp_server.base.redaction import Redactor
from acp_server.config.extension import Extension
from acp_server.conversations.store import Store
from acp_server.features.extensions.active import ActiveExtensions
from acp_server.features.extensions.builder import extensions_plugin
from acp_server.features.secrets.plugin import SecretGuard
from acp_server.models.meter import Meter
from acp_server.models.providers import Providers
from acp_server.models.recorded import Playback, Recorder
from acp_server.models.retry_limits import RetryLimits
from acp_server.models.wire import Model
from acp_server.workspace.view import View
from acp_server.workspace.workspace import Workspace

_CLOSING_SECONDS = 1


@contextlib.asynccontextmanager
async def open_session(
    opening: SessionRequest,
    options: SessionOptions,
    providers: Providers,
    redactor: Redactor,
    turnstile: Turnstile | None = None,
) -> AsyncIterator[Session]:
    """Sessions that share a `turnstile` take turns to open, and to begin a prompt."""
    turnstile = turnstile or Turnstile()
    await turnstile.wait()
    configuration = configuration_for(opening.root, options)
    env = configuration.env
    controls = first_controls(configuration, options.approval_mode)
    store = Store(hide=redactor.hide_known)

    async with (
        open_journal(store, opening) as journal,
        _open_models(Models(providers, configuration, controls, journal.conversation), opening, options) as (
            models,
            model,
        ),
        anyio.create_task_group() as tasks,
    ):
        conversation, is_live = journal.conversation, not options.fake_responses
        workspace = Workspace(opening.root, opening.files)
        scratch = store.scratch(conversation.id)
        active_extensions = ActiveExtensions(configuration, options.extensions)
        extensions = await extensions_plugin(active_extensions, redactor, tasks)
        parts = Services(
            opening, options, configuration, env, controls, workspace, model, redactor, tasks, scratch,
            lambda: [*active_extensions.switched_on(), *(Extension(path.name, "", path) for path in opening.bundles)],
        )  # fmt: skip
        of_settings = settings_plugins(parts)
        policy, places, of_policy = policy_and_plugins(parts, active_extensions)
        keeping = ConversationParts(parts, store, journal, lambda: models.choices().has_providers)
        of_models = [models.plugin(opening.user)] if is_live else []
        first = [*keeping.plugins, _TakingTurns(turnstile), SecretGuard(redactor), *of_settings, *of_models, extensions]

        def wire() -> list[Plugin]:
            from acp_server.app.features import all_plugins

            plugins = all_plugins(parts, places, models, store, conversation.id, first, of_policy)
            if is_live:
                models.warm_up(tasks)  # not before: imports in two threads slow each other
            return plugins

        plugins = _WiredOnFirstUse(wire) if options.serves == "editor" else wire()
        try:
            agent = Agent(
                conversation, View(workspace, conversation.seen), model, controls, policy, opening.user, plugins,
                report=parts.observations.report, retry_limits=lambda: RetryLimits.of(configuration.settings),
            )  # fmt: skip
            yield keeping.session(agent)
        finally:
            await _close(plugins)
            tasks.cancel_scope.cancel()
            workspace.close()


@contextlib.asynccontextmanager
async def _open_models(
    models: Models, opening: SessionRequest, options: SessionOptions
) -> AsyncIterator[tuple[Models, Meter]]:
    """With the model that the session's parts are given."""
    async with contextlib.aclosing(models):
        model: Model = Playback(options.fake_responses) if options.fake_responses else models.switchboard
        if model is models.switchboard:
            await models.connect(can_ask=opening.user.present)
        if options.record_responses:
            model = Recorder(model, options.record_responses)
        yield models, Meter(model, answering_model=models.available_models.answering_model)


class _TakingTurns(Plugin):
    def __init__(self, turnstile: Turnstile) -> None:
        self._turnstile = turnstile

    async def before_prompt(self, agent: Agent) -> None:
        await self._turnstile.wait()


class _WiredOnFirstUse(Sequence[Plugin]):
    """An editor learns that its session is open without waiting for the tools to be imported."""

    def __init__(self, wire: Callable[[], Sequence[Plugin]]) -> None:
        self._plugins = functools.cache(wire)

    def __iter__(self) -> Iterator[Plugin]:
        return iter(self._plugins())

    def __len__(self) -> int:
        return len(self._plugins())

    def __getitem__(self, index: Any) -> Any:
        return self._plugins()[index]


async def _close(plugins: Sequence[Plugin]) -> None:
    with anyio.move_on_after(_CLOSING_SECONDS, shield=True):
        for plugin in plugins:
            await plugin.close()
