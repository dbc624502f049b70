"""Opening a session, and closing it."""

import contextlib
import os
import shutil
from collections.abc import AsyncIterator, Callable, Sequence
from typing import TYPE_CHECKING

import anyio

from acp_server import VERSION
from acp_server.agent.agent import Agent, Resources, UserHooks
from acp_server.agent.events import Notice
from acp_server.agent.host import SessionRequest
from acp_server.agent.models import Models
from acp_server.agent.observations import Observations
from acp_server.agent.options import SessionOptions
from acp_server.agent.plugin import Plugin
from acp_server.agent.resuming import close_interrupted_calls, interrupted_calls, recall_files, restore_controls
from acp_server.agent.services import Services
from acp_server.agent.session import Session
from acp_server.agent.steering import Steering
from acp_server.agent.turn import State
from acp_server.app.features import build_plugins
from acp_server.app.project import configuration_for, rules_and_places
from acp_server.app.turnstile import Turnstile
from acp_server.base.redaction import Redactor
from acp_server.config.configuration import Configuration
from acp_server.config.extension import Extension
from acp_server.conversations.journal import Journal
from acp_server.conversations.store import Store
from acp_server.features.extensions.active import ActiveExtensions
from acp_server.features.extensions.plugin import InstalledExtensions
from acp_server.features.ide.buffers import CompanionBuffers
from acp_server.features.settings.following import ControlsFollower, first_controls
from acp_server.models.meter import Meter
from acp_server.models.providers import Providers
from acp_server.models.recorded import Playback, Recorder
from acp_server.models.retry_limits import RetryLimits
from acp_server.models.wire import Model, Request
from acp_server.policy.checking import Checker, CheckerSpec
from acp_server.policy.engine import CheckedPolicy, PolicyEngine
from acp_server.policy.places import Places
from acp_server.workspace.ignoring import IgnoreOptions
from acp_server.workspace.ports import ChangeRecorder
from acp_server.workspace.view import View
from acp_server.workspace.workspace import Workspace
from ide_companion.link import Link

if TYPE_CHECKING:
    from acp_server.workspace.draft.draft import Draft

_CLOSING_SECONDS = 1


@contextlib.asynccontextmanager
async def open_session(
    request: SessionRequest,
    options: SessionOptions,
    providers: Providers,
    redactor: Redactor,
    turnstile: Turnstile | None = None,
    shared: State | None = None,
) -> AsyncIterator[Session]:
    """Sessions that share a `turnstile` take turns to open, and to begin a prompt."""
    turnstile = turnstile or Turnstile()
    await turnstile.wait()
    configuration = configuration_for(request.root, options, request.editor_folder)
    store = Store(hide=redactor.hide_known)
    controls = first_controls(configuration, options.approval_mode)

    async with (
        _open_journal(store, request) as journal,
        contextlib.aclosing(Models(providers, configuration, controls, journal.conversation)) as models,
    ):
        model = await _connect(models, request, options)
        async with anyio.create_task_group() as tasks:
            conversation, scratch = journal.conversation, store.scratch(journal.conversation.id)
            extensions = ActiveExtensions(configuration, options.extensions)
            await (installed := InstalledExtensions(extensions, redactor)).reload()
            rules, places = rules_and_places(configuration, options, scratch, request.more_roots, extensions)
            engine = PolicyEngine(rules, places, interactive=lambda: request.user.present)
            policy = CheckedPolicy(engine, lambda specs: _checkers(services, specs))
            plugins: list[Plugin] = []
            workspace = _workspace(
                request, configuration, places, plugins, lambda: _draft(services) if controls.in_draft else None
            )
            view, observations = View(workspace, conversation.seen), Observations()
            agent = Agent(
                conversation, view, model, controls, policy, request.user, plugins,
                route=lambda agent: _route(services, agent), role=request.role, report=observations.report,
                retry_limits=lambda: RetryLimits.of(configuration.settings),
                hooks=lambda: services.find(UserHooks), resources=lambda: services.find(Resources),
                editor_folder=request.editor_folder,
            )  # fmt: skip
            bundles = [Extension(path.name, "", path) for path in request.bundles]
            services: Services = Services(
                request, options, configuration, agent, models, model, rules, places, store, redactor, tasks, scratch,
                lambda: [*extensions.switched_on(), *bundles], observations, [journal, installed, workspace.companion],
                shared or State(),
            )  # fmt: skip
            steering = Steering()

            def start() -> None:
                plugins.extend([steering, _TakingTurns(turnstile), *build_plugins(services)])
                if not options.fake_responses:
                    models.warm_up(tasks)  # not before: imports in two threads slow each other

            try:
                ControlsFollower(services)
                session = Session(agent, steering, start)
                # An editor is answered before the features are imported, unless a card to replay needs its tool.
                if options.serves != "editor" or interrupted_calls(conversation):
                    session.start()
                _take_up(agent, journal, options)
                yield session
            finally:
                await _close(plugins)
                tasks.cancel_scope.cancel()
                workspace.close()


