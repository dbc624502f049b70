"""The files that an edit may break: those that mention a name whose definition it touches.

They are found by text, since a server's references miss what is removed, and many need an index that takes minutes.
"""

import contextlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from lsprotocol import types

from acp_server.agent.tool import Proposal
from acp_server.features.code.servers.asking import Asking
from acp_server.features.code.servers.connection import RefusedError
from acp_server.models.wire import Json
from acp_server.workspace.errors import FileError
from acp_server.workspace.merge import text_changes
from acp_server.workspace.search.content import Query, search_text
from acp_server.workspace.workspace import Workspace

MAX_CALLERS = 20
_MAX_NAMES = 40
_MAX_MATCHES, _MAX_MATCHES_PER_FILE = 5000, 10
_WORD = re.compile(r"[^\W\d]\w+")
_WITH_LOCALS = (types.SymbolKind.Function, types.SymbolKind.Method, types.SymbolKind.Constructor)
_MAX_SIGNATURE_LINES = 50
_INFER_RETURN_TYPES = (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs")
_SETS_AN_ATTRIBUTE = re.compile(r"\s*self\.\w+ *[:=]")
_TAKES_FROM_A_MODULE = re.compile(r"\s*(from|import|export|pub use|#\s*define)\b|\s*\w+( as \w+)?,?$")


async def likely_callers(server: Asking, workspace: Workspace, changes: Sequence[Proposal]) -> list[Path]:
    """The likeliest first. The server must be showing the texts from before the changes."""
    names = [name for change in changes for name in await _touched_names(server, change)]
    names = list(dict.fromkeys(names))[:_MAX_NAMES]
    changed = {change.path for change in changes}
    users = {path: found for path, found in (await mentions(server, workspace, names)).items() if path not in changed}
    if len(users) <= MAX_CALLERS:
        return list(users)
    # A rare name says more than a common one, and a caller mostly names the module too, or lies beside it.
    spread = Counter(name for found in users.values() for name in found)
    importers = await mentions(server, workspace, [module_name(path) for path in changed])
    folders = {path.parent for path in changed}

    def likelihood(path: Path) -> float:
        return sum(1 / spread[name] for name in users[path]) * (1 + 3 * (path in importers) + (path.parent in folders))

    return sorted(users, key=likelihood, reverse=True)[:MAX_CALLERS]


async def _touched_names(server: Asking, change: Proposal) -> list[str]:
    if not change.before:
        return []
    hunks = [(start, end) for start, end, _, _ in text_changes(change.before, change.after or "")]
    symbols: Sequence[Json] | None = None
    if server.offers("documentSymbolProvider"):
        with contextlib.suppress(RefusedError):
            question = types.DocumentSymbolParams(types.TextDocumentIdentifier(change.path.as_uri()))
            symbols = await server.request(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL, question)
    lines = change.before.split("\n")
    removed = [line for start, end in hunks for line in lines[start:end]]
    bodies = list(_bodies(symbols or (), lines, infers=change.path.suffix.lower() in _INFER_RETURN_TYPES))
    visible = [
        (start, end)
        for start, end in hunks
        if not any(start >= body.start and end <= body.stop for body in bodies)
        or any(map(_SETS_AN_ATTRIBUTE.match, lines[start:end]))
    ]
    # What a module only passes on is no symbol of its own. Without symbols, any word may be a definition's name.
    passed_on = [line for line in removed if not symbols or _TAKES_FROM_A_MODULE.match(line)]
    kept = set(_WORD.findall(change.after or "")) if symbols else set()
    words = [word for line in passed_on for word in _WORD.findall(line) if word not in kept]
    is_unnamed = change.after is None or any("export default" in line for line in removed)
    return [*([module_name(change.path)] if is_unnamed else []), *_names_at(symbols or (), visible), *words]


def _bodies(symbols: Sequence[Json], lines: Sequence[str], *, infers: bool) -> Iterator[range]:
    """The lines within functions, which no caller depends on, unless the function's type is inferred from them."""
    for symbol in symbols:
        if symbol["kind"] not in _WITH_LOCALS:
            yield from _bodies(symbol.get("children") or (), lines, infers=infers)
        elif "selectionRange" in symbol:
            first, last = symbol["selectionRange"]["start"]["line"], symbol["range"]["end"]["line"]
            head = ""
            for number, line in enumerate(lines[first : min(last, first + _MAX_SIGNATURE_LINES)], first):
                head += line.rstrip()
                if head.endswith((":", "{")) and head.count("(") == head.count(")"):
                    if not infers or (re.search(r"\): ", line) and head.count("{") == head.count("}") + 1):
                        yield range(number + 1, last + 1)
                    break


def _names_at(symbols: Sequence[Json], hunks: Sequence[tuple[int, int]]) -> Iterator[str]:
    """The names of the symbols that hold a changed line, from the innermost, without functions' locals."""
    for symbol in symbols:
        span = symbol.get("range") or symbol["location"]["range"]
        if any(start <= span["end"]["line"] and end > span["start"]["line"] for start, end in hunks):
            if symbol["kind"] not in _WITH_LOCALS:
                yield from _names_at(symbol.get("children") or (), hunks)
            # A constructor is called by its class's name, and `it() callback` by none. gopls writes `(*Cart).Total`.
            if symbol["kind"] != types.SymbolKind.Constructor and " " not in symbol["name"]:
                yield from _WORD.findall(symbol["name"])[-1:]


def module_name(path: Path) -> str:
    return path.parent.name if path.stem in ("__init__", "index", "mod") else path.stem


async def mentions(
    server: Asking, workspace: Workspace, names: Sequence[str], before: str = r"\b"
) -> dict[Path, set[str]]:
    """The files in the server's languages that hold any of these words, saved or not, each with those that it holds."""
    if not names:
        return {}
    pattern = rf"{before}({'|'.join(map(re.escape, names))})\b"
    include = f"*.{{{','.join(suffix[1:] for suffix in server.languages)},}}"
    query = Query(pattern, _MAX_MATCHES, _MAX_MATCHES_PER_FILE, case_sensitive=True, include=include)
    found = defaultdict[Path, set[str]](set)
    with contextlib.suppress(FileError):
        for path, lines in (await search_text(workspace, server.root, query)).files.items():
            found[path].update(name for line in lines for name in re.findall(pattern, line.text))
    return {path: its for path, its in found.items() if server.serves(path)}
