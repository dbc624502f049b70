"""A call that changes several files: one dialog, every path under the rules for edits, and whole or not at all."""

import dataclasses
import os
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Sequence
from pathlib import Path

from acp_server.agent.agent import Agent
from acp_server.agent.approval import may_quote
from acp_server.agent.tool import (
    CallContext,
    Equivalent,
    Invocation,
    Proposal,
    Reach,
    Result,
    ToolError,
    edit_result,
    kept_copy,
)
from acp_server.base.display import Block, Diff, Location, Markdown
from acp_server.base.markdown import code
from acp_server.base.values import value_type
from acp_server.config.paths import real_path
from acp_server.policy.tool_names import DELETE_FILE, EDIT_TOOLS, MOVE_FILE, REPLACE, WRITE_FILE
from acp_server.workspace.changes import MAX_CHANGED_FILES, Change, Made, Removal, Renaming, apply_together, check_apart
from acp_server.workspace.errors import FileError
from acp_server.workspace.merge import first_changed_line, text_changes
from acp_server.workspace.seen import ShownText
from acp_server.workspace.view import Edit, View

MAX_DERIVED_FILES_NAMED = 50
_MAX_LINES_NAMED = 10


@value_type
class ImportUpdates:
    """What goes with a move."""

    edits: Sequence[Edit]
    notes: Sequence[str]  # for the model and the card
    problem: str  # if that is why there are no edits, for a notice too
    leftovers: Callable[[Agent], Awaitable[list[str]]]  # notes for the model, asked for after the move


#: Given a move's source, its destination and every path in it. Gives None if it knows nothing of such files.
ImportUpdater = Callable[[View, Path, Path, Sequence[Path]], Awaitable[ImportUpdates | None]]


