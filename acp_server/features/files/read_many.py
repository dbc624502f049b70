"""`read_many_files`: the files that some names and patterns select, within one budget."""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from pydantic import Field

from acp_server.agent.tool import CallContext, Invocation, Params, Result, ToolError, define
from acp_server.base.display import Block, Kind, Location, Verbatim
from acp_server.base.markdown import some_of
from acp_server.base.media import MAX_MEDIA_BYTES, is_media_name
from acp_server.features.files.excerpt import MAX_CHARACTERS, MAX_LINE_LENGTH, read_excerpt
from acp_server.features.files.near_misses import link_notes
from acp_server.features.files.read import refuse_ignored
from acp_server.features.files.search import Filtering
from acp_server.models.wire import Blob
from acp_server.workspace import disk
from acp_server.workspace.errors import FileError
from acp_server.workspace.many_files import read_each
from acp_server.workspace.search.files import find_files
from acp_server.workspace.seen import ShownText
from acp_server.workspace.view import View

MAX_FILES = 200
MAX_LISTED = 20
_MAX_FOUND = 1_000  # a search ends here, having enough to read and to say that much is left
_GLOB_CHARACTERS = frozenset("*?[{")
_BULKY_FOLDERS = ("node_modules", ".git", ".venv", "__pycache__", "dist", "build", "coverage", ".idea")
_DEFAULT_EXCLUDES = (
    *(f"**/{folder}/**" for folder in _BULKY_FOLDERS),
    *(f"**/{name}" for name in ("*.lock", "package-lock.json", "*.min.js", "*.pyc", ".DS_Store")),
)

Item = TypeVar("Item")


class ReadManyParams(Params):
    include: list[str] = Field(min_length=1, description="Files, folders or globs.")
    exclude: list[str] = Field(default_factory=list, description="Globs to leave out.")
    recursive: bool = Field(True, description="Whether a folder includes its subfolders.")
    use_default_excludes: bool = Field(
        True, alias="useDefaultExcludes", description="Leave out dependencies, build output and lock files."
    )
    file_filtering_options: Filtering = Field(default_factory=Filtering)


