"""Asks whether to trust the folder, when there is something to trust, and answers `/permissions`."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Command, CommandError, Plugin
from acp_server.agent.services import Services
from acp_server.agent.user import Option, ask
from acp_server.base.display import Markdown
from acp_server.base.markdown import code, inert
from acp_server.config import held
from acp_server.config.configuration import Configuration
from acp_server.config.files import ConfigError
from acp_server.config.masking import shown
from acp_server.config.offers import Offer, offers, variables_offer
from acp_server.config.overview import trust_summary
from acp_server.config.paths import is_home
from acp_server.config.trust import remember

MAX_ITEMS_LISTED = 40  # for one file or folder
MAX_ITEM_LENGTH = 600

_ALWAYS = Option("trust", "Trust this folder", lasting=True)
_ONCE = Option("trust-once", "Trust it for this conversation")
_NOT_NOW = Option("not-now", "Not now", allows=False)
_NEVER = Option("distrust", "Don't trust this folder", allows=False, lasting=True)
_ACCEPT = Option("accept", "Accept these policies", lasting=True)
_USE_SERVERS = Option("accept", "Use these servers", lasting=True)
_USAGE = (
    "Change it with `/permissions trust`, `/permissions parent` (trust the folder above) or `/permissions distrust`."
)

log = logging.getLogger(__name__)


class FolderTrust(Plugin):
    def __init__(self, configuration: Configuration, servers: Callable[[], Sequence[str]] = tuple) -> None:
        """`servers` names the MCP servers that wait only for a yes: the user's own, or after trust `.mcp.json`'s."""
        self._configuration, self._servers = configuration, servers
        self._put_off = False
        self._declined_policies = self._declined_servers = ""

    def commands(self) -> Sequence[Command]:
        hint = "trust, parent or distrust"
        return [Command("permissions", "Show or change whether this folder is trusted", self._permissions, hint)]

    async def before_prompt(self, agent: Agent) -> None:
        try:
            if not self._configuration.snapshot.trust.source and not self._put_off:
                await self._ask_about_folder(agent)
            if self._configuration.trusted:
                await self._check_policies(agent)
                await self._check_servers(agent)
        except ConfigError as error:
            agent.notice(f"{error} Your answer holds for this conversation only.")

    async def _ask_about_folder(self, agent: Agent) -> None:
        configuration = self._configuration
        mcp_file = configuration.snapshot.mcp_file
        found, servers = offers(configuration.project, mcp_file), self._servers()
        if not found and not (servers and agent.user.present):
            return
        if not agent.user.present:
            self._put_off = True
            names = ", ".join(code(self._name(offer.path)) for offer in found)
            agent.notice(f"This folder is not trusted, so these do not apply: {names}. `--skip-trust` trusts it.")
            return
        folder, reasons = code(str(configuration.project)), []
        if found:
            reasons.append(
                f"{folder} has configuration of its own. If you trust it, it can run commands "
                f"unasked and choose where your prompts and key are sent.\n\n{self._listing(found)}"
            )
        if servers:
            reasons.append(
                f"These MCP servers of yours would start in {folder}, where a launcher such as `npx` prefers "
                f"the folder's own code: {', '.join(map(code, servers))}."
            )
        # A lasting answer about the home folder would decide for every project below it.
        options = [_ONCE, _NOT_NOW] if is_home(configuration.project) else [_ALWAYS, _ONCE, _NOT_NOW, _NEVER]
        seen = configuration.snapshot.trust.policies
        chosen = await ask(agent.user, "Trust this folder?", [Markdown("\n\n".join(reasons))], options)
        if chosen == _NOT_NOW:
            self._put_off = True
        elif chosen:
            configuration.decide_trust(chosen.allows, lasting=chosen.lasting, policies=seen)
            if chosen.allows and mcp_file:
                configuration.accept_servers(mcp_file.digest)

    async def _check_servers(self, agent: Agent) -> None:
        file = self._configuration.snapshot.mcp_file
        if not (file and file.waiting) or file.digest == self._declined_servers or not (waiting := self._servers()):
            return
        text = (
            f"This folder's {code(file.path.name)} is new or has changed. Its servers run with your rights, outside "
            f"the sandbox, and get the variables that it names.\n\n{self._listing([Offer(file.path, file.listing())])}"
        )
        chosen = await ask(agent.user, "Use this folder's MCP servers?", [Markdown(text)], [_USE_SERVERS, _NOT_NOW])
        if chosen == _USE_SERVERS:
            self._configuration.accept_servers(file.digest)
        elif chosen or not agent.user.present:
            self._declined_servers = file.digest
            names = ", ".join(code(name[:100]) for name in waiting[:MAX_ITEMS_LISTED])
            agent.notice(f"These servers of {code(file.path.name)} are off until `/permissions trust`: {names}.")

    async def _check_policies(self, agent: Agent) -> None:
        configuration = self._configuration
        trust = configuration.snapshot.trust
        if trust.accepted_policies is None and not trust.fixed:
            self._note_first_policies(trust.policies)
        if not trust.policies_changed or trust.policies == self._declined_policies:
            return
        covered = [*configuration.project_policy_files(), *configuration.project_hook_scripts()]
        changed = [Offer(file, []) for file in covered]
        if grants := configuration.snapshot.project_grants:
            items = [f"{key} = {shown(value, dict(configuration.env))}" for key, value in grants.items()]
            changed.append(Offer(configuration.project / ".gemini" / "settings.json", items))
        what, off = "policies or hooks", "allow rules and hooks"
        if (env := configuration.snapshot.project_env) and env.steering:
            changed.append(variables_offer(env.path, env.steering))
            what, off = "policies, hooks or variables", "allow rules, hooks and `.env`"
        files = self._listing(changed)
        text = f"This folder's {what} are not those you accepted. They can run things unasked.\n\n{files}"
        chosen = await ask(agent.user, "Accept the changed policies?", [Markdown(text)], [_ACCEPT, _NOT_NOW])
        if chosen == _ACCEPT:
            configuration.accept_policies(trust.policies)
        elif chosen or not agent.user.present:
            self._declined_policies = trust.policies
            agent.notice(f"This folder's policies have changed. Its {off} are off until `/permissions trust`.")

    def _note_first_policies(self, digest: str) -> None:
        """The folder was trusted elsewhere, so its policies as first seen are the ones to compare with."""
        try:
            self._configuration.accept_policies(digest)
        except ConfigError as error:
            log.warning("%s", error)

    async def _permissions(self, agent: Agent, word: str) -> str:
        configuration, word = self._configuration, word.lower()
        if word not in ("", "trust", "parent", "distrust"):
            raise CommandError(f"There is no choice {code(word[:100])}. {_USAGE}")
        places = configuration.sources()
        waiting = [change for change in held.waiting() if any(map(change.path.is_relative_to, places))]
        accepted = [Offer(change.path, []) for change in waiting]
        if word == "trust" and waiting:
            configuration.release(waiting)
        if word == "trust" and configuration.snapshot.trust.fixed and (accepted := accepted + self._accept_servers()):
            return f"Accepted:\n\n{self._listing(accepted)}"
        if word and configuration.snapshot.trust.fixed:
            raise CommandError(f"{trust_summary(configuration)} That cannot be changed from here.")
        if word == "parent":
            remember({configuration.project.resolve().parent: True}, {})
        if word:
            configuration.decide_trust(word != "distrust", lasting=True)
        if word and configuration.trusted:
            configuration.accept_policies(configuration.snapshot.trust.policies)
            self._accept_servers()
        usage = "" if configuration.snapshot.trust.fixed else _USAGE
        found = offers(configuration.project, configuration.snapshot.mcp_file)
        return "\n\n".join(filter(None, [inert(trust_summary(configuration)), self._listing(found), usage]))

    def _accept_servers(self) -> list[Offer]:
        """Accept `.mcp.json` if it waits, and give what was accepted."""
        file = self._configuration.snapshot.mcp_file
        if not (file and file.waiting and self._configuration.trusted):
            return []
        self._configuration.accept_servers(file.digest)
        return [Offer(file.path, file.listing())]

    def _listing(self, found: Sequence[Offer]) -> str:
        lines = []
        for offer in found:
            lines.append(f"- {code(self._name(offer.path))}")
            for item in offer.items[:MAX_ITEMS_LISTED]:
                lines.append(f"  - {code(item[:MAX_ITEM_LENGTH])}{' (cut short)' * (len(item) > MAX_ITEM_LENGTH)}")
            if len(offer.items) > MAX_ITEMS_LISTED:
                lines.append(f"  - and {len(offer.items) - MAX_ITEMS_LISTED} more")
        return "\n".join(lines)

    def _name(self, path: Path) -> str:
        root = self._configuration.project
        return str(path.relative_to(root) if path.is_relative_to(root) else path)


def build(services: Services) -> list[Plugin]:
    return [
        FolderTrust(services.configuration, lambda: [name for names in services.awaiting_trust for name in names()])
    ]
