"""What the user and the model read about a draft. Pure."""

import os
import stat
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from acp_server.base.display import Block, Diff, Markdown
from acp_server.base.markdown import code, inert
from acp_server.conversations.checkpoints import DraftChanged, DraftChecked, fold_draft
from acp_server.conversations.entries import Entry
from acp_server.workspace.draft.applying import Outcome
from acp_server.workspace.draft.draft import Draft
from acp_server.workspace.draft.patches import line_counts
from acp_server.workspace.draft.rebasing import Drafted, saved_of
from acp_server.workspace.folders import Folders
from acp_server.workspace.ports import DraftRecord
from acp_server.workspace.versions import is_kind

MAX_FILES_LISTED = 100
MAX_DIFFS = 50
MAX_DIFF_CHARACTERS = 4_000_000
NEXT_STEPS = "`/diff` shows it, `/apply` merges it into your files, and `/discard` drops it."

_MANIFESTS = ("package.json", "pyproject.toml", "requirements.txt", "package-lock.json", "pnpm-lock.yaml")
_OUTCOMES = {True: "passed", False: "failed", None: "ran with its exit code hidden"}
_REDO = "For a redo on your text, send `/discard PATH`, and then ask for the change again."


def without_folders(paths: Collection[Path]) -> list[Path]:
    """A folder goes without saying, if something in it is named."""
    parents = {path.parent for path in paths}
    return [path for path in paths if path not in parents]


def named(files: Mapping[Path, Drafted | DraftRecord]) -> list[Path]:
    """A move goes by its new name alone, as in `/diff`."""
    return [path for path in without_folders(sorted(files)) if files[path].moved_to not in files]


def count(paths: Collection[Path]) -> str:
    return f"{len(paths):,} file{'s' * (len(paths) != 1)}"


def preview(
    files: Mapping[Path, Drafted], left: Mapping[Path, str], warnings: Mapping[Path, str], folders: Folders
) -> list[Block]:
    sources = {file.moved_to: path for path, file in files.items() if file.moved_to in files}
    shown = set(without_folders(files))  # and a file that takes a folder's place, or gives its own to one
    shown |= {
        path
        for path, file in files.items()
        for side in (file.base, file.now)
        if side and not is_kind(stat.S_IFDIR, side)
    }
    listed = [path for path, file in files.items() if path in shown and file.moved_to not in files]
    rows = [f"{code(folders.display(path))}{_how(files[path], sources.get(path), folders)}" for path in listed]
    look = [f"{code(folders.display(path))}: {why}" for path, why in warnings.items()]
    sections = [
        _section("**Look at these with care:**", look, limit=len(look)),
        _section("These change, and keep what you have typed:", rows),
        _section("These stay in the draft:", _with_reasons(left, folders)),
    ]
    blocks: list[Block] = [Markdown("\n\n".join(filter(None, sections)))]
    room = MAX_DIFF_CHARACTERS
    for path in sorted(listed, key=lambda path: path not in warnings):
        base, now = files[sources.get(path, path)].base, files[path].now
        old, new = base.text if base else None, now.text if now else ""
        if (
            new is not None
            and new != (old or "")
            and len(blocks) <= 2 * MAX_DIFFS
            and len(old or "") + len(new) <= room
        ):
            room -= len(old or "") + len(new)
            blocks += [Markdown(code(folders.display(path))), Diff(path, old, new)]  # not every editor names a diff
    return blocks


def applied(outcome: Outcome, folders: Folders) -> str:
    done = without_folders(outcome.applied)
    paragraphs = [
        f"Applied {folders.display_all(done, code)}. `/rewind` can take that back." if done else "Nothing was applied.",
        _section("These are as you had them, and stay in the draft:", _with_reasons(outcome.left, folders)),
        _REDO if outcome.left else "",
        _section("These moved, but your typing is still under the old name:", _with_reasons(outcome.stranded, folders)),
        *(f"The disk held another version of a file. It is kept in {code(str(copy))}." for copy in outcome.kept),
    ]
    if manifests := [path for path in done if path.name in _MANIFESTS or path.suffix == ".lock"]:
        paragraphs.append(
            f"{folders.display_all(manifests, code)} changed. Packages that were installed in the draft are not "
            "applied, so install your dependencies again."
        )
    return "\n\n".join(filter(None, paragraphs))


