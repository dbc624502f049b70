"""Reads the text of a policy file, in Gemini CLI's format. Pure."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import field, replace
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StrictInt,
    StringConstraints,
    ValidationError,
    model_validator,
)

from acp_server.base.values import value_type
from acp_server.config.files import ConfigError, parse_toml
from acp_server.config.validation import CamelModel, explain
from acp_server.policy.checking import CheckerSpec
from acp_server.policy.modes import Mode
from acp_server.policy.patterns import check_pattern, command_pattern
from acp_server.policy.rules import MAX_PRIORITY, CheckerRule, Conditions, Rule, Tier
from acp_server.policy.tool_names import SHELL, canonical
from acp_server.policy.verdicts import Decision

MAX_RULES = 10_000  # in one file
_TABLES = {"rule", "rules", "safety_checker"}
_SANDBOX_TABLES = {"modes", "commands"}  # Gemini CLI keeps its sandbox's file among the policies


def _in_range(priority: int) -> int:
    if not 0 <= priority <= MAX_PRIORITY:
        raise ValueError(f"{priority} is out of range; use 0 to {MAX_PRIORITY}")
    return priority


_AS_LIST = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
_Word = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_Words = Annotated[tuple[_Word, ...], Field(min_length=1), _AS_LIST]
_Prefixes = Annotated[
    tuple[Annotated[str, StringConstraints(strip_whitespace=True)], ...], Field(min_length=1), _AS_LIST
]
_Pattern = Annotated[str, AfterValidator(check_pattern)]
_Priority = Annotated[StrictInt, AfterValidator(_in_range)]


class _Table(CamelModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _name_a_stray_key(cls, table: Any) -> Any:
        """A misspelt condition must not widen its rule."""
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in table if isinstance(table, dict) else ():
            if key not in keys and key not in cls.model_fields:
                close = difflib.get_close_matches(key[:100], keys, n=1)
                advice = f"did you mean {close[0]}?" if close else f"use {', '.join(keys)}"
                raise ValueError(f"there is no key {key[:100]!r}; {advice}")
        return table


class _Conditional(_Table):
    name: str = ""
    description: str = ""
    tool_name: _Words | None = None
    mcp_name: _Word | None = None
    subagent: _Word | None = None
    tool_annotations: dict[str, Any] = Field(default={})
    modes: Annotated[frozenset[Mode], _AS_LIST] = frozenset()
    interactive: StrictBool | None = None
    args_pattern: _Pattern = ""
    command_prefix: _Prefixes | None = None
    command_regex: _Pattern = ""
    plan_file: StrictBool = False

    @model_validator(mode="after")
    def _make_sense(self) -> Self:
        for_commands = self.command_prefix or self.command_regex
        if not (self.tool_name or self.mcp_name or for_commands):
            raise ValueError('toolName is missing; name a tool, or "*" for all')
        if sum(map(bool, (self.args_pattern, self.command_prefix, self.command_regex, self.plan_file))) > 1:
            raise ValueError("use only one of argsPattern, commandPrefix, commandRegex and planFile")
        if for_commands and {canonical(name) for name in self.tool_name or ()} - {SHELL}:
            raise ValueError(f'commandPrefix and commandRegex need toolName = "{SHELL}"')
        return self

    def conditions(self) -> Conditions:
        names = self.tool_name or ((SHELL,) if self.command_prefix or self.command_regex else ("*",))
        prefixes = self.command_prefix or ()
        return Conditions(
            tools=names if self.mcp_name else tuple(map(canonical, names)),
            mcp_server=self.mcp_name,
            subagent=self.subagent,
            annotations=self.tool_annotations,
            modes=self.modes,
            interactive=self.interactive,
            prefixes=() if "" in prefixes else prefixes,  # every command starts with that
            pattern=command_pattern(self.command_regex) if self.command_regex else self.args_pattern,
            plan_file=self.plan_file,
        )


class _RuleTable(_Conditional):
    decision: Annotated[Decision, BeforeValidator(lambda value: str(value).strip().lower())]
    priority: _Priority = 0
    deny_message: str = ""
    only_looks: StrictBool = False
    allow_redirection: StrictBool = False
    allow_command_substitution: StrictBool = False

    @model_validator(mode="before")
    @classmethod
    def _read_action(cls, table: Any) -> Any:
        """Gemini CLI's manual also writes `action` for `decision`."""
        if isinstance(table, dict) and "decision" not in table:
            return {"decision" if key == "action" else key: value for key, value in table.items()}
        return table

    @model_validator(mode="after")
    def _keep_looks_apart(self) -> Self:
        when = self.conditions()
        if self.only_looks and (when.tools != (SHELL,) or when.on_arguments):
            raise ValueError(f'onlyLooks needs toolName = "{SHELL}", and no other condition on the arguments')
        return self

    def rule(self, tier: Tier, source: str) -> Rule:
        when = replace(self.conditions(), only_looks=self.only_looks)
        allowances = self.allow_redirection, self.allow_command_substitution
        return Rule(when, self.decision, tier.rank(self.priority), source, self.deny_message, *allowances)


