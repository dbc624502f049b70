"""The safety checkers that need more of a session than the call: external programs and Conseca."""

from collections.abc import Sequence

from acp_server.agent.plugin import Plugin
from acp_server.agent.services import Services
from acp_server.base.environment import command_environment
from acp_server.config.paths import gemini_dir, system_dir
from acp_server.features.checkers.conseca import Conseca
from acp_server.policy.checking import Checker, CheckerSpec


def build(services: Services) -> list[Plugin]:
    def is_on() -> bool:
        return services.configuration.settings.security.enable_conseca

    return [Conseca(services.model, services.request.root, services.redactor, is_on)]


def checkers_for(services: Services, specs: Sequence[CheckerSpec]) -> list[Checker]:
    """The checkers that rules name for a call, and Conseca, which allows all while it is off."""
    configuration, conseca = services.configuration, services.find(Conseca)
    if not specs:
        return [conseca]
    from acp_server.policy.external_checker import CheckerContext, ExternalChecker

    def environment() -> dict[str, str]:
        return command_environment(configuration.command_env, configuration.settings.variable_filter(strict=True))

    folders = [system_dir() / "checkers", gemini_dir() / "checkers"]
    context = CheckerContext(
        folders,
        lambda: services.places.roots,
        lambda: services.agent.conversation.contents,
        environment,
        services.redactor,
    )
    return [*(ExternalChecker(spec, context) for spec in specs), conseca]
