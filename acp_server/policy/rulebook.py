"""What the rules decide about a call. Pure."""

import dataclasses
import functools
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from acp_server.base.values import value_type
from acp_server.policy.index import CALLERS_KEPT, CallerRules, RuleIndex
from acp_server.policy.modes import Mode
from acp_server.policy.rules import STRICTNESS, Caller, Rule, Tier
from acp_server.policy.tool_names import READ_FILE
from acp_server.policy.verdicts import Decision, Exposure

if TYPE_CHECKING:
    from acp_server.policy.shell import Analysis, LinePart

_ARGUMENT_SHOWN = 60
_DISKS_IGNORE_CASE = sys.platform in ("win32", "darwin")
_SUBSTITUTION_MARKS = ("$(", "`", "<(", ">(")


@value_type
class RuleQuery:
    """A call, with what has been found out about it."""

    caller: Caller
    args: Mapping[str, Any]
    shell: "Analysis | None" = None
    spellings: Sequence[str] = ()  # every name of the paths that it reaches
    only_looks: bool = False
    plan_file: bool = False
    folder: str = "."  # where a command runs: from the root if it is below it, with links followed
    #: The commands that only look, each with the reason why it does not count as a look here, or with nothing.
    looks: Mapping["LinePart", str] = dataclasses.field(default_factory=dict)


@value_type
class Finding:
    """The decision on a call, or on one part of it."""

    decision: Decision
    rule: Rule | None
    beaten: Sequence[Rule] = ()
    part: str = ""  # the command or path
    caveat: str = ""  # why, if the rule alone does not explain it


def strictest(findings: Iterable[Finding]) -> Finding:
    return max(findings, key=lambda finding: STRICTNESS[finding.decision])


class Rulebook:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = sorted(rules, key=lambda rule: (-rule.rank, -STRICTNESS[rule.decision]))
        self._index = RuleIndex(self.rules)
        self.never_runs = functools.lru_cache(CALLERS_KEPT)(self._never_runs)  # asked of each tool, in each mode

    def _never_runs(self, caller: Caller) -> bool:
        """Whether no arguments could get this call past the rules."""
        refusals = {Decision.DENY} if caller.interactive else {Decision.DENY, Decision.ASK}
        rules = self._index.select(caller)
        if (general := _general(rules)) is None or general.decision not in refusals:
            return False
        return not any(
            rule.decision not in refusals and (rule.lifts_denials or general.decision is Decision.ASK)
            for rule in rules.rules[: rules.rules.index(general)]
        )

    def has_rules_for_looks(self, caller: Caller) -> bool:
        return self._index.select(caller).has_rules_for_looks

    def on_patterns(self, caller: Caller) -> tuple[Rule, ...]:
        """The rules that go by a pattern, or none unless one of them restricts."""
        rules = tuple(rule for rule in self._index.select(caller).rules if rule.when.pattern)
        return rules if any(rule.decision is not Decision.ALLOW for rule in rules) else ()

    def findings(self, question: RuleQuery) -> list[Finding]:
        """The decisions on a call and its parts, of which there is at least one. The strictest counts."""
        rules = self._index.select(question.caller)
        if question.shell is not None:
            return _on_line(rules, question, question.shell)
        direct = contest(rules.matching(question.args, plan_file=question.plan_file))
        return [direct, *self._on_paths(rules, question, direct)]

    def _on_paths(self, rules: CallerRules[Rule], question: RuleQuery, direct: Finding) -> Iterator[Finding]:
        """A rule that names a path holds however it is spelt, and one for `read_file` holds for every reader."""
        if "file_path" in question.args and rules.has_patterns:
            yield from _disguised(rules, question.args, "file_path", question.spellings, direct)
        elif question.only_looks and question.spellings:
            reading = self._index.select(dataclasses.replace(question.caller, tool=READ_FILE))
            if reading.has_patterns:
                yield from _disguised(reading, {}, "file_path", question.spellings, direct)


def contest(matching: Sequence[Rule], part: str = "") -> Finding:
    if not matching:
        return Finding(Decision.ASK, None, part=part)
    denial = next((rule for rule in matching if rule.lifts_denials or rule.decision is Decision.DENY), None)
    winner = denial if denial and denial.decision is Decision.DENY else matching[0]
    return Finding(winner.decision, winner, [rule for rule in matching if rule is not winner], part)


def _disguised(
    rules: CallerRules[Rule], args: Mapping[str, Any], key: str, forms: Iterable[str], direct: Finding
) -> Iterator[Finding]:
    """The restrictions that single out another form of an argument, and have not already lost on the form given."""
    matching = rules.matching_in_any_case if key == "file_path" and _DISKS_IGNORE_CASE else rules.matching
    for form in forms:
        if form != args.get(key) or matching != rules.matching:
            found = contest(matching({**args, key: form}), form)
            rule = found.rule
            restricts = rule and rule.when.on_arguments and rule.decision is not Decision.ALLOW
            if restricts and rule is not direct.rule and rule not in direct.beaten:
                yield found


