"""`/policies` and `/directory`, and telling the user what is wrong with a policy file."""

import os
from collections.abc import Sequence
from pathlib import Path

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Command, CommandError, Plugin
from acp_server.agent.services import Services
from acp_server.base.markdown import code, inert, table
from acp_server.base.told import Told
from acp_server.policy.explain import conditions, rank
from acp_server.policy.live_rules import LiveRules
from acp_server.policy.places import Places

MAX_RULES_LISTED = 300


class Policies(Plugin):
    def __init__(self, live_rules: LiveRules, places: Places) -> None:
        self._rules, self._places = live_rules, places
        self._told = Told()

    def commands(self) -> Sequence[Command]:
        return [
            Command("policies", "List the rules by rank, or forget your approvals", self._policies, "[forget]"),
            Command("directory", "Show the workspace's folders, or add some", self._directory, "[add FOLDER, ...]"),
        ]

    async def before_prompt(self, agent: Agent) -> None:
        self._tell(agent)

    async def before_step(self, agent: Agent) -> None:
        if agent.name is None:
            self._tell(agent)

    async def instructions(self, agent: Agent) -> str:
        return "\n".join(f"The workspace also holds the folder {root}" for root in self._places.roots[1:])

    def _tell(self, agent: Agent) -> None:
        for problem in self._told.new_among(self._problems()):
            agent.notice(problem)

    def _problems(self) -> list[str]:
        current = self._rules.current
        return [*(f"{fault} Until that is mended, every change asks." for fault in current.faults), *current.warnings]

    async def _policies(self, agent: Agent, rest: str) -> str:
        match rest.strip().lower():
            case "" | "list":
                return self._listing()
            case "forget":
                self._rules.forget_approvals()
                return "The approvals for this conversation and this project are forgotten."
        raise CommandError("Use /policies, or /policies forget.")

    def _listing(self) -> str:
        current = self._rules.current
        rows = [(r.rank, str(r.decision), r.when, r.source) for r in current.rulebook.rules]
        rows += [(r.rank, f"check by {code(r.spec.name)}", r.when, r.spec.source) for r in current.checkers.rules]
        cells = [
            (rank(number), decision, code(conditions(when)), code(source))
            for number, decision, when, source in rows[:MAX_RULES_LISTED]
        ]
        more = [f"And {len(rows) - len(cells):,} more."] if len(rows) > len(cells) else []
        hint = "The first rule that matches decides. `acp-server policy check TOOL ARGS` explains one call."
        return "\n\n".join(
            [table(["Rank", "Decision", "Calls", "From"], cells), *more, hint, *map(inert, self._problems())]
        )

    async def _directory(self, agent: Agent, rest: str) -> str:
        verb, _, names = rest.strip().partition(" ")
        if verb.lower() == "add" and names.strip():
            self._places.added += self._folders(names)
        elif verb.lower() not in ("", "show"):
            raise CommandError("Use /directory, or /directory add FOLDER. Separate several folders with commas.")
        return "The workspace's folders:\n\n" + "\n".join(f"- {code(str(root))}" for root in self._places.roots)

    def _folders(self, names: str) -> list[Path]:
        def folder(name: str) -> Path:
            return self._places.resolve(name.strip().strip("\"'"))

        if os.path.isdir(folder(names)):  # its name may hold a comma
            return [folder(names)]
        folders = [folder(name) for name in names.split(",") if name.strip()]
        for path in folders:
            if not os.path.isdir(path):
                raise CommandError(f"{path} is not a folder, so nothing was added.")
        return folders


def build(services: Services) -> list[Plugin]:
    return [Policies(services.rules, services.places)]
