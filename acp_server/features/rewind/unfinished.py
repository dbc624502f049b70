"""Owns up to a rewind that a cancel or a kill cut short."""

from acp_server.agent.agent import Agent
from acp_server.base.markdown import some_of
from acp_server.conversations.checkpoints import (
    ChangeEnded,
    CommandEnded,
    FileMoved,
    FileReverted,
    RewindEnded,
    RewindStarted,
)
from acp_server.features.rewind.timeline import last_rewind

MAX_FILES_TOLD = 20


def report_unfinished_rewind(agent: Agent) -> None:
    """Tells the user and the model, once."""
    entries = agent.conversation.entries
    since = entries[span.start :] if (span := last_rewind(entries)) else []
    match since:
        case [RewindStarted(paths), *rest] if paths and not any(isinstance(entry, RewindEnded) for entry in rest):
            done = {entry.path for entry in rest if isinstance(entry, FileReverted)}
            done |= {move.destination for entry in rest if isinstance(entry, CommandEnded) for move in entry.moves}
            landed = (entries[entry.intent] for entry in rest if isinstance(entry, ChangeEnded) and entry.landed)
            done |= {entry.destination for entry in landed if isinstance(entry, FileMoved)}
        case _:
            return
    display = agent.view.workspace.display
    back, left = ([display(path) for path in paths if (path in done) is side] for side in (True, False))
    state = " ".join(
        f"{heading}: {some_of(names, MAX_FILES_TOLD)}."
        for heading, names in [("Went back", back), ("May not have", left)]
        if names
    )
    agent.notice(
        f"A rewind was cut short, and the conversation did not go back. {state} "
        "The same command finishes it, and `/rewind undo` reverses it."
    )
    agent.remind(f"The user began to take files back to an earlier state. {state} Read them before you rely on them.")
    agent.conversation.append(RewindEnded())
