"""Names the cause when a file is not found: a name that only looks the same, or a link that was not followed."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Call, Plugin
from acp_server.agent.tool import CallContext, Result
from acp_server.base.terminal_text import spelled_out
from acp_server.base.threads import in_thread
from acp_server.workspace.errors import FileError
from acp_server.workspace.workspace import Workspace

_MAX_NAMED = 5


class LookAlikeNames(Plugin):
    async def after_call(self, agent: Agent, call: Call, result: Result) -> Result:
        if not (result.failed and (paths := call.invocation.paths[:_MAX_NAMED])):
            return result
        from acp_server.workspace.look_alikes import difference
        from acp_server.workspace.search.near_misses import look_alike

        workspace, notes = agent.view.workspace, []
        for path in paths:
            try:
                real = await in_thread(look_alike, workspace, path)
            except FileError:  # the call's own result says what is wrong with the ignore file
                break
            if real and not agent.withholds(real):
                name = workspace.display(real)
                cause = difference(workspace.display(path), name) or "differs in letter case, accents or spaces"
                notes.append(f'"{name}" does exist. Its name {cause}.')
        return result.with_notes(notes)


async def link_notes(workspace: Workspace, context: CallContext, folder: Path, patterns: Sequence[str]) -> list[str]:
    """For globs that matched nothing."""
    from acp_server.workspace.search.near_misses import links_passed_over

    found = (link for pattern in patterns[:_MAX_NAMED] for link in links_passed_over(workspace, folder, pattern))
    links = await in_thread(lambda: dict.fromkeys(itertools.islice(found, _MAX_NAMED)))
    names = ", ".join(spelled_out(workspace.display(link)) for link in links if not context.is_withheld(link))
    return [f"[These links were not followed. Read one by its name, or give it as glob's dir_path: {names}]"] * bool(
        names
    )
