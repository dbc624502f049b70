"""The rules for edits, applied to each path that a move, a deletion or a patch reaches. Pure."""

import dataclasses
from collections.abc import Iterator, Sequence

from acp_server.policy.rulebook import Finding, Rulebook, RuleQuery, contest, strictest
from acp_server.policy.rules import Caller, Rule, Tier
from acp_server.policy.tool_names import EDIT_TOOLS, READ_FILE, WRITE_FILE
from acp_server.policy.verdicts import Decision


def findings_with(rulebook: Rulebook, own: Sequence[Finding], stand_ins: Sequence[RuleQuery]) -> list[Finding]:
    """The call's `own` rule and each stand-in's meet by priority, but a denial of the call itself is final.

    Only a rule for `write_file` can allow. Those for the other tools restrict.
    """
    direct, *disguised = own
    if strictest(own).decision is Decision.DENY:
        return list(own)
    by_rule = {id(found.rule): found for question in stand_ins for found in _meet(rulebook, direct, question)}
    return [*by_rule.values(), *disguised]


def held_back_by_pattern(rulebook: Rulebook, question: RuleQuery, unless: Sequence[Finding] = ()) -> list[Finding]:
    """The restrictions that single out these arguments, but for those that other findings have weighed."""
    weighed = {rule for found in unless for rule in (found.rule, *found.beaten)}
    return [
        found
        for found in rulebook.findings(question)
        if found.rule and found.rule.when.pattern and found.decision is not Decision.ALLOW and found.rule not in weighed
    ]


def never_runs(rulebook: Rulebook, caller: Caller) -> bool:
    """As `Rulebook.never_runs`, for a tool that these rules apply to."""
    own = rulebook.findings(RuleQuery(caller, {}))[0]
    if rulebook.never_runs(caller):
        return own.decision is Decision.DENY or rulebook.never_runs(dataclasses.replace(caller, tool=WRITE_FILE))
    editors = (dataclasses.replace(caller, tool=tool) for tool in EDIT_TOOLS)
    barred = (RuleQuery(editor, {}) for editor in editors if rulebook.never_runs(editor))
    return any(found.decision is Decision.DENY for each in barred for found in _meet(rulebook, own, each))


def _meet(rulebook: Rulebook, own: Finding, question: RuleQuery) -> Iterator[Finding]:
    tool = question.caller.tool
    for found in rulebook.findings(question):
        if tool == WRITE_FILE or (found.rule and _restricts(found.rule, tool)):
            rules = [rule for rule in rulebook.rules if rule is own.rule or rule is found.rule]
            yield contest(rules, found.part or question.args.get("file_path", ""))


def _restricts(rule: Rule, tool: str) -> bool:
    if tool == READ_FILE and not rule.when.on_arguments:  # it would hold for the new name too
        return False
    return rule.decision is not Decision.ALLOW and rule.rank >= Tier.EXTENSION.rank(0)
