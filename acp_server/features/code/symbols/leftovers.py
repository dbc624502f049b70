"""The lines that still have an old name after a rename or a move, which saves the model a search."""

from collections.abc import Collection
from pathlib import Path

from acp_server.agent.agent import Agent
from acp_server.features.code.symbols.references import is_kept_from, quoted
from acp_server.workspace.errors import FileError
from acp_server.workspace.search.content import Query, search_text

MAX_LEFTOVERS = 15


async def leftovers(agent: Agent, near: Path, pattern: str, heading: str, known: Collection[str] = ()) -> list[str]:
    """Notes for a result, from a search of the folder that holds `near`. Lines with a `known` text are left out."""
    workspace, query = agent.view.workspace, Query(pattern, MAX_LEFTOVERS + len(known), case_sensitive=True)
    try:
        found = await search_text(workspace, workspace.root_of(near) or workspace.root, query)
    except FileError as error:
        return [f"The search for the old name failed. {error}"]
    lines = [
        quoted(workspace.display(path), line.number, line.text)
        for path, matched in found.files.items()
        if not await is_kept_from(agent, path)
        for line in matched
        if line.text not in known
    ]
    if found.cut or len(lines) > MAX_LEFTOVERS:
        lines[MAX_LEFTOVERS:] = ["[There are more. grep_search shows them.]"]
    return [heading, *lines] if lines else []
