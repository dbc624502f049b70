"""Switching telemetry on and off as settings say."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from acp_server.agent.agent import Agent
from acp_server.agent.events import Notice
from acp_server.agent.observations import Observations, unobserved
from acp_server.agent.plugin import Call, Plugin
from acp_server.agent.services import Services
from acp_server.agent.tool import Result
from acp_server.base.redaction import Redactor
from acp_server.base.threads import in_thread
from acp_server.config.configuration import Configuration
from acp_server.config.files import ConfigError
from acp_server.config.sections.telemetry import Telemetry
from acp_server.models.headers import secrets_in
from acp_server.models.meter import Meter
from acp_server.models.wire import Part

if TYPE_CHECKING:
    from acp_server.features.telemetry.signals import Signals
    from acp_server.features.telemetry.subscriber import Subscriber


def build(services: Services) -> list[Plugin]:
    def describe() -> dict[str, object]:
        servers, extensions = services.configuration.settings.mcp_servers, services.extensions()
        return {
            "debug_mode": services.options.debug,
            "mcp_servers": ",".join(servers),
            "mcp_servers_count": len(servers),
            "extensions": ",".join(extension.name for extension in extensions),
            "extensions_count": len(extensions),
        }

    return [TelemetrySwitch(services.configuration, services.model, services.redactor, services.observations, describe)]


def _missing_extra() -> str:
    from acp_server.base.installation import how_to_add

    return f"It needs the `telemetry` extra: {how_to_add('telemetry')}, and restart."


class TelemetrySwitch(Plugin):
    """Looks at the settings before each prompt. Until they say so, it imports nothing."""

    def __init__(
        self,
        configuration: Configuration,
        meter: Meter,
        redactor: Redactor,
        observations: Observations,
        describe: Callable[[], Mapping[str, object]] = dict,
    ) -> None:
        self._configuration, self._meter, self._redactor, self._describe = configuration, meter, redactor, describe
        self._observations = observations
        self._applied: Telemetry | None = None
        self._subscriber: Subscriber | None = None

    async def before_prompt(self, agent: Agent) -> None:
        settings = self._configuration.settings.telemetry
        if settings != self._applied:
            if signals := self._detach():
                signals.shut_down()
            if settings.enabled:
                await self._attach(agent, settings)
            self._applied = settings
            self._observations.send_to(self._subscriber.observe if self._subscriber else unobserved)
        if self._subscriber:
            self._subscriber.begin_prompt()

    async def before_turn(self, agent: Agent, prompt: Sequence[Part]) -> Sequence[Part]:
        if self._subscriber:
            self._subscriber.begin_turn(agent)
        return prompt

    async def before_step(self, agent: Agent) -> None:
        if self._subscriber:
            self._subscriber.follow_controls()

    async def after_call(self, agent: Agent, call: Call, result: Result) -> Result:
        if self._subscriber:
            self._subscriber.call_ran()
        return result

    def after_prompt(self, agent: Agent) -> None:
        if self._subscriber:
            self._subscriber.end_prompt()

    async def close(self) -> None:
        if signals := self._detach():
            await signals.close()

    async def _attach(self, agent: Agent, settings: Telemetry) -> None:
        self._redactor.learn(*secrets_in((settings.otlp_headers or {}).items()))
        try:
            signals = await in_thread(self._open, settings)
        except (ModuleNotFoundError, ConfigError) as error:
            cause = error if isinstance(error, ConfigError) else _missing_extra()
            agent.user.emit(Notice(self._redactor.hide(f"Telemetry is not being sent. {cause}")))
            return
        from acp_server.features.telemetry.subscriber import Subscriber

        about = {**self._describe(), "log_user_prompts_enabled": settings.log_prompts}
        self._subscriber = Subscriber(signals, agent, self._meter, about)

    def _open(self, settings: Telemetry) -> "Signals":
        from acp_server.features.telemetry.exporters import exporters_for
        from acp_server.features.telemetry.signals import Signals

        exporters = exporters_for(settings, self._configuration.env, self._configuration.root)
        return Signals(exporters, settings, self._redactor.hide)

    def _detach(self) -> "Signals | None":
        subscriber, self._subscriber = self._subscriber, None
        if not subscriber:
            return None
        self._observations.send_to(unobserved)
        subscriber.leave()
        return subscriber.signals
