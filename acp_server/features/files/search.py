"""The tools that look around: `list_directory`, `glob` and `grep_search`."""

import heapq
import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import AliasChoices, Field

from acp_server.agent.tool import CallContext, Invocation, Params, Result, define
from acp_server.base.display import Kind, Verbatim
from acp_server.base.terminal_text import spelled_out
from acp_server.base.threads import in_thread
from acp_server.features.files.near_misses import link_notes
from acp_server.workspace.disk import MAX_TEXT_BYTES
from acp_server.workspace.search.content import MAX_HITS_CHECKED, Found, Query, search_text
from acp_server.workspace.search.files import find_files, list_folder
from acp_server.workspace.view import View

MAX_NAMES = 1_000
MAX_SORTED_BY_AGE = 20_000  # the disk must be asked for the age of each
DEFAULT_MATCHES = 100
MAX_MATCHES = 2_000
MAX_CONTEXT_LINES = 200
MAX_RESULT_CHARACTERS = 60_000
_CARD_LINES = 20

# Gemini CLI's older names, which its manual still gives.
_DIR_PATH = AliasChoices("dir_path", "path")
_INCLUDE = AliasChoices("include_pattern", "include")


class Filtering(Params):
    respect_git_ignore: bool | None = None
    respect_gemini_ignore: bool | None = None


class ListParams(Params):
    dir_path: str = Field(".", validation_alias=_DIR_PATH)
    ignore: tuple[str, ...] = Field(default_factory=tuple, description="Globs for names to leave out.")
    file_filtering_options: Filtering = Field(default_factory=Filtering)


class GlobParams(Params):
    pattern: str = Field(min_length=1, description="Relative to dir_path, such as src/**/*.{ts,tsx}.")
    dir_path: str = Field(".", validation_alias=_DIR_PATH)
    case_sensitive: bool = False
    respect_git_ignore: bool | None = None
    respect_gemini_ignore: bool | None = None


class GrepParams(Params):
    pattern: str = Field(min_length=1)
    dir_path: str = Field(".", validation_alias=_DIR_PATH, description="A folder or one file.")
    include_pattern: str = Field(
        "", validation_alias=_INCLUDE, description="A glob for the files to search, such as *.py or src/**."
    )
    exclude_pattern: str = Field("", description="A regex for matching lines to leave out.")
    names_only: bool = False
    case_sensitive: bool = False
    fixed_strings: bool = Field(False, description="Take the pattern as plain text.")
    context: int = Field(0, ge=0, description="Lines to show around each match.")
    after: int | None = Field(None, ge=0)
    before: int | None = Field(None, ge=0)
    no_ignore: bool = Field(False, description="Also search what git ignores.")
    max_matches_per_file: int | None = Field(None, ge=1)
    total_max_matches: int = Field(DEFAULT_MATCHES, ge=1)


P = TypeVar("P", ListParams, GlobParams, GrepParams)


class _Look(Invocation, Generic[P]):
    """A call that reaches one folder, and nothing outside it."""

    def __init__(self, params: P, view: View) -> None:
        self.params: P = params
        self.workspace = view.workspace
        self.folder = self.workspace.resolve(params.dir_path)
        self.place = spelled_out(self.workspace.display(self.folder))

    @property
    def paths(self) -> Sequence[Path]:
        return [self.folder]

    @property
    def _where(self) -> str:
        """The folder's name for a sentence, where a dot won't do."""
        return "the project" if self.place == "." else self.place

    def _unsearched(self) -> list[str]:
        """A note that names the workspace's other roots, which were not searched."""
        others = [self._name(root) for root in self.workspace.roots() if not root.is_relative_to(self.folder)]
        note = f"[These folders of the workspace were not searched. Give each as dir_path: {', '.join(others)}]"
        return [note] if others and self.place == "." else []

    def _titled(self, verb: str, pattern: str) -> str:
        return f"{verb} {spelled_out(pattern[:100])}" + ("" if self.place == "." else f" in {self.place}")

    def _name(self, path: Path) -> str:
        return spelled_out(self.workspace.display(path))


class ListDirectory(_Look[ListParams]):
    @property
    def title(self) -> str:
        return f"List {self.place}"

    async def run(self, context: CallContext) -> Result:
        options = self.params.file_filtering_options
        listing = await list_folder(
            self.workspace,
            self.folder,
            exclude=self.params.ignore,
            git_ignore=options.respect_git_ignore,
            gemini_ignore=options.respect_gemini_ignore,
        )
        names = [
            spelled_out(entry.name) + ("/" if entry.is_folder else "") + ("" if entry.saved else " (unsaved)")
            for entry in listing.entries[:MAX_NAMES]
        ]
        total = len(listing.entries)
        notes = [f"[{listing.ignored:,} ignored.]"] if listing.ignored else []
        if total > MAX_NAMES:
            notes.append(f"[The first {MAX_NAMES:,} are shown. Use glob with a pattern for the rest.]")
        return _result(f"{_count(total, 'entry', 'entries')} in {self._where}", names, notes)


