"""Finds the rules that match a call, without trying each. Pure."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Generic, TypeVar

from acp_server.policy.patterns import PatternSet, stable_json
from acp_server.policy.rules import Caller, CheckerRule, Rule

R = TypeVar("R", Rule, CheckerRule)
CALLERS_KEPT = 512
_BLANKS = " \t\n"


def has_prefix(command: str, prefix: str) -> bool:
    """Whether the command starts with the prefix, which ends on a word boundary."""
    return command.startswith(prefix) and command[len(prefix) : len(prefix) + 1] in _BLANKS


class CallerRules(Generic[R]):
    """The rules for one caller, in their order."""

    def __init__(self, rules: Iterable[R]) -> None:
        self.rules: list[R] = list(rules)
        self._general: list[int] = []
        self._for_plans: list[int] = []
        self._for_looks: list[int] = []
        self._by_prefix: dict[str, list[int]] = defaultdict(list)
        self._by_pattern: dict[str, list[int]] = defaultdict(list)
        self.by_line: dict[tuple[str, str], R] = {}  # and folder
        for position, rule in enumerate(self.rules):
            when = rule.when
            for prefix in when.prefixes:
                self._by_prefix[prefix].append(position)
            if when.pattern:
                self._by_pattern[when.pattern].append(position)
            elif when.line:
                self.by_line[when.line, when.folder] = rule
            elif when.plan_file:
                self._for_plans.append(position)
            elif when.only_looks:
                self._for_looks.append(position)
            elif not when.prefixes:
                self._general.append(position)
        self._prefix_lengths = sorted(set(map(len, self._by_prefix)))

    @property
    def has_patterns(self) -> bool:
        return bool(self._by_pattern)

    @property
    def has_rules_for_looks(self) -> bool:
        """Whether any rule is about commands that only look. Those that a rule for every call outranks don't count."""
        return bool(self._for_looks) and not (self._general and self._general[0] < self._for_looks[0])

    def matching(self, args: Mapping[str, Any], *, plan_file: bool = False, only_looks: bool = False) -> list[R]:
        found = {*self._general, *(self._for_plans if plan_file else ()), *(self._for_looks if only_looks else ())}
        if isinstance(command := args.get("command"), str):
            for length in self._prefix_lengths:
                if (prefix := command[:length]) in self._by_prefix and has_prefix(command, prefix):
                    found.update(self._by_prefix[prefix])
        if self._by_pattern:
            for pattern in self._patterns.matching(stable_json(args)):
                found.update(self._by_pattern[pattern])
        return [self.rules[position] for position in sorted(found)]

    def matching_in_any_case(self, args: Mapping[str, Any]) -> list[R]:
        """The same, for arguments that name a file where the disk ignores letter case."""
        found = set(self._general)
        for pattern in self._patterns_in_any_case.matching(stable_json(args)):
            found.update(self._by_pattern[pattern])
        return [self.rules[position] for position in sorted(found)]

    @functools.cached_property
    def _patterns_in_any_case(self) -> PatternSet:
        return PatternSet(self._by_pattern, ignore_case=True)

    @functools.cached_property
    def _patterns(self) -> PatternSet:
        return PatternSet(self._by_pattern)


class RuleIndex(Generic[R]):
    def __init__(self, rules: Sequence[R]) -> None:
        self.rules: Sequence[R] = rules
        self._selections: dict[Caller, CallerRules[R]] = {}

    def select(self, caller: Caller) -> CallerRules[R]:
        if (selection := self._selections.get(caller)) is None:
            if len(self._selections) >= CALLERS_KEPT:
                self._selections.clear()
            selection = self._selections[caller] = CallerRules(rule for rule in self.rules if rule.when.admit(caller))
        return selection
