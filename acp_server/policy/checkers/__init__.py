"""Safety checkers that are programs of the user's."""

from acp_server.policy.checkers.external import CheckerContext, external_checker

__all__ = ["CheckerContext", "external_checker"]
