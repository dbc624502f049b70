"""Safety checkers that are programs of the user's."""

from acp_server.policy.checkers.external import Surroundings, external_checker

__all__ = ["Surroundings", "external_checker"]
