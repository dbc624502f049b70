"""`/setup-github`: workflows that review pull requests, label issues and answer maintainers. It replaces no file."""

import os
from importlib import resources
from pathlib import Path

from acp_server.agent.agent import Agent
from acp_server.agent.gate import run_call
from acp_server.agent.plugin import CommandError
from acp_server.base.markdown import code, inert

_FILES = resources.files(__package__) / "workflows"


async def set_up_github(agent: Agent) -> str:
    workspace = agent.view.workspace
    folders = (workspace.root, *workspace.root.parents)
    top = next((folder for folder in folders if os.path.lexists(folder / ".git")), None)
    if top != workspace.root:
        way_out = f"Open {code(str(top))} and send this there." if top else "This folder is in none."
        raise CommandError(f"GitHub reads workflows from the top of a git repository. {way_out}")
    templates = sorted((file for file in _FILES.iterdir() if file.name.endswith(".yml")), key=lambda file: file.name)
    lines = []
    for template in templates:
        name = f".github/workflows/{template.name}"
        lines.append(f"- {code(name)} {await _write(agent, name, template.read_text('utf-8'))}")
    return "\n".join([*lines, "", (_FILES / "next-steps.md").read_text("utf-8")])


async def _write(agent: Agent, name: str, text: str) -> str:
    """What became of the file, as the end of a sentence."""
    workspace = agent.view.workspace
    path: Path = workspace.resolve(name)
    present = (await workspace.reader.snapshots([path])).get(path)
    if present and present.text == text:
        return "is up to date."
    if present is None or present.text is not None:
        return "differs from ours, and was kept. For ours, delete it and send this again."
    result = await run_call(agent, "write_file", {"file_path": name, "content": text}, approved=True)
    return f"was not written: {inert(result.text)}" if result.failed else "was written."
