"""`GEMINI.md` and `AGENTS.md`, as the user sees them."""

import os

from acp_server.workspace.errors import FileError
from acp_server.workspace.workspace import Workspace

FILE_NAMES = ("GEMINI.md", "AGENTS.md")


async def read_instructions(workspace: Workspace) -> tuple[str, list[str]]:
    """A section for the system prompt, and a sentence on each file that could not be read."""
    texts: dict[str, str] = {}
    problems = []
    for name in FILE_NAMES:
        path = workspace.root / name
        try:
            if os.path.isfile(path) and (text := (await workspace.read(path)).text.strip()):
                texts.setdefault(text, name)  # one is often a link to the other
        except FileError as error:
            problems.append(f"{name} was left out. {error}")
    return "\n\n".join(f"# The user's instructions, from {name}\n{text}" for text, name in texts.items()), problems
