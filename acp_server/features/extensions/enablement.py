"""Gemini CLI's `extension-enablement.json`: for each extension, rules by folder, of which the last match decides.

A rule is a folder between slashes. `*` after it takes in the folders below, and `!` before it switches off.
"""

import fnmatch
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from acp_server.config.documents import write_json
from acp_server.config.files import ConfigError, read_json_object
from acp_server.features.extensions.layout import enablement_path, records_dir


def is_enabled(name: str, folder: Path) -> bool:
    rules = _rules(read_json_object(enablement_path()) or {}, name)
    matching = [rule for rule in rules if _covers(rule, _as_rule(folder))]
    return not (matching and matching[-1].startswith("!"))


def switch(name: str, folder: Path | None, *, on: bool) -> None:
    """Switch it for a folder's tree, or with None everywhere."""
    new = f"{'' if on else '!'}{_as_rule(folder) if folder else '/'}*"

    def change(entries: dict[str, Any]) -> None:
        kept = [rule for rule in _rules(entries, name) if not _covers(new, rule.removeprefix("!").removesuffix("*"))]
        entries[name] = {**entries.get(name, {}), "overrides": [*kept, new]}

    _edit(change)


def rename(old: str, new: str) -> None:
    _edit(lambda entries: entries.update({new: entries.pop(old)} if old in entries else {}))


def forget(name: str) -> None:
    _edit(lambda entries: entries.pop(name, None))


def _edit(change: Callable[[dict[str, Any]], object]) -> None:
    from filelock import FileLock

    with FileLock(records_dir() / "enablement.lock"):
        entries = read_json_object(enablement_path()) or {}
        change(entries)
        write_json(enablement_path(), entries)


def _rules(entries: dict[str, Any], name: str) -> Sequence[str]:
    match entries.get(name, {"overrides": []}):
        case {"overrides": [*rules]} if all(isinstance(rule, str) for rule in rules):
            return rules
    raise ConfigError(f'{enablement_path()}: the entry for {name} needs "overrides", a list of folders.')


def _as_rule(folder: Path) -> str:
    """The real path as a rule, since Gemini CLI matches that path."""
    return f"/{Path(os.path.realpath(folder)).as_posix().strip('/')}/".replace("//", "/")


def _covers(rule: str, folder: str) -> bool:
    return fnmatch.fnmatchcase(folder, rule.removeprefix("!").replace("[", "[[]").replace("?", "[?]"))
