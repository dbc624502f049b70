"""The policy of a session: the rules decide, then checkers tighten, then lasting approvals are offered."""

import dataclasses
import functools
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from acp_server.base.threads import in_thread
from acp_server.base.values import value_type
from acp_server.policy import as_edits
from acp_server.policy.approvals import Approval, candidates
from acp_server.policy.checking import Checker, CheckerSpec, objection
from acp_server.policy.live_rules import LiveRules
from acp_server.policy.modes import Mode
from acp_server.policy.places import Places, path_arguments
from acp_server.policy.rulebook import Finding, Rulebook, RuleQuery, strictest
from acp_server.policy.rules import Caller, Tier, comparable
from acp_server.policy.tool_names import (
    EDIT_TOOLS,
    INVOKE_AGENT,
    READ_FILE,
    REPLACE,
    SHELL,
    WRITE_FILE,
    as_other_edit,
    canonical,
    stand_in_arguments,
)
from acp_server.policy.verdicts import Action, Decision, Exposure, Grant, Verdict
from acp_server.workspace.errors import FileError
from acp_server.workspace.ignoring import IgnoreOptions

if TYPE_CHECKING:
    from acp_server.policy.shell import Analysis, LinePart

_PART_SHOWN = 200


@value_type
class Ruling:
    """What can be decided without starting a checker."""

    question: RuleQuery
    findings: Sequence[Finding]
    concerns: Sequence[str]  # reasons to ask, whatever the rules allow
    checkers: Sequence[CheckerSpec]  # the external ones that have a say
    edit_checks: Sequence[tuple[Action, CheckerSpec]] = ()  # those that have one about an edit that it stands for
    as_edits: bool = False

    @property
    def decision(self) -> Decision:
        decision = strictest(self.findings).decision
        return Decision.ASK if self.concerns and decision is Decision.ALLOW else decision


