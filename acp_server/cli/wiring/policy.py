"""The policy."""

from collections.abc import Callable, Iterable
from pathlib import Path

from acp_server.agent.plugin import Plugin
from acp_server.cli.policy import rules_and_places
from acp_server.cli.wiring.checkers import SessionCheckers
from acp_server.cli.wiring.parts import Parts
from acp_server.plugins.policies import Policies
from acp_server.policy.engine import CheckedPolicy, Engine
from acp_server.policy.places import Places
from acp_server.policy.verdicts import Policy


def policy_and_plugins(
    parts: Parts, extension_folders: Callable[[], Iterable[Path]] = tuple
) -> tuple[Policy, Places, list[Plugin]]:
    opening = parts.opening
    library, places = rules_and_places(
        parts.configuration, parts.arguments, parts.scratch, opening.more_roots, extension_folders
    )
    checkers = SessionCheckers(parts, lambda: places.roots)
    engine = Engine(library, places, interactive=lambda: opening.user.present)
    policy = CheckedPolicy(engine, lambda specs: [*map(checkers.external, specs), checkers.conseca])
    return policy, places, [Policies(library, places), *checkers.plugins]
