"""Git can look at a draft. A line that visibly writes the project's repository is refused before any of it runs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from acp_server.agent.tool import ToolError
from acp_server.config.paths import is_within_any, real_path
from acp_server.features.shell.git.lines import Effect, GitLine, GitUse
from acp_server.features.shell.git.repositories import repository_of
from acp_server.features.shell.sandboxing.denials import GIT_WAITS

_STAGING = {"--index", "--cached", "-3", "--3way", "-N", "--intent-to-add"}
_QUERIES = {"--get", "--get-all", "--get-regexp", "--get-urlmatch", "--list", "-l", "get", "list"}
_MAKERS = ("init", "clone")


def only_looking(line: GitLine, roots: Sequence[Path]) -> GitLine:
    """The line, with what may pass in the project counted as a look. Raises `ToolError`."""
    stores = {found.store for found in map(repository_of, roots) if found}

    def is_in_project(use: GitUse) -> bool:
        folder = real_path((use.name in _MAKERS and use.new_folder) or use.folder)
        found = None if use.name in _MAKERS else repository_of(folder)
        return is_within_any(folder, roots) or bool(found and found.store in stores)

    uses = []
    for use in line.uses:
        is_ours = is_in_project(use)
        if is_ours and _writes(use):
            raise ToolError(f"No part of the command was run, since `git {use.name}` writes a repository. {GIT_WAITS}")
        uses.append(GitUse(use.folder, "status", ()) if is_ours else use)
    return replace(line, uses=uses)


def _writes(use: GitUse) -> bool:
    """Another program that drives git may only look, so it runs, and finds the repository read-only."""
    if use.name in _MAKERS:
        return True
    if use.only_looks or use.effect is Effect.READS or use.name in ("", "clean"):
        return False
    if use.name == "config":
        return _QUERIES.isdisjoint(use.arguments) and len(use.operands) != 1 and "--global" not in use.arguments
    return use.name != "apply" or not _STAGING.isdisjoint(use.arguments)