class Glob(_Look[GlobParams]):
    @property
    def title(self) -> str:
        return self._titled("Find", self.params.pattern)

    async def run(self, context: CallContext) -> Result:
        pattern = self.params.pattern
        git = self.params.respect_git_ignore
        names = await find_files(
            self.workspace,
            self.folder,
            [pattern],
            case_sensitive=self.params.case_sensitive,
            git_ignore=git,
            gemini_ignore=self.params.respect_gemini_ignore,
            limit=MAX_SORTED_BY_AGE + 1,
        )
        if not names:
            hints = await link_notes(self.workspace, context, self.folder, [pattern])
            if "**" not in pattern:
                hints.append("[Only ** reaches into subfolders at any depth.]")
            if git is not False:
                hints.append("[To include what git ignores, set respect_git_ignore=false.]")
            return _result(f"No files in {self._where} match", [], hints + self._unsearched())
        notes = self._unsearched()
        if len(names) > MAX_SORTED_BY_AGE:
            notes.append(f"[The first {MAX_NAMES:,} are shown. Narrow pattern or dir_path for the rest, newest first.]")
            first = [self._name(self.folder / name) for name in names[:MAX_NAMES]]
            return _result(f"More than {MAX_SORTED_BY_AGE:,} files, in order of path", first, notes)
        newest = await in_thread(_newest, self.folder, names) if len(names) > 1 else [self.folder / names[0]]
        if len(names) > MAX_NAMES:
            notes.append(f"[The newest {MAX_NAMES:,} are shown. Narrow pattern or dir_path for the rest.]")
        heading = f"{_count(len(names), 'file', 'files')}, newest first"
        return _result(heading, [self._name(path) for path in newest], notes)


class GrepSearch(_Look[GrepParams]):
    @property
    def title(self) -> str:
        return self._titled("Search for", self.params.pattern)

    async def run(self, context: CallContext) -> Result:
        query = self._query()
        found = await search_text(self.workspace, self.folder, query)
        for path in [path for path in found.files if context.is_withheld(path)]:
            found.count -= sum(line.matches for line in found.files.pop(path))
        notes = self._unsearched()
        if unread := [path for path in found.unread if not context.is_withheld(path)]:
            names = self.workspace.display_all(unread, spelled_out)
            notes.append(f"[The editor failed to read these, so any unsaved changes were not searched: {names}]")
        if not found.files:
            skipped = f"secrets, binary files, links and files over {MAX_TEXT_BYTES // 2**20} MB"
            ignored = "; no_ignore=true adds what git ignores" if query.git_ignore else ""
            notes.append(f"[A search of a folder skips {skipped}{ignored}.]")
            return _result(f"No matches in {self._where}", [], notes)

        if found.cut:
            more = f"raise total_max_matches (up to {MAX_MATCHES:,}) or " if query.limit < MAX_MATCHES else ""
            notes.append(f"[There are more. For the rest, {more}narrow pattern, dir_path or include_pattern.]")
        if found.may_miss_typing:
            notes.append(f"[Past the first {MAX_HITS_CHECKED} files, the editor was not asked for unsaved changes.]")
        files = _count(len(found.files), "file", "files")
        if self.params.names_only:
            return _result(f"Matches in {files}", [self._name(path) for path in found.files], notes)
        return _result(f"{_count(found.count, 'match', 'matches')} in {files}", list(self._lines(found, query)), notes)

    def _query(self) -> Query:
        params = self.params
        before, after = (
            min(params.context if lines is None else lines, MAX_CONTEXT_LINES)
            for lines in (params.before, params.after)
        )
        return Query(
            params.pattern,
            limit=min(params.total_max_matches, MAX_MATCHES),
            limit_per_file=1 if params.names_only else params.max_matches_per_file,
            literal=params.fixed_strings,
            case_sensitive=params.case_sensitive,
            unless=params.exclude_pattern,
            include=params.include_pattern,
            before=0 if params.names_only else before,
            after=0 if params.names_only else after,
            git_ignore=self.workspace.ignoring.git_ignore and not params.no_ignore,
        )

    def _lines(self, found: Found, query: Query) -> Iterator[str]:
        for path, lines in found.files.items():
            yield f"File: {self._name(path)}" + (" (unsaved)" if path in found.unsaved else "")
            for previous, line in zip([None, *lines], lines, strict=False):
                if previous and line.number > previous.number + 1 and (query.before or query.after):
                    yield "--"
                yield f"L{line.number}{':' if line.matches else '-'} {line.text.encode(errors='replace').decode()}"
            if found.omitted[path]:
                yield f"[{found.omitted[path]:,} more in this file.]"


def _result(heading: str, lines: Sequence[str], notes: Sequence[str]) -> Result:
    size = 0
    for index, line in enumerate(lines):
        size += len(line) + 1
        if size > MAX_RESULT_CHARACTERS:
            lines = lines[:index]
            notes = [f"[Cut at {MAX_RESULT_CHARACTERS:,} characters. Narrow the search for the rest.]"]
            break
    heading += ":" if lines else "."
    card = [heading, *lines[:_CARD_LINES], *(["…"] if len(lines) > _CARD_LINES else [])]
    return Result("\n".join([heading, *lines, *notes]), [Verbatim("\n".join(card))])


def _count(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"


def _newest(folder: Path, names: Sequence[str]) -> list[Path]:
    newest = heapq.nsmallest(MAX_NAMES, names, key=lambda name: _age(os.path.join(folder, name)))
    return [folder / name for name in newest]


def _age(path: str) -> float:
    try:
        return -os.stat(path).st_mtime
    except OSError:  # only in the editor, so newer than anything saved
        return -math.inf


LIST_DIRECTORY = define(
    "list_directory",
    Kind.READ,
    ListParams,
    ListDirectory,
    description="Lists what is directly in a folder. The names of folders end in a slash.",
    runs_unasked=True,
)
GLOB = define("glob", Kind.SEARCH, GlobParams, Glob, runs_unasked=True)
GREP_SEARCH = define(
    "grep_search", Kind.SEARCH, GrepParams, GrepSearch, aliases=["search_file_content"], runs_unasked=True
)