class ReadMany(Invocation):
    def __init__(self, params: ReadManyParams, view: View) -> None:
        self._params, self._view, self._workspace = params, view, view.workspace
        asked, usual = params.file_filtering_options, view.workspace.ignoring
        self._git_ignore = usual.git_ignore if asked.respect_git_ignore is None else asked.respect_git_ignore
        self._gemini_ignore = usual.gemini_ignore and asked.respect_gemini_ignore is not False
        self._targets = [self._workspace.resolve(entry) for entry in params.include]
        self._files: list[Path] = []
        self._found_all = True
        self._patterns: dict[Path, list[str]] = {}  # by the folder that they search

    @property
    def title(self) -> str:
        return f"Read {some_of([self._workspace.display(target) for target in self._targets], 3)}"

    @property
    def locations(self) -> Sequence[Location]:
        return [Location(path) for path in self._files[:MAX_LISTED]]

    @property
    def paths(self) -> Sequence[Path]:
        return list(dict.fromkeys([*map(self._fixed_part, self._targets), *self._files[:MAX_FILES]]))

    async def prepare(self, context: CallContext) -> Sequence[Block]:
        """Selects the files, so that the policy can judge each one."""
        named: list[Path] = []
        patterns = self._patterns = {}
        self._found_all = True
        unsaved_folders = {folder for path in await self._workspace.unsaved.buffer_only() for folder in path.parents}
        for target in self._targets:
            if search := self._as_search(target, target in unsaved_folders):
                patterns.setdefault(search[0], []).append(search[1])
            else:
                named.append(target)
        for folder, globs in patterns.items():
            named += await self._find(folder, globs)
        self._files = list(dict.fromkeys(named))
        return ()

    async def run(self, context: CallContext) -> Result:
        if not self._files:
            result = Result("No files match. Ignored files and those that the excludes name are left out.")
            for folder, globs in self._patterns.items():
                result = result.with_notes(await link_notes(self._workspace, context, folder, globs))
            return result
        sections: list[str] = []
        media: list[Blob] = []
        seen: list[ShownText] = []
        read: list[str] = []
        skipped: list[str] = []
        room, media_room = MAX_CHARACTERS, MAX_MEDIA_BYTES
        files, ahead = self._files[:MAX_FILES], dict[Path, Result | str]()
        for index, path in enumerate(files):
            if room < MAX_LINE_LENGTH:
                break
            if path not in ahead:
                ahead = await self._read_ahead(files[index:], room, media_room)
            elif isinstance(early := ahead[path], Result) and len(early.text) > room:
                ahead[path] = await self._attempt(path, room, media_room)
            if isinstance(found := ahead[path], str):
                skipped.append(found)
                continue
            result = found
            read.append(self._workspace.display(path))
            sections.append(f"--- {read[-1]} ---\n{result.text}")
            media += result.media
            seen += result.seen
            room -= len(sections[-1])
            media_room -= sum(len(blob["data"]) * 3 // 4 for blob in result.media)

        left = self._files[len(read) + len(skipped) :]
        if skipped:
            sections.append(f"[Skipped:\n{_listing(skipped)}]")
        if left:
            listing = _listing(left, self._workspace.display, is_whole=self._found_all)
            sections.append(f"[The limit for one call is reached. Ask again for these:\n{listing}]")
        card = Verbatim(_listing(read or skipped))
        return Result("\n".join(sections), [card], media, failed=not read, seen=seen, is_numbered=True)

    def _fixed_part(self, target: Path) -> Path:
        """The path up to its first glob character. Those in the project's own path are not a pattern."""
        root = self._workspace.root
        base = next((folder for folder in (root, *root.parents) if target.is_relative_to(folder)), Path(target.anchor))
        return base.joinpath(*itertools.takewhile(_GLOB_CHARACTERS.isdisjoint, target.relative_to(base).parts))

    def _as_search(self, target: Path, holds_unsaved_files: bool) -> tuple[Path, str] | None:
        """The folder to search and the glob, or None for one file. A real name, such as `[id].tsx`, is no glob."""
        from wcmatch import glob

        if holds_unsaved_files or self._workspace.tree.is_dir(target):
            fixed, pattern = target, "**/*" if self._params.recursive else "*"
        elif (fixed := self._fixed_part(target)) == target or self._workspace.tree.lexists(target):
            return None
        else:
            pattern = target.relative_to(fixed).as_posix()
        root = self._workspace.root
        if root in fixed.parents:  # excludes are relative to the root
            return root, f"{glob.escape(fixed.relative_to(root).as_posix(), unix=True)}/{pattern}"
        return fixed, pattern

    async def _find(self, folder: Path, patterns: list[str]) -> list[Path]:
        defaults = _DEFAULT_EXCLUDES if self._params.use_default_excludes else ()
        names = await find_files(
            self._workspace,
            folder,
            patterns,
            exclude=[*self._params.exclude, *defaults],
            git_ignore=self._git_ignore,
            gemini_ignore=self._gemini_ignore,
            limit=_MAX_FOUND,
        )
        self._found_all &= len(names) < _MAX_FOUND
        return sorted(folder / name for name in names)

    async def _read_ahead(self, files: Sequence[Path], room: int, media_room: int) -> dict[Path, Result | str]:
        """Read at once those of the first files that are likely to fit. Each is given all of the room."""
        batch, size = [], 0
        for path in files:
            batch.append(path)
            size += stamp.size if (stamp := disk.stamp(path)) else 0
            if size > room or is_media_name(path):  # the next one has less room for media
                break
        results = await read_each(lambda path: self._attempt(path, room, media_room), batch)
        return dict(zip(batch, results, strict=True))

    async def _attempt(self, path: Path, room: int, media_room: int) -> Result | str:
        """The file's result, or why it is skipped."""
        try:
            return await self._read(path, room, media_room)
        except (FileError, ToolError) as error:
            return str(error)

    async def _read(self, path: Path, room: int, media_room: int) -> Result:
        if self._gemini_ignore:
            await refuse_ignored(self._workspace, path)
        if is_media_name(path) and not any(path.suffix[1:].lower() in t.suffix.lower() for t in self._targets):
            raise ToolError(f"{self._workspace.display(path)} is media. Ask for it by name or by extension.")
        return await read_excerpt(self._view, path, max_characters=room, max_media_bytes=media_room)


def _listing(items: Sequence[Item], name: Callable[[Item], str] = str, *, is_whole: bool = True) -> str:
    more = [f"and {'' if is_whole else 'at least '}{len(items) - MAX_LISTED} more"] if len(items) > MAX_LISTED else []
    return "\n".join([*map(name, items[:MAX_LISTED]), *more])


READ_MANY_FILES = define("read_many_files", Kind.READ, ReadManyParams, ReadMany, runs_unasked=True)
