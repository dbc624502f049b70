"""What an extension adds and what it will run, in words. Values are as written, with no variable filled in."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from acp_server.config import definition_folders
from acp_server.config.files import ConfigError, read_text
from acp_server.features.custom_commands.files import read_commands
from acp_server.features.extensions.entry import Entry
from acp_server.features.extensions.loading import build
from acp_server.features.extensions.manifest import Manifest, read_hooks
from acp_server.features.extensions.sources import shown
from acp_server.features.hooks import definitions
from acp_server.features.skills.files import read_skills
from acp_server.policy.rule_files import RuleFile, parse_rules
from acp_server.policy.rules import Tier
from acp_server.policy.verdicts import Decision

_OWN_FILE = re.compile(r"\$\{extensionPath\}((?:/[\w.-]+)+)")


def source_of(entry: Entry) -> str:
    if not (origin := entry.origin):
        return str(entry.folder)
    return f"{shown(origin.source)} ({' '.join(filter(None, [origin.type, origin.release_tag or origin.ref]))})"


def tally(entry: Entry) -> str:
    if not (extension := entry.extension):
        return ""
    counts = {
        "context files": len(extension.context_files),
        "MCP servers": len(extension.mcp_servers),
        "hooks": len(list(_hook_lines(dict(extension.hooks)))),
        **{kind: len(names) for kind, names in _named_parts(entry.path).items()},
        "excluded tools": len(extension.excluded_tools),
    }
    return ", ".join(
        f"{count} {kind.removesuffix('s') if count == 1 else kind}" for kind, count in counts.items() if count
    )


def disclosure(manifest: Manifest, path: Path) -> list[str]:
    """All that the user is asked to agree to, a line for each."""
    try:
        hooks = read_hooks(path)
    except ConfigError:
        hooks = {}  # `faults` names it
    checkers = [rule.spec for file in _policies(path) for rule in file.checkers if rule.spec.external]
    context = build(manifest, path, Path.cwd(), {}, {}, []).context_files
    sections = {
        "Starts or calls these MCP servers": [f"{name}: {_json(each)}" for name, each in manifest.mcp_servers.items()],
        "Runs these hooks, unasked": list(_hook_lines(hooks)),
        "Runs these safety checkers, unasked": [spec.name for spec in checkers],
        "Adds these files to the model's instructions": [file.name for file in context],
        **{f"Adds these {kind}": [", ".join(names)] for kind, names in _named_parts(path).items() if names},
        "Takes these tools away": list(manifest.exclude_tools),
        "Gets these variables, from its settings or your environment": [
            f"{setting.env_var}{' (sensitive)' if setting.sensitive else ''}" for setting in manifest.settings
        ],
    }
    lines = [line for title, items in sections.items() if items for line in (f"{title}:", *(f"  {i}" for i in items))]
    return lines or ["It adds nothing that is used here."]


def faults(manifest: Manifest, path: Path) -> list[str]:
    """What is broken in it, although it would load."""
    found: list[str] = []
    hooks = definitions.read_hooks(build(manifest, path, Path.cwd(), {}, {}, found).hooks, manifest.name, {})
    found += [hook for hook in hooks if isinstance(hook, str)]
    found += [*read_commands(_folder(path, "commands")).problems, *read_skills(_folder(path, "skills")).problems]
    return [*found, *(fault for file in _policies(path) for fault in file.faults)]


def warnings(manifest: Manifest, path: Path) -> Iterator[str]:
    """What will not do as its author may expect."""
    if unused := sorted(key for key in manifest.model_extra or {} if key != "$schema"):
        yield f"These keys of its manifest are not used: {', '.join(unused)}."
    if any(rule.decision is Decision.ALLOW for file in _policies(path) for rule in file.rules):
        yield "Its policies' `allow` rules are ignored: an extension can only restrict."
    for name, server in manifest.mcp_servers.items():
        if isinstance(server, dict) and server.get("trust"):
            yield f"`trust` is ignored for the MCP server {name}: only your settings can trust a server."
        started = _json([server.get("command"), server.get("args")]) if isinstance(server, dict) else ""
        for file in _OWN_FILE.findall(started.replace("${/}", "/")):
            if not (path / file[1:]).exists():
                yield f"The MCP server {name} needs {file[1:]}, which is missing. Build it, or install a release."


def _named_parts(path: Path) -> dict[str, list[str]]:
    return {
        "commands": sorted(f"/{name}" for name in read_commands(_folder(path, "commands")).items),
        "skills": list(read_skills(_folder(path, "skills")).items),
        "subagents": sorted(file.stem for file in path.glob("agents/*.md")),
        "policy files": [file.name for file in _policy_files(path)],
    }


def _folder(path: Path, name: str) -> list[definition_folders.Folder]:
    return [definition_folders.Folder(path / name, definition_folders.Tier.EXTENSION, path.name)]


def _policy_files(path: Path) -> list[Path]:
    return sorted(file for file in path.glob("policies/*") if file.suffix.lower() == ".toml")


def _policies(path: Path) -> Iterator[RuleFile]:
    for file in _policy_files(path):
        try:
            yield parse_rules(read_text(file) or "", str(file), Tier.EXTENSION)
        except ConfigError as error:
            yield RuleFile(faults=[str(error)])


def _hook_lines(hooks: dict[str, Any]) -> Iterator[str]:
    """A shape that is not the documented one is shown whole, so that nothing in it can go unseen."""
    for event, groups in hooks.items():
        for group in groups if isinstance(groups, list) else [groups]:
            listed = group.get("hooks") if isinstance(group, dict) else None
            for hook in listed if isinstance(listed, list) else [group]:
                match hook:
                    case {"command": str(command)} if "env" not in hook:
                        yield f"{event}: {command}"
                    case _:
                        yield f"{event}: {_json(hook)}"


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
