"""A session's way to its models, and the list of them."""

import contextlib
from typing import TYPE_CHECKING

from anyio.abc import TaskGroup

from acp_server.agent.agent import Controls
from acp_server.agent.plugin import Plugin
from acp_server.agent.user import User
from acp_server.cli.wiring.settings import connect
from acp_server.config.configuration import Configuration
from acp_server.models.access import NoAccessError
from acp_server.models.gemini import Gemini
from acp_server.models.lineup import Lineup, own_models
from acp_server.models.providers import Line, allowed_access
from acp_server.models.switchboard import OwnEndpoints, Switchboard
from acp_server.models.wire import Model
from acp_server.plugins.lineup import LineupFollower

if TYPE_CHECKING:
    from acp_server.config.loading import Snapshot
    from acp_server.models.presets import Presets


class LivePresets:
    """`modelConfigs` as it now stands. None, and nothing imported, for whoever has not set it."""

    def __init__(self, configuration: Configuration) -> None:
        self._configuration = configuration
        self._snapshot: Snapshot | None = None
        self._presets: Presets | None = None
        self._names: set[str] = set()  # all that were ever aliases, since settings can change under a choice

    def __call__(self) -> "Presets | None":
        if (snapshot := self._configuration.snapshot) is not self._snapshot:
            self._snapshot, self._presets = snapshot, None
            has_faults = snapshot.broken or any(key.startswith("modelConfigs") for key in snapshot.faulty)
            if has_faults or self._names or snapshot.settings.model_configs.model_fields_set:
                from acp_server.models.preset_losses import losses
                from acp_server.models.presets import Presets

                lost = losses(snapshot.faulty, whole_file=bool(snapshot.broken))
                self._presets = Presets(snapshot.values, frozenset(self._names), lost)
                self._names.update(self._presets.aliases)
        return self._presets


class Models:
    def __init__(self, line: Line, configuration: Configuration, controls: Controls) -> None:
        self.line, self._configuration = line, configuration
        self._endpoints = OwnEndpoints(configuration.env)
        self._gemini: Gemini | None = None
        self.lineup = controls.lineup = Lineup(
            lambda: own_models(configuration.settings),
            lambda: line.has_access,
            lambda: controls.model,
            self._may_lack_providers,
            LivePresets(configuration),
            lambda: controls.meant_own_model,
        )
        self.switchboard: Model = Switchboard(self.lineup, line, self._endpoints)

    async def connect(self, *, can_ask: bool) -> None:
        """Raises `NoAccessError` if there is no model at all."""
        try:
            self._gemini = await connect(self.line, self._configuration, can_ask=can_ask)
        except NoAccessError:
            if not self.lineup.own():
                raise

    def plugin(self, user: User) -> Plugin:
        follower = LineupFollower(self.lineup, self.line, user)
        self._configuration.on_change(follower.show_changes)
        return follower

    def warm_up(self, tasks: TaskGroup) -> None:
        """Only the libraries that the first prompt will need."""
        own = self.lineup.own_for(self.lineup.meant(self.lineup.chosen()))
        if first := own or self.lineup.own().get(self._configuration.settings.acp_server.routing.classifier):
            tasks.start_soon(self._endpoints.warm_up, first)
        if self._gemini and not own:
            tasks.start_soon(self._gemini.warm_up)

    async def aclose(self) -> None:
        """Gemini's clients are the host's, and outlive the session."""
        await self._endpoints.aclose()

    def describe(self) -> str:
        own = ", ".join(dict.fromkeys(model.address for model in self.lineup.own().values()))
        if not own:
            return self.line.describe()
        return f"{self.line.describe()}, and your own models at {own}" if self.line.has_access else f"only {own}"

    def _may_lack_providers(self) -> bool:
        snapshot = self._configuration.snapshot
        return bool(snapshot.broken) or any(key in snapshot.faulty for key in ("acpServer", "acpServer.providers"))


def listed_models(configuration: Configuration) -> list[tuple[str, str, str]]:
    """The id, name and description of each model that the picker would offer. Contacts nobody."""
    access = None
    with contextlib.suppress(NoAccessError):
        access = allowed_access(configuration.env, configuration.settings.security.auth)
    return Lineup(
        lambda: own_models(configuration.settings), lambda: access is not None, presets=LivePresets(configuration)
    ).choices()