def rest(draft: Draft, outcome: Outcome) -> str:
    held = draft.log.records
    return f"The draft still holds {count(named(held))}." if held.keys() - outcome.left.keys() else ""


def applied_for_the_model(outcome: Outcome, folders: Folders, *, is_empty: bool) -> str:
    done = folders.display_all(without_folders(outcome.applied)) or "nothing"
    left = f" These could not be, and stay in it: {folders.display_all(outcome.left)}." if outcome.left else ""
    return f"From the draft, the user applied {done} to their real files.{left}{' It is now empty.' * is_empty}"


def summary(files: Mapping[Path, Drafted], entries: Sequence[Entry], folders: Folders) -> str:
    """What ends a turn that leaves a draft."""
    sources = {file.moved_to: file for file in files.values() if file.moved_to in files}
    changes = (
        Drafted(sources.get(path, file).base, file.now) for path, file in files.items() if file.moved_to not in files
    )
    counts = list(map(line_counts, changes))
    lines = f"+{sum(added for added, _ in counts):,} -{sum(removed for _, removed in counts):,}"
    names = folders.display_all(paths := named(files), code)
    sentences = [f"The draft changes {count(paths)} ({lines}): {names}.", _last_check(entries)]
    if conflicts := [path for path, file in files.items() if file.conflict]:
        sentences.append(f"Your own changes conflict with it in {folders.display_all(conflicts, code)}.")
    return " ".join([*sentences, NEXT_STEPS])


def _last_check(entries: Sequence[Entry]) -> str:
    """The last test, linter or build since the draft was last empty, or else the last command of any kind."""
    held: dict[Path, DraftRecord] = {}
    last, is_stale = None, False
    for entry in entries:
        if isinstance(entry, DraftChanged):
            last, is_stale = last if fold_draft([entry], held) else None, True
        elif isinstance(entry, DraftChecked) and held and (entry.is_check or not (last and last.is_check)):
            last, is_stale = entry, False
    if last is None:
        return "No check has run on it."
    outcome = f"{code(last.line)}, {_OUTCOMES[last.passed]}"
    since = "but the draft has changed since" if is_stale else "and the draft has not changed since"
    return f"The last {'check' if last.is_check else 'command'}, {outcome}, {since}."


def _how(file: Drafted, source: Path | None, folders: Folders) -> str:
    base, now = file.base, file.now
    if now is None:
        return " (deleted)"
    notes = [f"moved from {code(folders.display(source))}"] if source else [] if base else ["new"]
    if is_kind(stat.S_IFLNK, now):
        notes.append(f"a link to {code(os.fsdecode(saved_of(now).data))}")
    elif now.text is None:
        notes.append("a folder" if saved_of(now).kind else "binary")
    mode = saved_of(now).mode
    if not saved_of(now).kind and (mode != saved_of(base).mode if base else mode & stat.S_IXUSR):
        notes.append(f"mode {mode:o}")
    return f" ({', '.join(notes)})" if notes else ""


def _with_reasons(reasons: Mapping[Path, str], folders: Folders) -> list[str]:
    return [f"{code(folders.display(path))}: {inert(reason)}" for path, reason in reasons.items()]


def _section(heading: str, items: Sequence[str], limit: int = MAX_FILES_LISTED) -> str:
    more = [f"and {len(items) - limit:,} more"] if len(items) > limit else []
    return "\n".join([heading, "", *(f"- {item}" for item in [*items[:limit], *more])]) if items else ""
