"""The editor's own errors, through its companion, for files that we have no server for. They follow the write."""

from collections.abc import Sequence
from pathlib import Path

import anyio

from acp_server.agent.tool import Proposal
from acp_server.features.code.findings import EDITOR, Finding, added, remaining
from acp_server.workspace.workspace import Workspace

DIAGNOSTICS_WAIT_MS = 1000


async def editor_errors(workspace: Workspace, path: Path, wait_ms: int = 0) -> list[Finding] | None:
    """None in a draft, whose text the editor does not have."""
    found = await workspace.companion.errors(path, wait_ms) if workspace.companion and not workspace.draft else None
    return None if found is None else [Finding(path, line, message, EDITOR) for line, message in found]


async def added_in_editor(
    workspace: Workspace, changes: Sequence[Proposal], baselines: dict[Path, list[Finding]]
) -> list[Finding]:
    """`baselines` are the errors from before the changes, which have landed."""
    found: dict[Path, list[Finding]] = {change.path: [] for change in changes if change.path in baselines}

    async def compare(change: Proposal) -> None:
        errors = await editor_errors(workspace, change.path, DIAGNOSTICS_WAIT_MS) or []
        file = (await workspace.reader.snapshots([change.path] if errors else [])).get(change.path)
        if file and file.text and change.after:
            lines, ours = file.text.split("\n"), {line.strip() for line in change.after.split("\n")} | {""}
            fresh = added(baselines[change.path], errors, change.before or "", file.text)
            # A line that the edit did not leave is the user's.
            found[change.path] = [it for it in fresh if "".join(lines[it.line - 1 : it.line]).strip() in ours]

    async with anyio.create_task_group() as tasks:
        for change in changes:
            if change.path in baselines:
                tasks.start_soon(compare, change)
    return [finding for findings in found.values() for finding in findings]


async def still_in_editor(workspace: Workspace, blamed: Sequence[Finding]) -> list[Finding]:
    paths = dict.fromkeys(finding.path for finding in blamed)
    return remaining(blamed, [each for path in paths for each in await editor_errors(workspace, path) or ()])