class _Checker(_Table):
    type: Literal["in-process", "external"]
    name: _Word
    required_context: tuple[str, ...] = ()
    config: dict[str, Any] = Field(default={})

    @model_validator(mode="after")
    def _exist(self) -> Self:
        if self.type == "in-process" and self.name not in ("allowed-path", "conseca"):
            raise ValueError("the in-process checkers are allowed-path and conseca")
        return self


class _CheckerTable(_Conditional):
    priority: StrictInt = 0
    checker: _Checker

    def rule(self, tier: Tier, file: str) -> CheckerRule:
        checker = self.checker
        spec = CheckerSpec(checker.name, checker.type == "external", checker.config, checker.required_context, file)
        return CheckerRule(self.conditions(), spec, tier.rank(self.priority))


@value_type
class RuleFile:
    """What could be read, and a message for each part that could not."""

    rules: list[Rule] = field(default_factory=list)
    checkers: list[CheckerRule] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def parse_rules(text: str, file: str, tier: Tier) -> RuleFile:
    try:
        document = parse_toml(text, file)
    except ConfigError as error:
        return RuleFile(faults=[str(error)])
    faults = []
    if _SANDBOX_TABLES.isdisjoint(document):
        faults = [
            f"{file}: {key[:100]!r} means nothing here; start each rule with [[rule]]."
            for key in document
            if key not in _TABLES
        ]
    # Gemini CLI's manual also writes [[rules]].
    rules = [found for key in ("rule", "rules") for found in _tables(_RuleTable, key, document, text, file, faults)]
    checkers = _tables(_CheckerTable, "safety_checker", document, text, file, faults)
    return RuleFile(
        [table.rule(tier, place) for table, place in rules], [table.rule(tier, file) for table, _ in checkers], faults
    )


T = TypeVar("T", bound=_Table)


def _tables(
    model: type[T], key: str, document: dict[str, Any], text: str, file: str, faults: list[str]
) -> Iterator[tuple[T, str]]:
    """Each valid table with its place. The others add to `faults`."""
    tables = document.get(key, [])
    if not isinstance(tables, list):
        faults.append(f"{file}: write [[{key}]], with double brackets.")
        return
    if len(tables) > MAX_RULES:
        faults.append(f"{file}: more than {MAX_RULES:,} rules; split the file.")
        return
    # tomllib keeps no positions.
    header = re.compile(rf"\s*\[\[\s*{key}\s*\]\]")
    lines = [number for number, line in enumerate(text.split("\n"), 1) if header.match(line)]
    for position, table in enumerate(tables):
        place = f"{file}, line {lines[position]}" if len(lines) == len(tables) else f"{file}, {key} {position + 1}"
        try:
            yield model.model_validate(table), place
        except ValidationError as error:
            cause = explain(error)
            faults.append(f"{place}: {cause}{'' if cause.endswith('?') else '.'}")