class FileChanges(Invocation):
    """A subclass gives `title` and `plan`. Its tool is of `Kind.EDIT`, and has `edits_by_path` set."""

    is_derived = False  # the model did not write the edits, so it is told their lines, and of no withheld file

    def __init__(self, view: View) -> None:
        self._view, self._workspace = view, view.workspace
        self._changes: list[Change] | None = None
        self._failure: ToolError | FileError | None = None
        self._moved_texts: dict[Path, str | None] = {}

    @abstractmethod
    async def plan(self) -> Sequence[Change]:
        """The changes, from `View.plan_write`, `View.plan_replace`, `plan_removal` and `plan_renaming`."""

    async def equivalents(self) -> Sequence[Equivalent]:
        """The calls of the plain file tools that would do the same. By default they follow from the plan."""
        try:
            return [self._equivalent(change) for change in await self._planned()]
        except (ToolError, FileError):  # `prepare` reports it
            return ()

    @property
    def locations(self) -> Sequence[Location]:
        found: dict[Path, Location] = {}
        for change in self._changes or ():
            line = first_changed_line(change.before or "", change.after) if isinstance(change, Edit) else None
            found[change.path] = Location(change.destination if isinstance(change, Renaming) else change.path, line)
        return list(found.values())

    @property
    def proposals(self) -> Sequence[Proposal]:
        """None if a folder moves, since the edits that go with that cannot be judged without it."""
        found: dict[Path, Proposal] = {}
        for change in self._changes or ():
            if isinstance(change, Edit):
                found[change.path] = Proposal(change.path, change.before, change.after)
            elif isinstance(change, Removal) and change.file:
                found[change.path] = Proposal(change.path, change.file.text, None)
        for move in (change for change in self._changes or () if isinstance(change, Renaming)):
            if os.path.isdir(move.path) or os.path.isdir(move.destination):
                return ()
            if (text := self._moved_texts.get(move.path)) is not None:
                after = found[move.path].after if move.path in found else text
                found[move.destination] = Proposal(move.destination, None, after, move.path)
                found[move.path] = Proposal(move.path, text, None)
        return list(found.values())

    async def reach(self) -> Reach:
        each = await self.equivalents()
        edits = list(dict.fromkeys(path for call in each for path in call.paths))
        return Reach(edits, secrets=" ".join(filter(None, (call.reach.secrets for call in each))), equivalents=each)

    async def prepare(self, context: CallContext) -> Sequence[Block]:
        granted = {tool.name for tool in context.agent.tools()}
        for call in await self.equivalents():
            if call.tool not in (*granted, *EDIT_TOOLS):
                raise ToolError(f"Nothing was changed: this does what {call.tool} does, which you have not been given.")
        moved = (change.path for change in await self._planned() if isinstance(change, Renaming))
        self._moved_texts = {path: file.text for path, file in (await self._workspace.reader.snapshots(moved)).items()}
        return [block for change in await self._planned() for block in self._preview(change)]

    async def run(self, context: CallContext) -> Result:
        assert self._changes is not None, "prepare comes first"
        made = await apply_together(self._workspace, self._changes)
        told, blocks = list[str](), list[Block]()
        for path, applied in made.edits.items():
            if applied.before != applied.after or not any(each.path == path for each in made.moves):
                result = edit_result(path, self._workspace.display(path), applied)
                told += [] if self.is_derived else [result.text]
                blocks += [*self._heading(path, is_new=applied.before is None), *result.blocks]
        if self.is_derived:
            told += await self._changed_lines(context, made)
        for renaming, moved in made.moves.items():
            old, new = map(self._workspace.display, (renaming.path, renaming.destination))
            told.append(f"Moved {old} to {new}.")
            told += [f"Its unsaved text is still under the old name. {cause}" for cause in moved.stranded.values()]
            blocks += self._preview(renaming)
            if moved.stranded:
                blocks.append(Markdown(f"Your unsaved text is still in the tab of {code(old)}: it could not be moved."))
            elif moved.carried:
                blocks.append(Markdown("Your unsaved text went along. Close its old tab without saving."))
            blocks += map(kept_copy, moved.kept)
        for removal in made.removals:
            told.append(f"Deleted {self._workspace.display(removal.path)}.")
            blocks += self._preview(removal)
        is_stranded = any(moved.stranded for moved in made.moves.values())
        return Result("\n".join(told), blocks, failed=is_stranded, seen=list(self._seen(made)))

    async def _planned(self) -> list[Change]:
        if self._failure:  # a plan can be slow to make, and the policy and the hooks each ask for it
            raise self._failure
        if self._changes is None:
            try:
                changes = list(await self.plan())
            except (ToolError, FileError) as error:
                self._failure = error
                raise
            check_size(len({change.path for change in changes}))
            check_apart(self._workspace, changes)
            self._changes = changes
        return self._changes

    async def _changed_lines(self, context: CallContext, made: Made) -> list[str]:
        told: list[str] = []
        for path, applied in made.edits.items():
            if len(told) < MAX_DERIVED_FILES_NAMED and await may_quote(context.agent, path):
                spans = text_changes(applied.replaced or "", applied.shown)
                lines = [str(line + 1) for _, _, start, end in spans for line in range(start, max(end, start + 1))]
                named = ", ".join(lines[:_MAX_LINES_NAMED]) + ", …" * (len(lines) > _MAX_LINES_NAMED)
                kept = f" The other is kept in {applied.kept}" if applied.kept else ""
                name = self._workspace.display(_after_moves(path, made))
                told.append(f"Changed {name}:{named}. {applied.note}{kept}".strip())
        rest = len(made.edits) - len(told)
        return [*told, f"Changed {rest:,} more."] if rest else told

    def _preview(self, change: Change) -> list[Block]:
        name = code(self._workspace.display(change.path))
        if isinstance(change, Edit):
            diff = Diff(change.path, change.on_screen, change.after)
            return [*self._heading(change.path, is_new=change.before is None), diff]
        if isinstance(change, Renaming):
            return [Markdown(f"{name} becomes {code(self._workspace.display(change.destination))}.")]
        file = change.file
        unsaved = " It has unsaved text, which `/rewind` brings back too." if file and file.unsaved else ""
        diffs = [Diff(change.path, file.text, "")] if file and file.text else []
        return [Markdown(f"This deletes {name}.{unsaved}"), *diffs]

    def _heading(self, path: Path, *, is_new: bool) -> list[Block]:
        """Zed shows a card's diffs one after another without their paths, so that several would read as one file."""
        name = code(self._workspace.display(path))
        return [Markdown(f"This {'creates' if is_new else 'changes'} {name}.")] if len(self._changes or ()) > 1 else []

    def _seen(self, made: Made) -> Iterator[ShownText]:
        """A moved file's edit comes after what the model knew of it, and under its new name."""
        for renaming in made.moves:
            yield from self._view.renamed(renaming.path, renaming.destination)
        for seen in (applied.seen for applied in made.edits.values()):
            yield dataclasses.replace(seen, path=_after_moves(seen.path, made, real_path))
        for removal in made.removals:
            yield from self._view.renamed(removal.path, None)

    def _equivalent(self, change: Change) -> Equivalent:
        path, name = change.path, self._workspace.display(change.path).replace(os.sep, "/")
        if isinstance(change, Removal):
            return Equivalent(DELETE_FILE, {"file_path": name}, [path], Reach([path]))
        if isinstance(change, Renaming):
            ends = [path, change.destination]
            args = {"source": name, "destination": self._workspace.display(change.destination)}
            return Equivalent(MOVE_FILE, args, ends, Reach(ends, [path], self._secrets_in(path)))
        if change.before is None:
            return Equivalent(WRITE_FILE, {"file_path": name, "content": change.after}, [path])
        old, new, spans = change.before.split("\n"), change.after.split("\n"), text_changes(change.before, change.after)
        texts = {
            "old_string": "\n".join(line for start, end, _, _ in spans for line in old[start:end]),
            "new_string": "\n".join(line for _, _, start, end in spans for line in new[start:end]),
        }
        return Equivalent(REPLACE, {"file_path": name, **texts}, [path], Reach(secrets=self._secrets_in(path)))

    def _secrets_in(self, path: Path) -> str:
        is_secret = self._workspace.secret_files.secrecy(path)
        return f"It changes {self._workspace.display(path)}, which may hold secrets." if is_secret else ""


def _after_moves(path: Path, made: Made, spelt: Callable[[Path], Path] = Path) -> Path:
    for move in made.moves:
        if path.is_relative_to(old := spelt(move.path)):
            return spelt(move.destination) / path.relative_to(old)
    return path


def check_size(files: int) -> None:
    if files > MAX_CHANGED_FILES:
        raise ToolError(f"Nothing was changed: one call can change {MAX_CHANGED_FILES} files, and this has {files:,}.")