class PolicyEngine:
    def __init__(self, live_rules: LiveRules, places: Places, *, interactive: Callable[[], bool]) -> None:
        self._rules, self._places, self._interactive = live_rules, places, interactive

    def hides(self, action: Action) -> bool:
        rulebook, caller = self._rules.current.rulebook, self._caller(action)
        if action.edits_by_path:
            return rulebook.never_runs(dataclasses.replace(caller, tool=REPLACE, part_of=caller.tool))
        return as_edits.never_runs(rulebook, caller) if action.moves else rulebook.never_runs(caller)

    def edition(self) -> object:
        return self._rules.current, self._interactive()

    def withholds(self, action: Action) -> bool:
        if not self._rules.current.has_patterns:
            return False
        _, *on_paths = self._rules.current.rulebook.findings(self._question(action))
        return bool(on_paths)

    def restrictions(self, action: Action) -> Hashable:
        return self._rules.current.rulebook.on_patterns(self._caller(action))

    def rule_on(self, action: Action) -> Ruling:
        if action.parts:
            return self._rule_on_parts(action)
        question = self._question(action)
        specs = self._checker_specs(question)
        concerns = [self._path_concern(action, question, specs)]
        if (faults := self._rules.faults) and (action.mcp_server or not action.only_looks):
            concerns.append(f"Some rules may be missing. {faults[0]}")
        findings = self._rules.current.rulebook.findings(question)
        if not all(map(_is_singled_out, findings)):
            concerns.append(action.secrets or self._named_secrets(action, question))
        stand_ins = [(each, self._question(each)) for each in self._stand_ins(action)]
        if stand_ins:
            findings = as_edits.findings_with(self._rules.current.rulebook, findings, [q for _, q in stand_ins])
        checks = []
        for each, about_it in stand_ins:
            if its_specs := [spec for spec in self._checker_specs(about_it) if spec not in specs]:
                concerns.append(self._path_concern(each, about_it, its_specs))
                checks += [(each, spec) for spec in its_specs if spec.external]
        external = [spec for spec in specs if spec.external]
        return Ruling(
            question, findings, list(filter(None, dict.fromkeys(concerns))), external, checks, bool(stand_ins)
        )

    def _rule_on_parts(self, action: Action) -> Ruling:
        """Each is judged as a call of its own. A pattern against the whole, or the other edit tool, holds too."""
        rulebook, question = self._rules.current.rulebook, self._question(action)
        own = [spec for spec in self._checker_specs(question) if spec.external]
        findings, concerns, checks = as_edits.held_back_by_pattern(rulebook, question), list[str](), []
        for given in action.parts:
            ruling = self.rule_on(part := dataclasses.replace(given, part_of=action.tool))
            found = list(ruling.findings)
            if part.tool in EDIT_TOOLS:
                tool, args = as_other_edit(part.tool, part.args)
                other = self._question(dataclasses.replace(part, tool=tool, args=args))
                found += as_edits.held_back_by_pattern(rulebook, other, unless=found)
            name = part.args.get("file_path", "")
            findings += [each if each.part else dataclasses.replace(each, part=name) for each in found]
            concerns += ruling.concerns
            checks += [*((part, spec) for spec in ruling.checkers if spec not in own), *ruling.edit_checks]
        return Ruling(question, findings, list(dict.fromkeys(concerns)), own, checks, as_edits=True)

    def grants(self, ruling: Ruling) -> list[Grant]:
        """Only those after which the same call would pass."""
        live_rules = self._rules
        if ruling.concerns or live_rules.settings.always_allow_disabled or not ruling.question.caller.interactive:
            return []
        question = ruling.question
        if ruling.as_edits:
            question = dataclasses.replace(question, caller=dataclasses.replace(question.caller, tool=WRITE_FILE))
        for approval in candidates(question, ruling.findings):
            if self._would_pass(ruling, approval):
                here, always = (functools.partial(live_rules.approve, approval, save=save) for save in (False, True))
                grants = [Grant("conversation", approval.scope, here)]
                if live_rules.settings.security.enable_permanent_tool_approval:
                    grants.append(Grant("project", approval.scope, always))
                return grants
        return []

    def _would_pass(self, ruling: Ruling, approval: Approval) -> bool:
        rule = approval.rule("on trial")
        if ruling.as_edits:  # its findings came from the rules of other tools too
            asking = (found.rule for found in ruling.findings if found.decision is not Decision.ALLOW)
            return all(other is None or other.rank < rule.rank for other in asking)
        trial = Rulebook([*self._rules.current.rulebook.rules, rule])
        return strictest(trial.findings(ruling.question)).decision is Decision.ALLOW

    def _named_secrets(self, action: Action, question: RuleQuery) -> str:
        if question.shell is None:
            return ""
        from acp_server.policy.looking.named_secrets import named_secrets

        mode, folder = question.caller.mode, action.paths[0] if action.paths else self._places.root
        # The sandbox cannot hide from git what git has stored.
        of_git = (
            why for command, why in question.looks.items() if command.words[0] == "git" and mode.trusts_the_sandbox
        )
        exposure = next((why for why in of_git if isinstance(why, Exposure)), "")
        return exposure or named_secrets(question.shell, folder, self._places, only_moves=mode is Mode.YOLO)

    def _stand_ins(self, action: Action) -> Iterator[Action]:
        """The edits and reads that a move or a deletion amounts to."""
        loaded, root = self._rules.current, self._places.root
        tells_apart = loaded.has_patterns or loaded.checkers.rules
        for tool, paths in {**dict.fromkeys(EDIT_TOOLS, action.edits), READ_FILE: action.reads}.items():
            for path in paths if tells_apart else paths[:1]:
                name = (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
                args = stand_in_arguments(tool, name)
                is_read = tool == READ_FILE  # and leave to patch is no leave to read
                whole = None if is_read else action.part_of
                yield Action(tool, action.mode, args, [path], is_read, subagent=action.subagent, part_of=whole)

    def _caller(self, action: Action) -> Caller:
        tool = action.tool if action.mcp_server else canonical(action.tool)
        agent = action.args.get("agent_name") if tool == INVOKE_AGENT else None
        return Caller(
            tool,
            Mode.DEFAULT if action.mode is Mode.YOLO and self._rules.settings.yolo_disabled else action.mode,
            self._interactive(),
            agent if isinstance(agent, str) and agent not in self._rules.built_in_tools else None,
            action.mcp_server,
            action.mcp_tool,
            action.subagent,
            comparable(action.annotations),
            action.part_of,
        )

    def _question(self, action: Action) -> RuleQuery:
        caller, paths = self._caller(action), action.paths
        if caller.tool == SHELL and isinstance(line := action.args.get("command"), str):
            return self._question_on_line(caller, action, line)
        spellings = self._places.spellings(paths) if self._rules.current.has_patterns else ()
        plan_file = bool(paths) and not action.edits and all(map(self._places.is_plan, paths))
        return RuleQuery(caller, action.args, None, spellings, action.only_looks, plan_file)

    def _question_on_line(self, caller: Caller, action: Action, line: str) -> RuleQuery:
        from acp_server.policy.shell import analyse

        folder = action.paths[0] if action.paths else self._places.root
        analysis = analyse(line, powershell=sys.platform == "win32")
        # PowerShell's `ls` and `sort` are other programs.
        matters = sys.platform != "win32" and self._rules.current.rulebook.has_rules_for_looks(caller)
        looks = self._looks(action, line, analysis, folder) if matters else {}
        return RuleQuery(caller, action.args, analysis, folder=self._places.folder_name(folder), looks=looks)

    def _looks(self, action: Action, line: str, analysis: "Analysis", folder: Path) -> "dict[LinePart, str]":
        from acp_server.policy.looking.line import survey
        from acp_server.policy.looking.scope import LookScope

        loaded, filtering = self._rules.current, self._rules.settings.context.file_filtering

        def restricted(*paths: Path) -> bool:
            args = {"file_path": str(paths[0])} if paths else {}
            reading = Action(READ_FILE, action.mode, args, paths, only_looks=True, subagent=action.subagent)
            return strictest(loaded.rulebook.findings(self._question(reading))).decision is not Decision.ALLOW

        alike = restricted()  # with no patterns, the rules say the same of every file
        ignoring = IgnoreOptions(False, filtering.respect_gemini_ignore, filtering.custom_ignore_file_paths)
        withholds = restricted if loaded.has_patterns else lambda path: alike
        try:
            scope = LookScope(self._places, ignoring, withholds, trusted=self._rules.folder_is_trusted)
        except FileError:  # an ignore file cannot be read
            return {}
        return survey(line, analysis, folder, scope)

    def _checker_specs(self, question: RuleQuery) -> list[CheckerSpec]:
        rules = self._rules.current.checkers.select(question.caller)
        if not rules.rules or (question.shell and question.shell.abandoned):
            return [rule.spec for rule in rules.rules]
        commands = question.shell.commands if question.shell else ()
        forms = [{**question.args, "command": form} for each in commands for form in (each.text, *each.disguises)]
        matched = {r for args in (question.args, *forms) for r in rules.matching(args, plan_file=question.plan_file)}
        return [rule.spec for rule in rules.rules if rule in matched]

    def _path_concern(self, action: Action, question: RuleQuery, specs: Sequence[CheckerSpec]) -> str:
        asked_for = [spec for spec in specs if not spec.external and spec.name == "allowed-path"]
        # The folder that a command starts in opens nothing to it, and it could `cd` there unasked.
        is_confined = question.caller.mode.trusts_the_sandbox and question.caller.tool == SHELL
        if question.plan_file or ((question.caller.mode is Mode.YOLO or is_confined) and not asked_for):
            return ""
        named = [self._places.resolve(name) for spec in asked_for for name in path_arguments(action.args, spec.config)]
        is_edit = question.caller.tool in EDIT_TOOLS or action.moves or action.edits_by_path
        is_drafted = question.caller.mode is Mode.DRAFT and is_edit and not action.mcp_server
        paths = [*action.paths, *action.edits, *named]
        return self._places.concern(paths, only_looks=action.only_looks, is_drafted=is_drafted)


class CheckedPolicy:
    """The gate's `Policy`. `checkers` gives those for a call, from the specs that match it."""

    def __init__(self, engine: PolicyEngine, checkers: Callable[[Sequence[CheckerSpec]], Sequence[Checker]]) -> None:
        self._engine, self._checkers = engine, checkers
        self.hides, self.edition = engine.hides, engine.edition
        self.withholds, self.restrictions = engine.withholds, engine.restrictions

    async def judge(self, action: Action) -> Verdict:
        if canonical(action.tool) == SHELL or action.edits:  # to see where these reach takes the disk, or git
            ruling = await in_thread(self._engine.rule_on, action)
        else:
            ruling = self._engine.rule_on(action)
        deciding = strictest(ruling.findings)
        if ruling.decision is Decision.DENY:
            return Verdict(Decision.DENY, _reason(deciding))
        checked = await objection(self._checkers(ruling.checkers), action)
        for edit, spec in ruling.edit_checks:
            if checked.decision is not Decision.DENY:
                verdict = await objection(self._checkers([spec]), edit)
                checked = checked if verdict.decision is Decision.ALLOW else verdict
        if checked.decision is Decision.DENY or ruling.decision is Decision.ALLOW:
            return checked
        reasons = (_reason(finding) for finding in ruling.findings if finding.decision is Decision.ASK)
        reason = " ".join(
            filter(None, dict.fromkeys([next(filter(None, reasons), ""), *ruling.concerns, checked.reason]))
        )
        verdict = Verdict(Decision.ASK, reason)
        if checked.decision is Decision.ASK:
            return verdict
        return dataclasses.replace(verdict, grants=self._engine.grants(ruling))


def _is_singled_out(finding: Finding) -> bool:
    """A rule that allows by a pattern on the arguments is how a user opens a secret file for good."""
    return bool(finding.decision is Decision.ALLOW and finding.rule and finding.rule.when.pattern)


def _reason(finding: Finding) -> str:
    """Nothing for a question that the defaults ask: the card says it all."""
    rule = finding.rule
    if finding.caveat or rule is None or finding.decision is Decision.ALLOW:
        return finding.caveat
    subject = repr(finding.part[:_PART_SHOWN]) if finding.part else "this call"
    if finding.decision is Decision.DENY:
        return rule.deny_message or f"A rule denies {subject} ({rule.source})."
    return f"A rule asks about {subject} ({rule.source})." if rule.rank >= Tier.EXTENSION.rank(0) else ""
