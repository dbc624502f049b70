"""The policy."""

from acp_server.agent.plugin import Plugin
from acp_server.agent.services import Services
from acp_server.app.project import rules_and_places
from acp_server.features.checkers.builder import SessionCheckers
from acp_server.features.extensions.active import ActiveExtensions
from acp_server.features.policies.plugin import Policies
from acp_server.policy.engine import CheckedPolicy, Engine
from acp_server.policy.places import Places
from acp_server.policy.verdicts import Policy


def policy_and_plugins(
    parts: Services, active_extensions: ActiveExtensions | None = None
) -> tuple[Policy, Places, list[Plugin]]:
    opening = parts.opening
    library, places = rules_and_places(
        parts.configuration, parts.options, parts.scratch, opening.more_roots, active_extensions
    )
    parts.workspace.roots = lambda: places.roots
    parts.workspace.secret_files = places.secret_files
    checkers = SessionCheckers(parts, lambda: places.roots)
    engine = Engine(library, places, interactive=lambda: opening.user.present)
    policy = CheckedPolicy(engine, lambda specs: [*map(checkers.external, specs), checkers.conseca])
    return policy, places, [Policies(library, places), *checkers.plugins]
