"""A diff as the Git patch that v2 shows. Pure."""

import io
from collections.abc import Iterator
from typing import NamedTuple

from acp_server.base.display import Diff
from acp_server.conversations.excerpts import common_runs

_CONTEXT_LINES = 3
_ESCAPES = {ord(letter): f"\\{name}" for letter, name in zip('\a\b\t\n\v\f\r"\\', 'abtnvfr"\\', strict=True)}


class _Change(NamedTuple):
    old: slice
    new: slice


def git_patch(diff: Diff) -> str:
    """With absolute paths and no `a/` or `b/`, as v2 asks."""
    path = _quoted(str(diff.path))
    named = path + ("\t" if " " in path else "")
    lines = [f"diff --git {path} {path}\n"]
    old, new = _lines(diff.old or ""), _lines(diff.new)
    if diff.old is None:
        lines.append("new file mode 100644\n")
    if old != new:
        lines += [f"--- {'/dev/null' if diff.old is None else named}\n", f"+++ {named}\n"]
    for changes in _neighbouring_changes(old, new):
        lines += _hunk(changes, old, new)
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def _lines(text: str) -> list[str]:
    return io.StringIO(text, newline="\n").readlines()  # `splitlines` also breaks where Git does not


def _neighbouring_changes(old: list[str], new: list[str]) -> list[list[_Change]]:
    groups: list[list[_Change]] = []
    old_at = new_at = 0
    for old_start, new_start, size in [*common_runs(old, new), (len(old), len(new), 0)]:
        if (old_start, new_start) != (old_at, new_at):
            if not groups or old_at - groups[-1][-1].old.stop > 2 * _CONTEXT_LINES:
                groups.append([])
            groups[-1].append(_Change(slice(old_at, old_start), slice(new_at, new_start)))
        old_at, new_at = old_start + size, new_start + size
    return groups


def _hunk(changes: list[_Change], old: list[str], new: list[str]) -> Iterator[str]:
    first, last = changes[0], changes[-1]
    above, below = min(_CONTEXT_LINES, first.old.start), min(_CONTEXT_LINES, len(old) - last.old.stop)
    at = first.old.start - above
    yield f"@@ -{_span(at, last.old.stop + below)} +{_span(first.new.start - above, last.new.stop + below)} @@\n"
    for change in changes:
        yield from (f" {line}" for line in old[at : change.old.start])
        yield from (f"-{line}" for line in old[change.old])
        yield from (f"+{line}" for line in new[change.new])
        at = change.old.stop
    yield from (f" {line}" for line in old[at : at + below])


def _span(start: int, stop: int) -> str:
    return f"{start + 1 if stop > start else start},{stop - start}"


def _quoted(path: str) -> str:
    encoded = path.encode(errors="surrogateescape")
    escaped = "".join(_ESCAPES.get(byte) or (chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}") for byte in encoded)
    return path if escaped == path else f'"{escaped}"'
