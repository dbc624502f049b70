"""`/skills`."""

import re

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import CommandError
from acp_server.base.markdown import code, inert, table
from acp_server.config.configuration import Configuration
from acp_server.config.definition_folders import DefinitionFolders, Tier
from acp_server.features.skills import managing
from acp_server.features.skills.files import Skill, is_disabled, why_off

_SCOPE = re.compile(r"(?:^|\s)--scope[ =]+(user|workspace)\b")
_USAGE = "Use `/skills list [all] [nodesc]`, `enable NAME`, `disable NAME`, `link FOLDER` or `reload`."


def answer(agent: Agent, typed: str, definition_folders: DefinitionFolders[Skill], configuration: Configuration) -> str:
    if reason := why_off(configuration.settings):
        raise CommandError(reason)
    tier = Tier(scope[1]) if (scope := _SCOPE.search(typed)) else Tier.USER
    verb, _, rest = _SCOPE.sub("", typed).strip().partition(" ")
    verb, rest = verb.lower(), rest.strip().strip("\"'")
    match verb:
        case "" | "list" | "all" | "nodesc":
            return _listing(definition_folders, configuration, typed.lower().split())
        case "reload" | "refresh":
            definition_folders.reload()
            return _listing(definition_folders, configuration, [])
        case "link" if rest:
            said = managing.link(agent.view.workspace.resolve(rest), configuration.project, tier)
            definition_folders.reload()
            return "\n\n".join(map(inert, said))
        case "enable" | "disable" if rest:
            name = next((name for name in definition_folders.stock.items if name.casefold() == rest.casefold()), None)
            if name is None:
                raise CommandError(f"There is no skill named {code(rest[:100])}. `/skills list all` shows them.")
            managing.switch([name], configuration.project, tier, on=verb == "enable")
            configuration.reload()
            return inert(managing.outcome(name, configuration, wanted_on=verb == "enable"))
    raise CommandError(_USAGE)


def _listing(definition_folders: DefinitionFolders[Skill], configuration: Configuration, words: list[str]) -> str:
    columns = 3 if "nodesc" in words else 4
    rows = [
        [code(name), inert(skill.folder.owner), state, inert(skill.description)][:columns]
        for name, skill in definition_folders.stock.items.items()
        if "all" in words or skill.folder.tier is not Tier.BUILT_IN
        for state in ["off" if is_disabled(name, configuration.settings) else "on"]
    ]
    nothing = "You have no skills of your own. `/skill-creator` helps to write one."
    listing = table(["Skill", "From", "State", "Use"][:columns], rows) if rows else nothing
    return "\n\n".join([listing, *map(inert, definition_folders.stock.problems)])
