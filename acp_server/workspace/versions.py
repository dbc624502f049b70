"""What a file held at some moment, and taking changes back out of what it holds now. Pure."""

import stat
from collections.abc import Sequence
from functools import reduce

from acp_server.base.values import value_type
from acp_server.workspace import encoding
from acp_server.workspace.errors import FileError
from acp_server.workspace.merge import Conflict, merge


@value_type
class Saved:
    """A file, a link or a folder. A link's data is its target, and a folder has none."""

    data: bytes
    mode: int  # with the type's bits, but for a file

    @property
    def kind(self) -> int:
        """The type bits of the mode, which are 0 for a file."""
        return stat.S_IFMT(self.mode)


@value_type
class Version:
    text: str | None  # None for a binary file, a link or a folder
    saved: Saved | None = None  # its exact bytes, where they are known

    @staticmethod
    def of(saved: Saved) -> "Version":
        decoded = None if saved.kind else encoding.decode(saved.data)
        return Version(encoding.normalise(decoded[0]) if decoded else None, saved)


@value_type
class Transition:
    """None is no file."""

    before: Version | None
    after: Version | None
    in_doubt: bool = False  # it may never have been made
    discards: bool = False  # it stands for unsaved text that went with its file


def is_kind(kind: int, version: Version | None) -> bool:
    return bool(version and version.saved and version.saved.kind == kind)


def same(one: Version | None, other: Version | None) -> bool:
    if one is None or other is None:
        return one is other
    return identical(one, other) if one.text is None and other.text is None else one.text == other.text


def identical(one: Version | None, other: Version | None) -> bool:
    """Whether both are known to have the same bytes, and so the same line ends and encoding."""
    if not (one and other and one.saved and other.saved):
        return False
    return (one.saved.kind, one.saved.data) == (other.saved.kind, other.saved.data)


def in_the_form_of(model: Version, version: Version | None) -> Version | None:
    """Its text as bytes, with the encoding, line ends and mode of the model. None if only an editor can encode it."""
    decoded = encoding.decode(model.saved.data) if model.saved else None
    if not (model.saved and decoded and version) or version.text is None:
        return None
    raw, codec = decoded
    if encoding.surrogates(raw) or encoding.surrogates(version.text):
        return None
    return Version(version.text, Saved(encoding.restyle(version.text, raw).encode(codec), model.saved.mode))


def without(now: Version | None, changes: Sequence[Transition]) -> Version | None:
    """`now` less these changes, given oldest first, and with everybody else's. Raises `FileError` on a conflict."""
    exists, has_come_back = now is not None, False
    for run in reversed(_runs(changes)):
        if has_come_back or not (run[0].discards and run[0].in_doubt):  # or else the file never went, nor did its text
            has_come_back, now = now is None, _without_run(now, run)
    if exists and now is None and any(change.in_doubt for change in changes):
        raise FileError("A change to it has no known outcome, so the file may be your own.")
    return now


def mode_without(mode: int | None, changes: Sequence[Transition]) -> int | None:
    """The same for a mode, which goes back only if nobody has changed it since. None is no file, or not known."""
    for change in reversed(changes):
        before, after = (version.saved if version else None for version in (change.before, change.after))
        if before and (mode is None or change.after is None or (after and after.mode == mode)):
            mode = before.mode
    return mode


def _runs(changes: Sequence[Transition]) -> list[list[Transition]]:
    """Those with nobody else's change in between go together."""
    runs: list[list[Transition]] = []
    for change in changes:
        if runs and same(runs[-1][-1].after, change.before) and not (runs[-1][-1].in_doubt or change.in_doubt):
            runs[-1].append(change)
        else:
            runs.append([change])
    return runs


def _without_run(now: Version | None, run: Sequence[Transition]) -> Version | None:
    """One by one, which knows best which line is which. As one change, what the run passed through cannot conflict."""
    whole = Transition(run[0].before, run[-1].after, run[0].in_doubt)
    if len(run) > 1 and not (same(whole.before, whole.after) or same(now, whole.before) or same(now, whole.after)):
        try:
            return reduce(_without_one, reversed(run), now)
        except FileError:
            passing = _lines(*(change.after for change in run)) - _lines(whole.before, whole.after)
            if passing & _lines(now):  # the user has brought back a line that the whole change knows nothing of
                raise
    return _without_one(now, whole)


def _lines(*versions: Version | None) -> set[str]:
    return {line for version in versions if version and version.text for line in version.text.split("\n")}


def _without_one(now: Version | None, change: Transition) -> Version | None:
    if identical(now, change.after) and change.before and change.before.saved:
        return change.before
    if same(now, change.before) or same(change.before, change.after):
        return now
    if same(now, change.after):
        return change.before
    if change.in_doubt:
        raise FileError("A change to it has no known outcome, and it has been changed since.")
    return _merged(now, change)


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
