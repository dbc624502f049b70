"""Asking once before a project's agent, or the browser, first runs. Answers go with those on trust, by fingerprint."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import anyio

from acp_server.agent.agent import Agent
from acp_server.agent.events import Notice
from acp_server.agent.tool import ToolError
from acp_server.agent.user import Option, ask
from acp_server.base.display import Block, Markdown, Verbatim
from acp_server.base.markdown import code
from acp_server.config.configuration import Configuration
from acp_server.config.files import ConfigError
from acp_server.config.paths import state_dir
from acp_server.config.trust import accepted_digest, fingerprint, remember
from acp_server.features.subagents.definition import AgentKind, Definition

_OPTIONS = (Option("allow", "Use this agent", lasting=True), Option("reject", "Reject", allows=False))
_BROWSER = (
    "It starts `chrome-devtools-mcp`, fetching it with `npx` if it is not installed, and acts with the sign-ins of "
    "the browser's profile. What is on the pages goes to the model."
)


class Consent:
    def __init__(self, configuration: Configuration) -> None:
        self._configuration = configuration
        self._given: set[tuple[Path, str]] = set()
        self._asking = anyio.Lock()  # or parallel calls of one agent would each ask

    async def require(self, caller: Agent, definition: Definition) -> None:
        """Raises `ToolError` unless the agent may run."""
        origin = definition.origin
        if definition.kind is AgentKind.BROWSER:
            options = self._configuration.settings.agents.browser
            facts = {
                "Session": options.session_mode,
                "Profile": options.profile_path,
                "Sites": ", ".join(options.allowed_domains),
            }
            blocks: list[Block] = [Markdown(_BROWSER), _listing(facts)]
            await self._require(caller, definition.name, state_dir() / "browser", fingerprint([], facts), blocks)
        elif origin.path and origin.digest:
            words = f"{code(str(origin.path))} is new or has changed. You are asked again if it changes."
            await self._require(caller, definition.name, origin.path, origin.digest, _shown(words, definition))

    async def _require(self, caller: Agent, name: str, key: Path, digest: str, blocks: Sequence[Block]) -> None:
        async with self._asking:
            if (key, digest) in self._given or _is_stored(key, digest):
                return
            if not caller.user.present:
                trust = self._configuration.snapshot.trust
                if trust.trusted and trust.fixed:
                    return
                raise ToolError(f"{name} has not been accepted, and there is nobody to ask. `--skip-trust` accepts it.")
            chosen = await ask(caller.user, f"Use the agent {name}?", blocks, _OPTIONS)
            if not (chosen and chosen.allows):
                raise ToolError(
                    f"The user did not accept the agent {name}. Go on without it.",
                    shown="You did not accept this agent.",
                )
            self._given.add((key, digest))
            try:
                remember({}, {key: digest})
            except ConfigError as error:
                caller.user.emit(Notice(f"{error} Your answer holds for this conversation only."))


def _is_stored(key: Path, digest: str) -> bool:
    try:
        return accepted_digest(key) == digest
    except ConfigError:  # reported with the settings' problems
        return False


def _shown(words: str, definition: Definition) -> list[Block]:
    facts = {"Description": definition.description}
    if remote := definition.remote:
        facts["Card"] = remote.card_url or remote.card_json or ""
        values = (remote.auth or {}).values()
        facts["Signs in with"] = ", ".join(text for text in map(str, values) if text.startswith(("!", "$")))
    else:
        facts["Tools"] = ", ".join(definition.tools) or "none"
    for name, server in definition.servers.items():
        args = server.get("args")
        command = [server.get("command"), *(args if isinstance(args, list) else [args])]
        address = server.get("url") or server.get("httpUrl") or server.get("http_url")
        facts[f"MCP server {name}"] = shlex.join(str(word) for word in [*command, address] if word)
    return [Markdown(words), _listing(facts), *([Verbatim(definition.role, "markdown")] if definition.role else [])]


def _listing(facts: dict[str, str]) -> Verbatim:
    return Verbatim("\n".join(f"{name}: {value}" for name, value in facts.items() if value))
