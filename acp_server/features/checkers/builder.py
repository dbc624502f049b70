"""The safety checkers that need more of a session than the call: external programs and Conseca."""

from collections.abc import Callable, Sequence
from pathlib import Path

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Plugin
from acp_server.agent.services import Services
from acp_server.base.environment import command_environment
from acp_server.config.paths import gemini_dir, system_dir
from acp_server.conversations.conversation import Conversation
from acp_server.features.checkers.conseca import Conseca
from acp_server.models.wire import Content
from acp_server.policy.checkers import CheckerContext, external_checker
from acp_server.policy.checking import Checker, CheckerSpec


class SessionCheckers:
    """`plugins` must be among the session's. `conseca` is for every call, and objects to none while switched off."""

    def __init__(self, parts: Services, roots: Callable[[], Sequence[Path]]) -> None:
        configuration = parts.configuration

        def environment() -> dict[str, str]:
            return command_environment(configuration.command_env, configuration.settings.variable_filter(strict=True))

        history = _History()
        folders = [system_dir() / "checkers", gemini_dir() / "checkers"]
        self._context = CheckerContext(folders, roots, history.contents, environment, parts.redactor)
        self.conseca = Conseca(
            parts.model, parts.opening.root, parts.redactor, lambda: configuration.settings.security.enable_conseca
        )
        self.plugins: list[Plugin] = [history, self.conseca]

    def external(self, spec: CheckerSpec) -> Checker:
        return external_checker(spec, self._context)


class _History(Plugin):
    """The policy is made before the agent, whose history the checkers are shown."""

    def __init__(self) -> None:
        self._conversation: Conversation | None = None

    async def before_prompt(self, agent: Agent) -> None:
        self._conversation = agent.conversation

    def contents(self) -> list[Content]:
        return self._conversation.contents if self._conversation else []
