"""Keeps a session's settings, mode, model and known secrets in step with the files."""

import contextlib
import os

import anyio

from acp_server.agent.agent import Agent, Controls
from acp_server.agent.events import ControlsChanged, Notice
from acp_server.agent.plugin import Plugin
from acp_server.agent.services import Services
from acp_server.base.proxy_secrets import proxy_secrets
from acp_server.base.redaction import Redactor
from acp_server.config.configuration import Configuration
from acp_server.config.env_files import project_env_paths, read_first, user_env_paths
from acp_server.config.files import ConfigError
from acp_server.config.layers import Scope
from acp_server.config.sandbox_wish import sandbox_wish
from acp_server.models.access import KEY_VARIABLES
from acp_server.models.built_in import built_in_key_variables
from acp_server.models.catalog import model_choice
from acp_server.models.headers import extra_headers, secrets_in
from acp_server.policy.modes import Mode

_OPENING_SECONDS = 0.5


def first_controls(configuration: Configuration, flag: Mode | None) -> Controls:
    """A bad model in a flag or variable is refused. One in a file is passed over, and named by `ControlsFollower`."""
    settings, value = configuration.settings, configuration.snapshot.values.get("model.name")
    model = model_choice(settings.model.name if value and value.scope is Scope.PROCESS else None)
    return Controls(flag or Mode(settings.general.default_approval_mode), model, mode_was_chosen=flag is not None)


def barred_modes(configuration: Configuration, sandbox_flag: str | bool | None) -> dict[Mode, str]:
    """The modes that settings forbid, and why."""
    settings, barred = configuration.settings, {}
    if settings.yolo_disabled:
        key = "admin.secureModeEnabled" if settings.admin.secure_mode_enabled else "security.disableYoloMode"
        source = configuration.snapshot.values[key].sources[-1]
        barred[Mode.YOLO] = f"YOLO mode is switched off by `{key}` in {source}."
    if not settings.general.plan.enabled:
        barred[Mode.PLAN] = "Plan mode is switched off by `general.plan.enabled`."
    if (wish := sandbox_wish(configuration, sandbox_flag)) is False:
        barred[Mode.SANDBOXED] = "Sandboxed mode needs the sandbox, which is switched off."
    elif wish is None and os.name == "nt":
        barred[Mode.SANDBOXED] = "Sandboxed mode needs a sandbox. On Windows, choose a container with `tools.sandbox`."
    return barred


class ControlsFollower:
    """Applies the settings at once, since the editor is told the mode and the model, and again at each change."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._settings = services.configuration.settings
        self._model_name: str | None = None
        self.apply()
        services.configuration.on_change(self.apply)

    def apply(self) -> None:
        services = self._services
        before, self._settings = self._settings, services.configuration.settings
        learn_keys(services.configuration, services.redactor)

        shown = (services.agent.controls.mode, services.agent.controls.model)
        self._follow_mode(default_changed=before.general.default_approval_mode != self._default_mode)
        self._follow_model()
        if shown != (services.agent.controls.mode, services.agent.controls.model):
            services.request.user.emit(ControlsChanged())

    @property
    def _default_mode(self) -> str:
        return self._settings.general.default_approval_mode

    def _follow_model(self) -> None:
        services, name = self._services, self._settings.model.name
        if name == self._model_name or services.agent.controls.model_was_chosen:
            return
        self._model_name = name
        try:
            services.agent.controls.model = model_choice(name)
        except ConfigError as error:
            source = services.configuration.snapshot.values["model.name"].sources[-1]
            services.request.user.emit(
                Notice(f"{source}: {error} Until then, the model is {services.agent.controls.model}.")
            )

    def _follow_mode(self, *, default_changed: bool) -> None:
        controls = self._services.agent.controls
        if default_changed and not controls.mode_was_chosen:
            controls.mode = Mode(self._default_mode)
        controls.barred = barred_modes(self._services.configuration, self._services.options.sandbox)
        if reason := controls.barred.get(controls.mode):
            controls.mode = Mode.DEFAULT
            self._services.request.user.emit(Notice(f"{reason} Edits and commands are asked about instead."))


def learn_keys(configuration: Configuration, redactor: Redactor) -> None:
    """Make every key a known secret, even if unused: the model can read its file."""
    files = list(filter(None, map(read_first, (user_env_paths(), project_env_paths(configuration.project)))))
    of_servers = [server.env for server in configuration.settings.mcp_servers.values()]
    own = (*built_in_key_variables(), *configuration.settings.acp_server.key_variables)
    for variables in (configuration.snapshot.variables, *(file.variables for file in files), *of_servers):
        for name in (*KEY_VARIABLES, *own):
            if not (key := variables.get(name, "")).startswith("$"):
                redactor.learn(key.strip())
    for variables in (configuration.env, *(file.variables for file in files)):
        redactor.learn(*proxy_secrets(variables))
    with contextlib.suppress(ConfigError):  # the first request says what is wrong with them
        redactor.learn(*secrets_in(extra_headers(configuration.env, None)))
    for name in own:
        redactor.learn(configuration.env.get(name, "").strip())


class Reloading(Plugin):
    """Reads the files again when they change, and before each prompt."""

    def __init__(self, configuration: Configuration) -> None:
        self._configuration = configuration
        self._prompted = anyio.Event()

    async def follow(self) -> None:
        """Follow the files until cancelled. Let the session open first, and then catch up."""
        with anyio.move_on_after(_OPENING_SECONDS):
            await self._prompted.wait()
        await self._configuration.follow()

    async def before_prompt(self, agent: Agent) -> None:
        self._configuration.refresh()
        self._prompted.set()


def build(services: Services) -> list[Plugin]:
    reloading = Reloading(services.configuration)
    services.tasks.start_soon(reloading.follow)
    return [reloading]
