"""What a safety checker is. It has a say after the rules, and can only tighten what they decide."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field
from typing import Any, Protocol

from acp_server.base.values import value_type
from acp_server.policy.verdicts import Action, Decision, Verdict

log = logging.getLogger(__name__)


class Checker(Protocol):
    async def check(self, action: Action) -> Verdict:
        """The verdict on a call. ALLOW means no objection. An exception denies the call."""
        ...


@value_type
class CheckerSpec:
    """The `checker` table of a `[[safety_checker]]`."""

    name: str
    external: bool = True
    config: Mapping[str, Any] = field(default_factory=dict)
    required_context: Sequence[str] = ()
    source: str = ""  # the file that holds it


async def objection(checkers: Iterable[Checker], action: Action) -> Verdict:
    """The first denial, or else every reason to ask, or else ALLOW."""
    questions = []
    for checker in checkers:
        try:
            verdict = await checker.check(action)
        except Exception as error:
            log.exception("A safety checker failed")
            return Verdict(Decision.DENY, f"A safety checker failed ({type(error).__name__}). See the log.")
        if verdict.decision is Decision.DENY:
            return verdict
        if verdict.decision is Decision.ASK:
            questions.append(verdict.reason)
    return Verdict(Decision.ASK, " ".join(questions)) if questions else Verdict(Decision.ALLOW)
