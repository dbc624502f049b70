"""Where policy files are, and reading them. A file that breaks keeps its last good rules, and counts as broken."""

import dataclasses
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import field
from pathlib import Path

from acp_server.base.values import value_type
from acp_server.config import held
from acp_server.config.files import ConfigError
from acp_server.policy.rule_files import RuleFile, parse_rules
from acp_server.policy.rules import CheckerRule, Rule, Tier
from acp_server.policy.verdicts import Decision

MAX_FAULTS_NAMED = 5  # for one file


@value_type
class RuleSource:
    """A policy file, or a folder of them."""

    path: Path
    tier: Tier
    trusted: bool = True  # if not, it can only restrict, and starts no checker
    required: bool = False  # somebody named it, so its absence is a fault


@value_type
class SourceRules:
    rules: list[Rule] = field(default_factory=list)
    checkers: list[CheckerRule] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def admin_sources(system: Path, named: Sequence[Path]) -> tuple[list[RuleSource], list[str]]:
    """With warnings. Once the system has policies, nobody can add to their tier."""
    try:
        occupied = bool(_files_in(system))
    except ConfigError:
        occupied = True
    if not occupied:
        return [RuleSource(system, Tier.ADMIN), *(RuleSource(path, Tier.ADMIN, required=True) for path in named)], []
    warnings = [f"{path} is ignored, because {system} holds the admin's policies." for path in named]
    secure = _only_root_can_write(system)
    if not secure:
        warnings.append(f"{system} can only restrict: it must belong to root, and be writable by nobody else.")
    return [RuleSource(system, Tier.ADMIN, trusted=secure)], warnings


class RuleLoader:
    def __init__(self) -> None:
        self._last_good: dict[tuple[Path, Tier], RuleFile] = {}

    def load(self, sources: Iterable[RuleSource]) -> SourceRules:
        loaded = SourceRules()
        for source in dict.fromkeys(sources):
            for file in self._read_all(source):
                may_allow = source.trusted and source.tier is not Tier.EXTENSION
                loaded.rules.extend(file.rules if may_allow else _restrictions(file.rules))
                loaded.checkers.extend(rule for rule in file.checkers if source.trusted or not rule.spec.external)
                loaded.faults.extend(file.faults[:MAX_FAULTS_NAMED])
        return loaded

    def _read_all(self, source: RuleSource) -> Iterator[RuleFile]:
        if held.exists(source.path):
            yield self._read(source.path, source.tier)
        elif source.required and not os.path.exists(source.path):
            yield RuleFile(faults=[f"{source.path}: there is no such policy file or folder."])
        else:
            try:
                paths = held.files_in(source.path, _files_in(source.path))
            except ConfigError as error:
                yield RuleFile(faults=[str(error)])
                yield from (file for (path, _), file in self._last_good.items() if path.parent == source.path)
                return
            yield from (self._read(path, source.tier) for path in paths)

    def _read(self, path: Path, tier: Tier) -> RuleFile:
        try:
            if (text := held.read_text(path)) is None:
                raise ConfigError(f"{path}: it links to a file that does not exist.")
            file = parse_rules(text, str(path), tier)
        except ConfigError as error:
            file = RuleFile(faults=[str(error)])
        if not file.faults:
            self._last_good[path, tier] = file
        return dataclasses.replace(self._last_good.get((path, tier), file), faults=file.faults)


def _files_in(folder: Path) -> list[Path]:
    try:
        names = os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise ConfigError(f"{folder}: {error.strerror}.") from error
    # Emacs's locks and macOS's metadata take the name of the file that they belong to.
    return [folder / n for n in sorted(names) if n.lower().endswith(".toml") and not n.startswith((".#", "._"))]


def _restrictions(rules: Iterable[Rule]) -> list[Rule]:
    """Asking where a lower rule denies would be a grant too."""
    return [dataclasses.replace(rule, lifts_denials=False) for rule in rules if rule.decision is not Decision.ALLOW]


def _only_root_can_write(folder: Path) -> bool:
    if os.name == "nt":
        return False  # its access list is not read, so it is not relied on
    try:
        status = folder.stat()
    except OSError:
        return False
    return status.st_uid == 0 and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
