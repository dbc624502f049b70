"""Rules and rulings in plain words. Pure."""

import json
from collections.abc import Iterator

from acp_server.policy.engine import Ruling
from acp_server.policy.rules import Conditions, Rule
from acp_server.policy.verdicts import Decision


def rank(thousandths: int) -> str:
    return f"{thousandths / 1000:.3f}"


def conditions(when: Conditions) -> str:
    clauses = [
        ("server", when.mcp_server),
        ("except", ", ".join(sorted(when.except_servers))),
        ("starting", " or ".join(f'"{prefix}"' for prefix in when.prefixes)),
        ("exactly", when.line and json.dumps(when.line, ensure_ascii=False)),
        ("in the folder", when.folder),
        ("that", when.only_looks and "only looks"),
        ("matching", when.pattern.replace("\0", r"\x00")),
        ("for", when.plan_file and "plan files"),
        ("annotated", when.annotations and json.dumps(when.annotations, default=str)),
        ("by", when.subagent),
        ("in", ", ".join(sorted(when.modes))),
        ("with", when.interactive is not None and ("a user" if when.interactive else "nobody to ask")),
    ]
    return "; ".join([", ".join(when.tools), *(f"{word} {value}" for word, value in clauses if value)])


def explain_ruling(ruling: Ruling) -> Iterator[str]:
    """The lines that explain a ruling. The first is the decision alone."""
    unanswerable = ruling.decision is Decision.ASK and not ruling.question.caller.interactive
    yield Decision.DENY if unanswerable else ruling.decision
    if unanswerable:
        yield "It would ask, and there is nobody to ask."
    yield from ruling.concerns
    for finding in ruling.findings:
        yield ""
        if finding.part:
            yield f"{finding.decision}: {finding.part}"
        if finding.caveat:
            yield f"  {finding.caveat}"
        if finding.rule:
            yield from _rule("wins", finding.rule)
        for rule in finding.beaten:
            yield from _rule("beats", rule)
    for spec in ruling.checkers:
        yield f"\nThe checker {spec.name} ({spec.source}) could still tighten this. It was not run."


def _rule(verb: str, rule: Rule) -> Iterator[str]:
    yield f"  {verb:<5} {rank(rule.rank)} {rule.decision:<8} {conditions(rule.when)}"
    yield f"{'':<14}{rule.source}"
    if rule.deny_message and verb == "wins":
        yield f"{'':<14}{rule.deny_message}"
