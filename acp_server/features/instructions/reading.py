"""Reading context files as the user sees them, with their `@imports` in place."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import anyio.to_thread

from acp_server.base.values import value_type
from acp_server.config.paths import real_path
from acp_server.features.instructions.discovery import Source
from acp_server.workspace.errors import FileError
from acp_server.workspace.search.files import is_gemini_ignored
from acp_server.workspace.sources import Snapshot
from acp_server.workspace.workspace import Workspace

_IMPORT = re.compile(r"(?<!\S)@((?:\\ |[^\s`]){1,1000})")
_CODE_SPAN = re.compile(r"(?<![`\\])(`++)(?:[^`]++|(?!\1(?!`))`++)*+\1(?!`)")
MAX_IMPORT_DEPTH = 5
MAX_IMPORTS = 200  # for one context file, at all depths
MAX_CHARACTERS = 500_000  # of one context file with its imports


@value_type
class Import:
    name: str
    start: int
    end: int

    @property
    def is_explicit(self) -> bool:
        """Anything else after an `@` may be a person, a package or a decorator."""
        return self.name.startswith(("./", "../", "/", "~/")) or self.name.lower().endswith(".md")


def imports_in(text: str) -> list[Import]:
    written = ((found.start(), found[1].rstrip(".,;:!?)")) for found in _IMPORT.finditer(text))
    return [
        Import(name.replace("\\ ", " ").replace("\\", "/"), start, start + 1 + len(name))
        for start, name in written
        if name and "://" not in name and "\0" not in name
    ]


def outside_code(text: str, imports: Sequence[Import]) -> list[Import]:
    if not imports or not re.search(r"`|~~~|    |\t|<!--", text):
        return list(imports)
    from markdown_it import MarkdownIt

    starts = [0, *(found.end() for found in re.finditer(r"\r\n?|\n", text)), len(text)]  # as Markdown counts lines
    code = bytearray(len(text))
    for token in MarkdownIt().disable("inline").parse(text):
        if token.map:
            first, last = (starts[line] for line in token.map)
            if token.type in ("fence", "code_block") or token.content.lstrip().startswith("<!--"):
                spans = [(first, last)]
            else:
                spans = [span.span() for span in _CODE_SPAN.finditer(text, first, last)] if token.content else []
            for start, end in spans:
                code[start:end] = b"\1" * (end - start)
    return [each for each in imports if not code[each.start]]


@value_type
class ContextFile:
    name: str
    text: str
    imported: Sequence[tuple[int, str]]  # the depth and name of each, in order

    @property
    def section(self) -> str:
        return f"# The user's instructions, from {self.name}\n{self.text}"


class Reader:
    """One pass over some context files. Each file is taken once, however it is reached."""

    def __init__(self, workspace: Workspace, withheld: Callable[[Path], bool]) -> None:
        """`withheld` tells which files the policy keeps from the model."""
        self.problems: list[str] = []
        self._workspace, self._withheld = workspace, withheld
        self._taken: set[Path] = set()
        self._imported: list[tuple[int, str]] = []
        self._room = MAX_CHARACTERS
        self._ahead: dict[Path, Snapshot] = {}

    async def read(self, sources: Iterable[Source]) -> list[ContextFile]:
        files: dict[str, ContextFile] = {}
        sources = list(sources)
        await self._read_ahead([(source.path, None if source.may_be_a_link else source) for source in sources])
        for source in sources:
            name, real = self._workspace.display(source.path), real_path(source.path)
            if real in self._taken:
                continue
            self._imported, self._room = [], MAX_CHARACTERS
            try:
                if not source.may_be_a_link:
                    await self._check(source.path, source)
                text = await self._expanded(source.path, source, [real])
            except FileError as error:
                self.problems.append(f"{name} was left out. {error}")
                continue
            if text:
                files.setdefault(text, ContextFile(name, text, self._imported))  # one is often a copy of another
        return list(files.values())

    async def _read_ahead(self, wanted: Sequence[tuple[Path, Source | None]]) -> None:
        """Ask the editor for several files at once. Each comes with the source whose bounds it must keep, if any."""
        allowed = []
        for path, source in wanted[: max(0, MAX_IMPORTS - len(self._ahead))] if len(wanted) > 1 else ():
            with suppress(FileError):  # it is reported in its turn
                if source:
                    await self._check(path, source)
                if real_path(path) not in self._taken and not self._workspace.secret_files.secrecy(path):
                    allowed.append(path)
        self._ahead |= await self._workspace.reader.snapshots(allowed)

    async def _expanded(self, path: Path, source: Source, chain: Sequence[Path]) -> str:
        if self._workspace.secret_files.secrecy(path):  # a context file can be a link
            raise FileError("It is kept from the model, since it may hold secrets.")
        text = (self._ahead.pop(path, None) or await self._workspace.reader.snapshot(path)).text
        if text is None:
            raise FileError("There is no such file.")
        if len(text) > self._room:
            raise FileError(f"A context file and its imports may have {MAX_CHARACTERS:,} characters in all.")
        self._room -= len(text)
        self._taken.add(chain[-1])
        text = text.encode(errors="replace").decode()  # bytes that were not UTF-8
        imports = [
            each for each in imports_in(text) if each.is_explicit or self._workspace.tree.is_file(_target(path, each))
        ]
        imports = await anyio.to_thread.run_sync(outside_code, text, imports) if imports else []
        await self._read_ahead([(_target(path, each), source) for each in imports])
        pieces, position = [], 0
        for each in imports:
            pieces += [text[position : each.start], await self._import(each, path, source, chain)]
            position = each.end
        return "".join([*pieces, text[position:]]).strip()

    async def _import(self, wanted: Import, importer: Path, source: Source, chain: Sequence[Path]) -> str:
        path = _target(importer, wanted)
        real = real_path(path)
        try:
            if real in chain:
                raise FileError("The imports go round in a circle.")
            if real in self._taken:
                return f"@{wanted.name} (included above)"
            if len(chain) > MAX_IMPORT_DEPTH or len(self._imported) >= MAX_IMPORTS:
                raise FileError(f"Imports are limited to {MAX_IMPORT_DEPTH} levels and {MAX_IMPORTS} files.")
            await self._check(path, source)
            place = len(self._imported)
            text = await self._expanded(path, source, [*chain, real])
        except FileError as error:
            if len(self.problems) < MAX_IMPORTS:
                self.problems.append(f"{self._workspace.display(importer)}: `@{wanted.name}` was not imported. {error}")
            return f"@{wanted.name} (not imported)"
        self._imported.insert(place, (len(chain), self._workspace.display(path)))
        return f"<!-- {wanted.name} -->\n{text}\n<!-- end of {wanted.name} -->"

    async def _check(self, path: Path, source: Source) -> None:
        real = real_path(path)
        if not any(real.is_relative_to(real_path(bound)) for bound in source.bounds):
            raise FileError(f"It leads outside {source.bounds[0]}. Copy it inside.")
        private = ".git" in real.parts or self._workspace.secret_files.secrecy(path)
        if private or self._withheld(path) or await is_gemini_ignored(self._workspace, path):
            raise FileError("It is kept from the model: by a policy, by .geminiignore, or as a secret or a git file.")


def _target(importer: Path, wanted: Import) -> Path:
    """Relative to where the importing file really is, if it is a link and only that has the file."""
    name = os.path.expanduser(wanted.name)
    places = [Path(os.path.normpath(file.parent / name)) for file in (importer, real_path(importer))]
    return next(filter(os.path.lexists, places), places[0])
