"""What the user reads before and after a rewind, and of what it cannot take back. Pure, but for `on_git`."""

import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from acp_server.base.display import Block, Diff, Kind, Markdown
from acp_server.base.markdown import code, inert, some_of, table
from acp_server.conversations.checkpoints import CommandEnded, CommandStarted, Head
from acp_server.conversations.entries import CallFinished, Entry
from acp_server.features.rewind.files import Outcome
from acp_server.features.rewind.repository import has_staged_changes, head_of
from acp_server.features.rewind.timeline import Point
from acp_server.policy.shell import only_looks
from acp_server.workspace.reverting import Reversal

MAX_POINTS = 50
MAX_FILES = 100
MAX_DIFFS = 20
MAX_DIFF_CHARACTERS = 4_000_000
_FILES_IN_A_ROW = 3
_LABEL_LENGTH = 70

Naming = Callable[[Path], str]
_SHORT = 10  # characters of a commit's id


def listing(points: Sequence[Point], heading: str, name: Naming) -> str:
    numbered = list(enumerate(points, 1))[-MAX_POINTS:]
    rows = [(str(number), code(label(point)), some(list(point.paths), name)) for number, point in numbered]
    rest = f"\n\nThe {len(points) - MAX_POINTS} before these can be chosen too." if len(points) > MAX_POINTS else ""
    return table(["#", heading, "Files changed"], rows) + rest


def label(point: Point) -> str:
    text = " ".join(point.label.split())
    return text if len(text) <= _LABEL_LENGTH else f"{text[:_LABEL_LENGTH]}…"


def preview(outcome: Outcome, remarks: Iterable[str], name: Naming, besides: bool = False) -> list[Block]:
    blocks: list[Block] = [Markdown("\n\n".join([*remarks, *files(outcome, name, done=False, besides=besides)]))]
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


def files(outcome: Outcome, name: Naming, *, done: bool, besides: bool = False) -> list[str]:
    """With `besides`, a draft goes back too, so it needs no saying that no file does."""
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
    paragraphs = [f"{heading}\n\n{_bullets(items)}" for heading, items in sections.items() if items]
    return paragraphs if paragraphs or besides else ["No file differs."]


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
    return some_of(list(map(name, paths)), _FILES_IN_A_ROW, code)


def saved_meanwhile(entries: Sequence[Entry]) -> list[Path]:
    return list({change.path: None for entry in entries if isinstance(entry, CommandEnded) for change in entry.saves})


def on_commands(entries: Sequence[Entry], name: Naming) -> Iterator[str]:
    if saved := saved_meanwhile(entries):
        yield (
            f"What changed in {some(saved, name)} during a command seems to be your own save, so it stays. "
            "To take that back too, put `all` after the number."
        )
    yield from unrecorded(entries)


def unrecorded(entries: Sequence[Entry]) -> Iterator[str]:
    started = [entry for entry in entries if isinstance(entry, CommandStarted)]
    ended = [entry for entry in entries if isinstance(entry, CommandEnded)]
    if sum(not entry.is_job for entry in started) > sum(not entry.is_job for entry in ended):
        yield "A command's changes were not recorded, so they stay."
    if sum(entry.is_job for entry in started) > sum(entry.is_job for entry in ended):
        yield "What a background job changed after it had started stays."
    if created := sum(entry.unrecorded for entry in ended):
        yield f"Commands created {created:,} files that were too many to record, so they stay."
    cards = (entry.card for entry in entries if isinstance(entry, CallFinished) and not started)
    if any(card and card.kind is Kind.EXECUTE and not (card.in_draft or only_looks(card.title)) for card in cards):
        yield "What commands changed stays. It is recorded only with `general.checkpointing.enabled`."


def on_git(entries: Sequence[Entry]) -> list[str]:
    """A rewind never writes in a repository, so it says how git now stands, and how to take that back too. Blocks."""
    heads = [entry.head for entry in reversed(entries) if isinstance(entry, CommandStarted) and entry.head]
    earliest = {head.top: head for head in heads}
    return [remark for then in earliest.values() if (remark := _on_repository(then))]


def _on_repository(then: Head) -> str:
    now = head_of(then.top)
    if now is None or now.top != then.top:
        return ""
    if now == then:
        staged = has_staged_changes(then.top)
        return "A rewind leaves git alone, so what is staged stays staged. `git reset` unstages it." if staged else ""
    return (
        f"A rewind leaves git alone: {code(then.top.name)} was at {_place(then)}, and stays at {_place(now)}. "
        "Git will show the files that go back as uncommitted changes. "
        f"After the rewind, {code(_way_back(then, now))} takes git back too, and touches no file."
    )


def _place(head: Head) -> str:
    return code(head.commit[:_SHORT]) + (f" on {code(head.branch)}" if head.branch else "")


def _way_back(then: Head, now: Head) -> str:
    reset = f"git reset {then.commit[:_SHORT]}"
    if then.branch == now.branch:
        return reset
    separator = ";" if sys.platform == "win32" else " &&"
    if then.branch:
        return f"git symbolic-ref HEAD {shlex.quote(f'refs/heads/{then.branch}')}{separator} {reset}"
    return f"git update-ref --no-deref HEAD {then.commit[:_SHORT]}{separator} git reset"
