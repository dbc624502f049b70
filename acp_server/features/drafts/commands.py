"""`/apply` and `/discard`: choose the files, preview, ask, and tell the user and the model what came of it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from acp_server.agent import choosing
from acp_server.agent.agent import Agent
from acp_server.agent.user import Option, ask
from acp_server.base.markdown import code, inert
from acp_server.conversations.checkpoints import DraftSettling
from acp_server.features.drafts import report
from acp_server.policy.modes import Mode
from acp_server.policy.places import Places
from acp_server.policy.tool_names import DELETE_FILE, WRITE_FILE
from acp_server.policy.verdicts import Action, Decision
from acp_server.workspace.draft.applying import Outcome, apply_files, rename_folders
from acp_server.workspace.draft.draft import Draft
from acp_server.workspace.draft.rebasing import Drafted
from acp_server.workspace.errors import FileError

EMPTY = "The draft is empty."
_APPLY, _CANCEL = Option("apply", "Apply"), Option("cancel", "Cancel", allows=False)
_MOVED_ON = "A background job changed it during the preview. Apply it again."


async def apply(agent: Agent, draft: Draft, places: Places, argument: str) -> str:
    if not (paths := chosen(agent, draft, argument)):
        return EMPTY
    live, outcome = agent.view.workspace.live, Outcome()
    files = await _read(draft, paths, outcome, asks_about_all=not agent.user.present)
    warnings = await judge(agent, places, files, outcome)
    if not files:
        return report.applied(outcome, live) if outcome.left else "Your files already have the draft's changes."
    if agent.user.present:
        shown = draft.log.records
        blocks = report.preview(files, outcome.left, warnings, live)
        question = f"Apply {report.count(report.named(files))} from the draft?"
        if await ask(agent.user, question, blocks, [_APPLY, _CANCEL]) != _APPLY:
            return "Nothing was applied. The draft is as it was."
        outcome.left |= {path: _MOVED_ON for path in files if draft.log.records.get(path) is not shown.get(path)}
        files = await _read(draft, [path for path in files if path not in outcome.left], outcome, asks_about_all=True)
    else:
        outcome.left |= {path: f"{why} Apply it from a chat." for path, why in warnings.items()}
        files = {path: file for path, file in files.items() if path not in warnings}

    agent.conversation.append(DraftSettling(f"/apply {argument}".strip()))
    try:
        await apply_files(live, draft, await rename_folders(live, draft, files, outcome), outcome)
    except BaseException:
        agent.notice(f"The apply was cut short.\n\n{report.applied(outcome, live)}")
        raise
    finally:
        agent.remind(report.applied_for_the_model(outcome, live, is_empty=not draft.paths))
    return "\n\n".join(filter(None, [report.applied(outcome, live), report.rest(draft, outcome)]))


def discard(agent: Agent, draft: Draft, argument: str) -> str:
    """It does not ask, since a rewind brings the files back."""
    if not (paths := chosen(agent, draft, argument)):
        draft.give_up_output()
        return EMPTY
    workspace, named = agent.view.workspace, report.without_folders(paths)
    agent.conversation.append(DraftSettling(f"/discard {argument}".strip()))
    draft.drop(paths)
    draft.give_up_output()
    agent.remind(
        f"The user discarded the draft's changes to {workspace.display_all(named)}. "
        "They are as the user has them again. Read them before you rely on them."
    )
    done = f"Discarded the draft of {workspace.display_all(named, code)}. `/rewind` can bring it back."
    return "\n\n".join(filter(None, [done, report.rest(draft, Outcome())]))


def chosen(agent: Agent, draft: Draft, argument: str) -> list[Path]:
    """The drafted paths that the argument names, or all. A move has two ends."""
    workspace, records = agent.view.workspace, draft.log.records
    if not (argument and records):
        return draft.paths

    paths = draft.paths
    found = {paths[index] for index in choosing.chosen([[path] for path in paths], argument, workspace, "The draft")}
    moves = [(path, record.moved_to) for path, record in records.items() if record.moved_to in records]
    return sorted(found.union(end for move in moves if not found.isdisjoint(move) for end in move if end))


async def _read(draft: Draft, paths: Sequence[Path], outcome: Outcome, *, asks_about_all: bool) -> dict[Path, Drafted]:
    """The files that can be applied. The others go to `outcome.left`."""

    def leave(path: Path, error: FileError) -> None:
        outcome.left[path] = str(error)

    files = await draft.files(paths, on_error=leave, asks_about_all=asks_about_all)
    outcome.left |= {path: file.conflict for path, file in files.items() if file.conflict}
    for path, file in files.items():  # half of a move would be a copy
        if file.conflict and file.moved_to and file.moved_to in files:
            outcome.left.setdefault(file.moved_to, f"It moves from {path.name}, which conflicts.")
    return {path: file for path, file in files.items() if path not in outcome.left}


async def judge(agent: Agent, places: Places, files: dict[Path, Drafted], outcome: Outcome) -> Mapping[Path, str]:
    """Take out the files that a rule denies, since a command may have changed them. Gives what to point out."""
    warnings, has_concern = {}, places.concern(list(files), only_looks=False)  # far quicker for all at once
    for path, file in list(files.items()):
        args = {"file_path": agent.view.workspace.display(path).replace(os.sep, "/")}
        action = Action(DELETE_FILE, Mode.DRAFT, args, [path], moves=True, edits=[path])
        if file.now:
            action = replace(action, tool=WRITE_FILE, args={**args, "content": file.now.text or ""}, moves=False)
        verdict = await agent.policy.judge(action)
        if verdict.decision is Decision.DENY:
            outcome.left[path] = verdict.reason
            del files[path]
        elif concern := (has_concern and places.concern([path], only_looks=False)) or verdict.reason:
            warnings[path] = inert(concern.replace(str(path), "It", 1))
    return warnings
