"""What a rewind cannot take back of the commands in a stretch of the log, in sentences for the user."""

import shlex
import sys
from collections.abc import Iterator, Sequence

from acp_server.base.display import Kind
from acp_server.base.markdown import code
from acp_server.conversations.checkpoints import CommandEnded, CommandStarted, Head
from acp_server.conversations.entries import CallFinished, Entry
from acp_server.features.rewind.report import Naming, some
from acp_server.features.rewind.repository import has_staged_changes, head_of
from acp_server.policy.shell import only_looks

_SHORT = 10  # characters of a commit's id


def on_commands(entries: Sequence[Entry], name: Naming) -> Iterator[str]:
    started = [entry for entry in entries if isinstance(entry, CommandStarted)]
    ended = [entry for entry in entries if isinstance(entry, CommandEnded)]
    if saved := list({change.path: None for entry in ended for change in entry.saves}):
        yield (
            f"What changed in {some(saved, name)} during a command seems to be your own save, so it stays. "
            "To take that back too, put `all` after the number."
        )
    if sum(not entry.is_job for entry in started) > sum(not entry.is_job for entry in ended):
        yield "A command's changes were not recorded, so they stay."
    if sum(entry.is_job for entry in started) > sum(entry.is_job for entry in ended):
        yield "What a background job changed after it had started stays."
    if created := sum(entry.unrecorded for entry in ended):
        yield f"Commands created {created:,} files that were too many to record, so they stay."
    cards = (entry.card for entry in entries if isinstance(entry, CallFinished) and not started)
    if any(card and card.kind is Kind.EXECUTE and not only_looks(card.title) for card in cards):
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
