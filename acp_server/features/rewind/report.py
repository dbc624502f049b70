"""What the user reads before and after a rewind. Pure."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from acp_server.base.display import Block, Diff, Markdown
from acp_server.base.markdown import code, inert, table
from acp_server.features.rewind.files import Outcome
from acp_server.features.rewind.timeline import Point
from acp_server.workspace.reverting import Reversal

MAX_POINTS = 50
MAX_FILES = 100
MAX_DIFFS = 20
MAX_DIFF_CHARACTERS = 4_000_000
_FILES_IN_A_ROW = 3
_LABEL_LENGTH = 70

Naming = Callable[[Path], str]


def listing(points: Sequence[Point], heading: str, name: Naming) -> str:
    numbered = list(enumerate(points, 1))[-MAX_POINTS:]
    rows = [(str(number), code(label(point)), some(list(point.paths), name)) for number, point in numbered]
    rest = f"\n\nThe {len(points) - MAX_POINTS} before these can be chosen too." if len(points) > MAX_POINTS else ""
    return table(["#", heading, "Files changed"], rows) + rest


def label(point: Point) -> str:
    text = " ".join(point.label.split())
    return text if len(text) <= _LABEL_LENGTH else f"{text[:_LABEL_LENGTH]}…"


def preview(outcome: Outcome, remarks: Iterable[str], name: Naming) -> list[Block]:
    blocks: list[Block] = [Markdown("\n\n".join([*remarks, *files(outcome, name, done=False)]))]
    room = MAX_DIFF_CHARACTERS
    for reversal in outcome.reversals:
        old = reversal.now.text if reversal.now else None
        new = reversal.target.text if reversal.target else ""
        size = len(old or "") + len(new or "")
        if (
            new is not None
            and new != old
            and (old is not None or not reversal.now)
            and size <= room
            and len(blocks) <= MAX_DIFFS
        ):
            room -= size
            blocks.append(Diff(reversal.path, old, new))
    return blocks


def files(outcome: Outcome, name: Naming, *, done: bool) -> list[str]:
    parents = {path.parent for path in outcome.paths}  # a folder goes without saying
    removed = {each.path for each in outcome.reversals if each.target is None and each.now}
    moves = [move for move in outcome.moves if move.source not in removed]
    changed = [f"{code(name(move.destination))} (moved back from {code(name(move.source))})" for move in moves]
    changed += [f"{code(name(each.path))}{_how(each)}" for each in outcome.reversals if each.path not in parents]
    sections = {
        "These files went back:" if done else "These files can go back, and keep what you have typed:": changed,
        "These files stay as they are:": _with_reasons(outcome.conflicts, name),
        "These files went back only in part:": _with_reasons(outcome.unfinished, name),
    }
    return [f"{heading}\n\n{_bullets(items)}" for heading, items in sections.items() if items] or ["No file differs."]


def _with_reasons(reasons: Mapping[Path, str], name: Naming) -> list[str]:
    return [f"{code(name(path))}: {inert(reason)}" for path, reason in reasons.items()]


def _how(reversal: Reversal) -> str:
    if reversal.target is None:
        return " (removed)"
    if reversal.now is None:
        return " (created again)"
    return f" (mode {reversal.mode & 0o7777:o})" if reversal.mode is not None else ""


def _bullets(items: Sequence[str]) -> str:
    more = [f"and {len(items) - MAX_FILES:,} more"] if len(items) > MAX_FILES else []
    return "\n".join(f"- {item}" for item in [*items[:MAX_FILES], *more])


def some(paths: Sequence[Path], name: Naming) -> str:
    more = f" and {len(paths) - _FILES_IN_A_ROW:,} more" if len(paths) > _FILES_IN_A_ROW else ""
    return ", ".join(code(name(path)) for path in paths[:_FILES_IN_A_ROW]) + more
