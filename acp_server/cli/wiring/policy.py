"""The policy."""

from acp_server.agent.plugin import Plugin
from acp_server.cli.wiring.parts import Parts
from acp_server.policy.by_mode import ModePolicy
from acp_server.policy.verdicts import Policy


def policy_and_plugins(parts: Parts) -> tuple[Policy, list[Plugin]]:
    return ModePolicy([parts.opening.root, *parts.opening.more_roots, parts.scratch]), []