@contextlib.asynccontextmanager
async def _open_journal(store: Store, request: SessionRequest) -> AsyncIterator[Journal]:
    if request.resume is None:
        journal = Journal.new(store, request.root, request.new_id)
    else:
        journal = await anyio.to_thread.run_sync(Journal.resume, store, request.root, request.resume)
    try:
        yield journal
    finally:
        journal.close()
        if not store.has(journal.conversation.id):
            shutil.rmtree(store.scratch(journal.conversation.id), ignore_errors=True)


async def _connect(models: Models, request: SessionRequest, options: SessionOptions) -> Meter:
    """The model that every part of the session asks."""
    model: Model = Playback(options.fake_responses) if options.fake_responses else models.dispatcher
    if model is models.dispatcher:
        await models.connect(can_ask=request.user.present)
    if options.record_responses:
        model = Recorder(model, options.record_responses)
    return Meter(model, answering_model=models.available_models.answering_model)


def _workspace(
    request: SessionRequest,
    configuration: Configuration,
    places: Places,
    plugins: Sequence[Plugin],
    draft: "Callable[[], Draft | None]",
) -> Workspace:
    def ignoring() -> IgnoreOptions:
        wish = configuration.settings.context.file_filtering
        return IgnoreOptions(wish.respect_git_ignore, wish.respect_gemini_ignore, wish.custom_ignore_file_paths)

    def journal() -> ChangeRecorder | None:
        from acp_server.features.rewind.plugin import journal_among

        return journal_among(plugins)

    link = Link(request.root, os.environ, VERSION)  # not the settings' variables: a project must not name a companion
    return Workspace(
        request.root,
        request.files,
        companion=CompanionBuffers(link, request.client),
        roots=lambda: places.roots,
        ignoring=ignoring,
        secret_files=places.secret_files,
        journal=journal,
        draft=draft,
    )


def _draft(services: Services) -> "Draft":
    from acp_server.features.drafts.plugin import Drafts

    return services.find(Drafts).draft


async def _route(services: Services, agent: Agent) -> Request:
    from acp_server.features.routing.plugin import Router

    return await services.find(Router).next_request(agent)


def _checkers(services: Services, specs: Sequence[CheckerSpec]) -> Sequence[Checker]:
    from acp_server.features.checkers.builder import checkers_for

    return checkers_for(services, specs)


def _take_up(agent: Agent, journal: Journal, options: SessionOptions) -> None:
    """Go on from what the conversation's log holds, and store what comes next."""
    close_interrupted_calls(agent)
    recall_files(agent)
    # A server has the same flags every time. On a command line they are a fresh choice.
    chooses_model = bool(options.model) and not options.serves
    restore_controls(agent, mode=options.serves == "editor" or not options.approval_mode, model=not chooses_model)
    journal.follow(lambda text: agent.user.emit(Notice(text)))
    if chooses_model:
        agent.controls.choose_model(options.model)


class _TakingTurns(Plugin):
    def __init__(self, turnstile: Turnstile) -> None:
        self._turnstile = turnstile

    async def before_prompt(self, agent: Agent) -> None:
        await self._turnstile.wait()


async def _close(plugins: Sequence[Plugin]) -> None:
    with anyio.move_on_after(_CLOSING_SECONDS, shield=True):
        for plugin in plugins:
            await plugin.close()
