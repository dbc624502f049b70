"""What a file held at some moment, and taking changes back out of what it holds now. Pure."""

from collections.abc import Sequence

from acp_server.values import value_type
from acp_server.workspace import encoding
from acp_server.workspace.errors import FileError
from acp_server.workspace.merge import Conflict, merge


@value_type
class Saved:
    data: bytes
    mode: int


@value_type
class Version:
    text: str | None  # None for a binary file
    saved: Saved | None = None  # its exact bytes, where they are known

    @staticmethod
    def of(saved: Saved) -> "Version":
        decoded = encoding.decode(saved.data)
        return Version(encoding.normalise(decoded[0]) if decoded else None, saved)


@value_type
class Transition:
    """None is no file."""

    before: Version | None
    after: Version | None


def same(one: Version | None, other: Version | None) -> bool:
    if one is None or other is None:
        return one is other
    if one.text is None and other.text is None and one.saved and other.saved:
        return one.saved.data == other.saved.data
    return one.text == other.text


def without(now: Version | None, changes: Sequence[Transition]) -> Version | None:
    """`now` less these changes, given oldest first, and with everybody else's. Raises `FileError` on a conflict."""
    for change in reversed(_joined(changes)):
        if same(now, change.before) or same(change.before, change.after):
            continue
        now = change.before if same(now, change.after) else _merged(now, change)
    return now


def _joined(changes: Sequence[Transition]) -> list[Transition]:
    """A run with nobody else's change in between is one change, and what it passed through cannot conflict."""
    joined: list[Transition] = []
    for change in changes:
        if joined and same(joined[-1].after, change.before):
            joined[-1] = Transition(joined[-1].before, change.after)
        else:
            joined.append(change)
    return joined


def _merged(now: Version | None, change: Transition) -> Version:
    if now is None:
        raise FileError("It has been deleted since.")
    if change.before is None:
        raise FileError("The agent created it, but it has been changed since.")
    if change.after is None:
        raise FileError("The agent deleted it, but it has been created again since.")
    if now.text is None or change.before.text is None or change.after.text is None:
        raise FileError("It is not text, and has been changed since.")
    merged = merge(change.after.text, now.text, change.before.text)
    if isinstance(merged, Conflict):
        raise FileError(f"The agent's lines have been changed since, near line {merged.start + 1}.")
    return Version(merged)
