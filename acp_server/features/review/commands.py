"""`/diff` and `/undo`."""

import re
from collections.abc import Sequence

from acp_server.agent import choosing
from acp_server.agent.agent import Agent, DraftKeeper
from acp_server.agent.plugin import CommandError
from acp_server.base.markdown import code
from acp_server.base.redaction import Redactor
from acp_server.base.threads import in_thread
from acp_server.features.review import diff_text
from acp_server.features.review.changed_files import ChangedFile, Pick, drafted_files, without_plain_folders
from acp_server.features.review.changes import Changes
from acp_server.features.review.settling import changes_since
from acp_server.features.rewind import report
from acp_server.workspace.workspace import Workspace

_PAGE = re.compile(r"(?:^|\s)--page[= ]\s*([0-9]{1,9})\s*$", re.IGNORECASE)


async def diff(agent: Agent, argument: str, changes: Changes, redactor: Redactor) -> str:
    workspace, number = agent.view.workspace, 1
    if page := _PAGE.search(argument):
        argument, number = argument[: page.start()].strip(), int(page[1])
    aside = next((plugin.kept_aside() for plugin in agent.plugins if isinstance(plugin, DraftKeeper)), None)
    if not (files := [*without_plain_folders(await drafted_files(aside)), *changes.files]):
        return "\n\n".join(["The agent has no changes to show.", *await _unrecorded(agent)])
    files = _chosen(files, argument, workspace) if argument else files
    pages = await in_thread(lambda: list(diff_text.pages(files, workspace, redactor)))
    if not 1 <= number <= len(pages):
        raise CommandError(f"There is no page {number}. The last is {len(pages)}.")
    paragraphs = [f"The agent's changes: {diff_text.totals(files)}."]
    if len(files) > 1 and number == 1:
        paragraphs.append(diff_text.listing(files, workspace))
    paragraphs += [pages[number - 1], *await _unrecorded(agent)]
    if number < len(pages):
        command = " ".join(filter(None, ["/diff", argument, f"--page {number + 1}"]))
        paragraphs.append(
            f"This is page {number} of {len(pages):,}. {code(command)} shows the next, and `/diff PATH` one file."
        )
    return "\n\n".join(paragraphs)


async def undo(agent: Agent, argument: str, changes: Changes) -> str:
    workspace, start = agent.view.workspace, len(agent.conversation.entries)
    if argument and changes.files:
        files = _chosen(changes.files, argument, workspace)
        drafted = {file.path for file in files if file.drafted}  # a real change beneath one is for the next `/undo`
        paragraphs, outcome = [], await changes.undo([Pick(f) for f in files if f.drafted or f.path not in drafted])
    elif turn := await changes.undo_last_turn():
        paragraphs, outcome = [f"The last turn with changes left began with {code(turn[0])}."], turn[1]
    else:
        return "\n\n".join(["The agent has no changes to undo.", *await _unrecorded(agent)])
    paragraphs += report.files(outcome, workspace.display, done=True)
    if workspace.draft and outcome.paths and not changes_since(agent, start):
        paragraphs.append("That was in the draft. Your own files have not changed.")
    return "\n\n".join([*paragraphs, *(["`/rewind undo` reverses this."] if outcome.paths else [])])


def _chosen(files: Sequence[ChangedFile], argument: str, workspace: Workspace) -> list[ChangedFile]:
    names = [[file.path, file.origin] if file.origin else [file.path] for file in files]
    return [files[index] for index in choosing.chosen(names, argument, workspace, "The agent")]


async def _unrecorded(agent: Agent) -> list[str]:
    """What commands may have changed besides."""
    entries, name = list(agent.conversation.entries), agent.view.workspace.display
    saved = report.saved_meanwhile(entries)
    saves = [f"What changed in {report.some(saved, name)} during a command seems to be your own save."] if saved else []
    return [*saves, *await in_thread(lambda: list(report.unrecorded(entries)))]
