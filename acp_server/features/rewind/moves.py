"""Moving back what a command moved and no checkpoint holds: a repository, an ignored folder, a large file."""

import os
from collections.abc import Sequence
from pathlib import Path

from acp_server.conversations.checkpoints import Move
from acp_server.workspace.errors import FileError


def moves_back(moves: Sequence[Move]) -> list[Move]:
    """One move for each thing that is not where it was before these, which are given oldest first."""
    return [Move(move.destination, move.source) for move in joined(moves)[::-1] if os.path.lexists(move.destination)]


def joined(moves: Sequence[Move]) -> list[Move]:
    """One move for each, from first name to last."""
    origins: dict[Path, Path] = {}  # by where it went last
    for move in moves:
        origins[move.destination] = origins.pop(move.source, move.source)
    return [Move(origin, now) for now, origin in origins.items() if now != origin]


def make_move(move: Move) -> None:
    """Never over something else. Blocks, and raises `FileError`."""
    if os.path.lexists(move.destination):
        raise FileError("Its old name has been taken since.")
    try:
        move.destination.parent.mkdir(parents=True, exist_ok=True)
        move.source.rename(move.destination)
    except OSError as error:
        raise FileError(f"It could not be moved back: {error.strerror}.") from error
