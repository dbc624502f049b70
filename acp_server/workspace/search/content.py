"""Files by content. The engine names the saved files that match; it then searches what the user sees of each."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from acp_server.base.threads import in_thread, run_by_size
from acp_server.base.values import value_type
from acp_server.config.paths import real_path
from acp_server.config.secret_files import Secrecy, SecretFiles
from acp_server.workspace.errors import FileError
from acp_server.workspace.masked import masked
from acp_server.workspace.search.engine import Engine, Walk, as_bytes, saved_text
from acp_server.workspace.search.files import is_gemini_ignored
from acp_server.workspace.search.globs import Globs
from acp_server.workspace.search.regex import Regex
from acp_server.workspace.search.scope import (
    SearchScope,
    best_engine,
    buffer_only_within,
    drafted_ignore_files,
    exists,
    ignores_for,
    is_folder,
    names_within,
)
from acp_server.workspace.workspace import Workspace

#: The editor is asked about this many of the saved files that match. Each is a round trip, and opens a buffer.
MAX_HITS_CHECKED = 100
MAX_LINE_LENGTH = 400
_LEAD_IN = 100
_BATCH_FILES = 200
_BATCH_CHARACTERS = 2_000_000


@value_type
class Query:
    pattern: str
    limit: int
    limit_per_file: int | None = None
    literal: bool = False
    case_sensitive: bool = False
    unless: str = ""  # a regex for lines to leave out
    include: str = ""  # a glob; with ! in front, one to leave out
    before: int = 0
    after: int = 0
    git_ignore: bool = True


@value_type
class MatchedLine:
    number: int  # from 1
    text: str
    matches: bool  # or is context


@dataclass
class Found:
    files: dict[Path, list[MatchedLine]] = field(default_factory=dict)
    unsaved: set[Path] = field(default_factory=set)
    unread: list[Path] = field(default_factory=list)  # the editor failed to give these, so the disk was searched
    omitted: dict[Path, int] = field(default_factory=dict)  # matches past the limit per file
    unchecked_from: Path | None = None  # the first hit that the editor was not asked about
    count: int = 0
    cut: bool = False  # there are matches past the limit

    @property
    def may_miss_typing(self) -> bool:
        """Whether the result reaches into the hits that were read from the disk unasked."""
        first = self.unchecked_from
        return first is not None and any(path.as_posix() >= first.as_posix() for path in self.files)


async def search_text(workspace: Workspace, place: Path, query: Query) -> Found:
    """The first matching lines in a folder or one file, in order of path."""
    engine = best_engine()
    regex = Regex.parse(query.pattern, literal=query.literal, case_sensitive=query.case_sensitive)
    unless = Regex.parse(query.unless, case_sensitive=query.case_sensitive) if query.unless else None
    found = Found()
    paths: Iterable[Path]
    if not is_folder(place) and (exists(place) or place in await workspace.unsaved.buffer_only()):
        paths, texts = [place], {place: await _one_file(workspace, place, found)}
    else:
        paths, texts = await _candidates(workspace, place, query, engine, regex, found)

    batches = _batches(paths, texts, workspace.secret_files)
    while not found.cut:
        batch, text, is_last = await in_thread(batches.__next__)
        if not batch:
            break
        columns = await engine.locate(regex, text)
        if unless and columns:
            unwanted = await engine.locate(unless, text)
            columns = {number: column for number, column in columns.items() if number not in unwanted}
        await run_by_size(len(text), partial(_collect, found, batch, columns, query))
        if is_last:
            break
    return found


async def _one_file(workspace: Workspace, path: Path, found: Found) -> str:
    if await is_gemini_ignored(workspace, path):
        raise FileError(f"{workspace.display(path)} is excluded by .geminiignore or a custom ignore file.")
    if workspace.secret_files.secrecy(path) is Secrecy.WHOLE:
        raise FileError(f"{workspace.display(path)} may hold secrets, so it is not searched. read_file asks the user.")
    document = await workspace.read(path)
    if document.unsaved:
        found.unsaved.add(path)
    return document.text


async def _candidates(
    workspace: Workspace, folder: Path, query: Query, engine: Engine, regex: Regex, found: Found
) -> tuple[Iterable[Path], dict[Path, str]]:
    """The files that may match, and the text of those among them that are unsaved."""
    drafted, listings, tree = await drafted_ignore_files(workspace), workspace.listings, workspace.tree

    def plan() -> tuple[SearchScope, Walk]:
        from acp_server.workspace.search.walking import hidden_folders

        scope = _scope(workspace, folder, query, drafted)
        return scope, scope.walk(hidden_folders(scope, listings))

    scope, walk = await in_thread(plan)
    names = await engine.files(walk, regex) if is_folder(folder) else await buffer_only_within(workspace, folder)

    hits = await in_thread(lambda: scope.select(tree.files_among(folder, names)))
    unsaved = await workspace.unsaved.find([folder / name for name in hits[:MAX_HITS_CHECKED]])
    texts = unsaved.texts
    unread = await in_thread(scope.select, names_within(folder, unsaved.unread)) if unsaved.unread else []
    found.unread = [folder / name for name in unread]
    buffers = await in_thread(scope.select, names_within(folder, texts)) if texts else []
    # A file reached through a link may lie outside the folder that the policy allowed.
    buffers = [name for name in buffers if real_path(folder / name) == real_path(folder) / name]
    found.unsaved.update(folder / name for name in buffers if unsaved.files[folder / name].unsaved)
    found.unchecked_from = folder / hits[MAX_HITS_CHECKED] if len(hits) > MAX_HITS_CHECKED else None
    return (folder / name for name in sorted([*hits, *set(buffers).difference(hits)])), texts


def _scope(workspace: Workspace, folder: Path, query: Query, drafted: Mapping[str, str]) -> SearchScope:
    include, exclude = ["**"], []
    if query.include.startswith("!") and not query.include.startswith("!("):
        exclude = [query.include[1:]]
    elif query.include:
        include = [query.include]
    ignores = ignores_for(workspace, folder, query.git_ignore, drafted=drafted)
    return SearchScope(folder, ignores, Globs(folder, include, anywhere=True), Globs(folder, exclude, anywhere=True))


def _batches(
    paths: Iterable[Path], unsaved: Mapping[Path, str], secrets: SecretFiles
) -> Iterator[tuple[dict[Path, list[str]], bytes, bool]]:
    """The lines of a few files at a time, so that a search which reaches its limit reads no further.

    Each batch comes with its lines joined, and whether it is the last.
    """
    batch: dict[Path, list[str]] = {}
    size = 0
    for path in paths:
        if (secrecy := secrets.secrecy(path, unsaved.get(path, ""))) is Secrecy.WHOLE:
            continue
        if text := unsaved[path] if path in unsaved else saved_text(path):
            text = masked(text) if secrecy else text  # before the search, or a match would give a value away
            batch[path] = text.removesuffix("\n").split("\n")
            size += len(text)
        if size >= _BATCH_CHARACTERS or len(batch) >= _BATCH_FILES:
            yield batch, _joined(batch), False
            batch, size = {}, 0
    yield batch, _joined(batch), True


def _joined(batch: Mapping[Path, Sequence[str]]) -> bytes:
    return as_bytes("\n".join(itertools.chain(*batch.values())) + "\n")


def _collect(found: Found, batch: Mapping[Path, Sequence[str]], columns: Mapping[int, int], query: Query) -> None:
    """`columns` counts lines through the whole batch."""
    first = 0
    for path, lines in batch.items():
        matches = {index: columns[first + index] for index in range(len(lines)) if first + index in columns}
        first += len(lines)
        allowed = list(matches)[: query.limit_per_file]
        shown = allowed[: query.limit - found.count]
        if shown:
            found.files[path] = _excerpt(lines, shown, matches, query)
            found.count += len(shown)
            found.omitted[path] = len(matches) - len(shown)
        if len(shown) < len(allowed):
            found.cut = True
            return


def _excerpt(lines: Sequence[str], shown: Sequence[int], matches: Mapping[int, int], query: Query) -> list[MatchedLine]:
    near = {i for index in shown for i in range(max(index - query.before, 0), min(index + query.after + 1, len(lines)))}
    return [
        MatchedLine(index + 1, _clip(lines[index], matches.get(index, 0)), index in matches) for index in sorted(near)
    ]


def _clip(line: str, column: int) -> str:
    """Of a long line, the part around the match."""
    if len(line) <= MAX_LINE_LENGTH:
        return line
    start = max(len(as_bytes(line)[:column].decode(errors="ignore")) - _LEAD_IN, 0)
    end = start + MAX_LINE_LENGTH
    return f"{'…' if start else ''}{line[start:end]}{'…' if end < len(line) else ''}"