def _on_line(rules: CallerRules[Rule], question: RuleQuery, analysis: "Analysis") -> list[Finding]:
    args, line = question.args, question.args["command"].strip()
    mode = question.caller.mode
    # Where the sandbox is what makes a command safe, the line's form matters only to a rule that restricts some.
    is_free = mode.trusts_the_sandbox and _allows_any_line(rules)
    careful = mode is not Mode.YOLO and not is_free
    minds_doubt = careful or (is_free and any(_restrictions(rules)))
    findings = list(_unchecked(rules, analysis.doubt)) if analysis.abandoned else []
    substituting = _substituting(analysis)
    for command in analysis.commands:
        alone = {**args, "command": command.text}
        direct = _on_command(rules, alone, command, question.looks.get(command))
        caveat = _caveat(direct.rule, command.redirects, command.text in substituting) if careful else ""
        findings.append(_held_back(direct, caveat))
        findings += _disguised(rules, alone, "command", command.disguises, direct)
    whole = contest(rules.matching({**args, "command": line}), line)
    if not analysis.commands:
        findings.append(_held_back(whole, _caveat(whole.rule, ">" in line, analysis.substitutes) if careful else ""))
    elif whole.rule and whole.rule.when.pattern and whole.decision is not Decision.ALLOW:
        # A pattern can span commands, or name a redirection's file.
        findings += [] if any(whole.rule is finding.rule for finding in findings) else [whole]
    if analysis.doubt and minds_doubt:
        findings[0] = _held_back(findings[0], f"The line cannot be checked: {analysis.doubt.rstrip('.')}.")
    return _unless_approved(findings, rules.by_line.get((line, question.folder)), line)


def _on_command(
    rules: CallerRules[Rule], args: Mapping[str, Any], command: "LinePart", obstacle: str | None
) -> Finding:
    from acp_server.policy.shell.prefixes import beyond_prefix, without_runner

    matching, caveat = rules.matching(args, only_looks=obstacle == ""), obstacle or ""
    if (plain := without_runner(command.text)) != command.text:
        winner = contest(rules.matching({**args, "command": plain})).rule
        if winner and winner.is_approval:
            matching = [rule for rule in rules.rules if rule is winner or rule in matching]
    if any(rule.is_approval for rule in matching) and (argument := beyond_prefix(command)):
        matching = [rule for rule in matching if not rule.is_approval]
        is_known = all(word.value != argument or not word.computed for word in command.arguments)
        why = "with which it could write elsewhere" if is_known else "whose value is not known until it runs"
        caveat = f"Your approval does not cover {argument[:_ARGUMENT_SHOWN]!r}, {why}."
    if isinstance(obstacle, Exposure):
        matching = [rule for rule in matching if not (rule.when.prefixes and rule.decision is Decision.ALLOW)]
    found = contest(matching, command.text)
    is_by_default = found.decision is Decision.ASK and not (found.rule and found.rule.rank >= Tier.EXTENSION.rank(0))
    return dataclasses.replace(found, caveat=caveat) if is_by_default else found


def _general(rules: CallerRules[Rule]) -> Rule | None:
    """The rule that decides when none on the arguments matches."""
    return contest([rule for rule in rules.rules if not rule.when.on_arguments]).rule


def _allows_any_line(rules: CallerRules[Rule]) -> bool:
    return (rule := _general(rules)) is not None and rule.decision is Decision.ALLOW


def _restrictions(rules: CallerRules[Rule]) -> Iterator[Rule]:
    """The rules that hold some commands back."""
    general = _general(rules)
    above = takewhile(lambda rule: rule is not general, rules.rules)
    return (rule for rule in above if rule.when.on_arguments and rule.decision is not Decision.ALLOW)


def _unchecked(rules: CallerRules[Rule], cause: str | None) -> Iterator[Finding]:
    """A line that was not searched may hold any command, so every rule that could restrict one applies."""
    caveat = f"The line cannot be checked against the rules: {cause}. Split it, and write long text to a file first."
    return (Finding(rule.decision, rule, caveat=caveat) for rule in _restrictions(rules))


def _substituting(analysis: "Analysis") -> set[str]:
    """The commands that hold a substitution. If none shows it, as in a here-document, any might."""
    if not analysis.substitutes:
        return set()
    commands: Sequence[LinePart] = analysis.commands
    texts = {command.text for command in commands}
    return {text for text in texts if any(mark in text for mark in _SUBSTITUTION_MARKS)} or texts


def _caveat(rule: Rule | None, redirects: bool, substitutes: bool) -> str:
    if rule and redirects and not rule.allow_redirection:
        return "It redirects to or from a file, which the rule does not allow."
    if rule and substitutes and not rule.allow_substitution:
        return "It uses command substitution, which the rule does not allow."
    return ""


def _held_back(finding: Finding, caveat: str) -> Finding:
    if caveat and finding.decision is Decision.ALLOW:
        return dataclasses.replace(finding, decision=Decision.ASK, caveat=caveat)
    return finding


def _unless_approved(findings: list[Finding], approval: Rule | None, line: str) -> list[Finding]:
    """The approval of an exact line answers every question about it, save those of higher rules."""
    if approval is None or strictest(findings).decision is not Decision.ASK:
        return findings
    asking = [found.rule for found in findings if found.rule and found.rule.decision is Decision.ASK]
    if any(rule.rank >= approval.rank for rule in asking):
        return findings
    return [Finding(Decision.ALLOW, approval, list(dict.fromkeys(asking)), line)]
