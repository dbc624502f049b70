"""`/rewind` and `/restore`: choose a point, preview, ask, and go back."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import anyio.to_thread

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import CommandError
from acp_server.agent.user import Option, ask
from acp_server.base.markdown import code, some_of
from acp_server.conversations.checkpoints import DraftChanged, RewindEnded, RewindStarted
from acp_server.conversations.entries import Rewound
from acp_server.features.rewind import report, timeline
from acp_server.features.rewind.drafts import draft_before
from acp_server.features.rewind.files import FileRewind
from acp_server.features.rewind.shadow import Shadow
from acp_server.features.rewind.timeline import Point, Span
from acp_server.features.rewind.unfinished import MAX_FILES_TOLD, report_unfinished_rewind

_BOTH = Option("both", "Conversation and files")
_CONVERSATION = Option("conversation", "Conversation only")
_FILES = Option("files", "Files only")
_CANCEL = Option("cancel", "Cancel", allows=False)
_NUMBER = re.compile(r"#?([0-9]{1,9})\.?(\s+all)?", re.IGNORECASE)


async def rewind(agent: Agent, argument: str, shadow: Shadow) -> str:
    entries = agent.conversation.entries
    if argument.lower() == "undo":
        if not (span := timeline.last_rewind(entries)):
            raise CommandError("There is no rewind to undo.")
        return await _go_back(agent, span, "the last rewind", shadow)
    points = timeline.prompts(agent.conversation.line())
    if not points:
        undo = " `/rewind undo` reverses the last rewind." if timeline.last_rewind(entries) else ""
        return f"There is no prompt to go back to.{undo}"
    if not argument:
        table = report.listing(points, "Prompt", agent.view.workspace.display)
        return f"{table}\n\n`/rewind N` previews going back to before prompt N. `/rewind undo` reverses a rewind."
    number, point, span = _chosen(points, argument, "rewind", len(entries))
    return await _go_back(agent, span, f"prompt {number}", shadow, report.label(point))


async def restore(agent: Agent, argument: str, shadow: Shadow) -> str:
    if argument.lower() == "undo":
        return await rewind(agent, argument, shadow)
    points = timeline.steps(agent.conversation.line())
    if not points:
        return "There is no checkpoint: no change to a file is on record in this conversation."
    if not argument:
        table = report.listing(points, "Tools", agent.view.workspace.display)
        return f"{table}\n\n`/restore N` previews going back to before step N."
    number, point, span = _chosen(points, argument, "restore", len(agent.conversation.entries))
    return await _go_back(agent, span, f"step {number}", shadow, report.label(point))


def _chosen(points: Sequence[Point], argument: str, command: str, end: int) -> tuple[int, Point, Span]:
    number = int(found[1]) if (found := _NUMBER.fullmatch(argument)) else 0
    if not 1 <= number <= len(points):
        raise CommandError(
            f"{code(argument[:40])} is not a number from 1 to {len(points)}. `/{command}` alone lists them."
        )
    point = points[number - 1]
    return number, point, Span(point.place, end, with_saves=bool(found and found[2]))


async def _go_back(agent: Agent, span: Span, name: str, shadow: Shadow, label: str = "") -> str:
    display = agent.view.workspace.display
    files = await FileRewind.of(agent, span, shadow)
    outcome = await files.preview()
    entries = timeline.entries_for(agent.conversation.entries, span)[span.start :]
    on_git = await anyio.to_thread.run_sync(report.on_git, entries)
    in_draft = draft_before(agent.conversation.entries, span)
    drafted = report.some([record.path for record in in_draft], display)
    options = [_FILES] if outcome.paths or in_draft else []
    if span.has_conversation:
        options = [_BOTH, _CONVERSATION, _FILES] if options else [_CONVERSATION]
    if not options:
        return "\n\n".join(["Nothing can go back.", *report.files(outcome, display, done=False)])
    if not agent.user.present:
        raise CommandError("A rewind has to be confirmed, and there is nobody to ask. Use it from a chat.")

    on_commands = await anyio.to_thread.run_sync(lambda: list(report.on_commands(entries, display)))
    heading = [code(label)] if label else []
    heading += [f"The draft goes back with the files, for {drafted}."] if in_draft else []
    blocks = report.preview(
        outcome, [*heading, *_on_prompts(agent, span), *on_commands, *on_git], display, bool(in_draft)
    )
    choice = await ask(agent.user, f"Go back to before {name}?", blocks, [*options, _CANCEL])
    if choice is None or not choice.allows:
        return "Nothing was changed."

    agent.conversation.append(RewindStarted(() if choice == _CONVERSATION else outcome.paths))
    paragraphs = []
    if choice != _CONVERSATION:
        if in_draft:  # first, so that an apply that is taken back is never in neither place
            agent.conversation.append(DraftChanged(in_draft, "rewind"))
            paragraphs.append(f"The draft went back, for {drafted}.")
        try:
            outcome = await files.carry_out()
        except BaseException:
            report_unfinished_rewind(agent)
            raise
        agent.conversation.append(RewindEnded())
        paragraphs += [*report.files(outcome, display, done=True, besides=bool(in_draft)), *on_git]
    if choice == _FILES:
        _tell_the_model(agent, [*outcome.paths, *(record.path for record in in_draft)])
    else:
        agent.conversation.append(Rewound(span.start))
        paragraphs.insert(0, f"The model's conversation is as it was before {name}. This chat still shows all of it.")
    if on_git and choice != _CONVERSATION:
        agent.remind("The user took files back, but not git's branch, commits or index. Look at `git status` first.")
    return "\n\n".join([*paragraphs, "`/rewind undo` reverses this."])


def _on_prompts(agent: Agent, span: Span) -> Iterator[str]:
    later = sum(point.place >= span.start for point in timeline.prompts(agent.conversation.line()))
    if later and span.has_conversation:
        prompts = "prompt" if later == 1 else f"{later} prompts"
        yield f"If the conversation goes back, the model forgets your last {prompts}."


def _tell_the_model(agent: Agent, paths: Sequence[Path]) -> None:
    if names := [agent.view.workspace.display(path) for path in dict.fromkeys(paths)]:
        agent.remind(
            f"The user took these files back to an earlier state: {some_of(names, MAX_FILES_TOLD)}. "
            "Read any file again before you rely on it."
        )
