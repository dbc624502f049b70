"""A draft's changes as a unified diff, and as a patch that `git apply` takes. Pure."""

import base64
import hashlib
import os
import stat
import zlib
from collections.abc import Iterator, Sequence

from acp_server.workspace.draft.rebasing import Drafted
from acp_server.workspace.merge import Change, line_changes
from acp_server.workspace.versions import Saved, Version

CONTEXT_LINES = 3
_BYTES_IN_A_LINE = 52  # of git's binary format
_NO_FILE = "/dev/null"


def hunks(old: str, new: str) -> str:
    """The hunks of a unified diff. Only LF ends a line, as for git."""
    before, after = _lines(old), _lines(new)
    groups: list[list[Change]] = []
    for change in line_changes(before, after):
        if groups and change[0] - groups[-1][-1][1] <= 2 * CONTEXT_LINES:
            groups[-1].append(change)
        else:
            groups.append([change])
    lines = (line for group in groups for line in _hunk(before, after, group))
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def line_counts(file: Drafted) -> tuple[int, int]:
    """How many lines are added, and how many removed."""
    changes = line_changes(*(_lines((side and side.text) or "") for side in (file.base, file.now)))
    return sum(end - start for _, _, start, end in changes), sum(end - start for start, end, _, _ in changes)


def git_patch(name: str, file: Drafted) -> str:
    """`name` is the path from the project's root, with slashes. Git knows nothing of folders, so they give nothing."""
    old, new = _for_git(file.base), _for_git(file.now)
    if old and new and old.kind != new.kind:
        return _patch(name, old, None) + _patch(name, None, new)
    is_same = old == new or (old and new and (old.data, _mode(old)) == (new.data, _mode(new)))
    return "" if is_same else _patch(name, old, new)


def _for_git(version: Version | None) -> Saved | None:
    return version.saved if version and version.saved and version.saved.kind != stat.S_IFDIR else None


def _patch(name: str, old: Saved | None, new: Saved | None) -> str:
    a, b = _quoted(f"a/{name}"), _quoted(f"b/{name}")
    head = f"diff --git {a} {b}\n"
    if old and new and _mode(old) != _mode(new):
        head += f"old mode {_mode(old)}\nnew mode {_mode(new)}\n"
    elif (only := old or new) and not (old and new):
        head += f"{'deleted' if old else 'new'} file mode {_mode(only)}\n"
    before, after = (side.data if side else b"" for side in (old, new))
    if before == after:
        return head
    head += f"index {_object_id(old)}..{_object_id(new)}\n"
    if (old_text := _as_text(before)) is None or (new_text := _as_text(after)) is None:
        return f"{head}GIT binary patch\n{_literal(after)}{_literal(before)}"
    return f"{head}--- {a if old else _NO_FILE}\n+++ {b if new else _NO_FILE}\n{hunks(old_text, new_text)}"


def _lines(text: str) -> list[str]:
    *ended, last = text.split("\n")
    return [f"{line}\n" for line in ended] + ([last] if last else [])


def _hunk(before: Sequence[str], after: Sequence[str], changes: Sequence[Change]) -> Iterator[str]:
    lead, trail = min(changes[0][0], CONTEXT_LINES), min(len(before) - changes[-1][1], CONTEXT_LINES)
    done, stop = changes[0][0] - lead, changes[-1][1] + trail
    yield f"@@ -{_range(done, stop)} +{_range(changes[0][2] - lead, changes[-1][3] + trail)} @@\n"
    for start, end, first, last in changes:
        for mark, lines in ((" ", before[done:start]), ("-", before[start:end]), ("+", after[first:last])):
            yield from (mark + line for line in lines)
        done = end
    yield from (f" {line}" for line in before[done:stop])


def _range(start: int, stop: int) -> str:
    return f"{start + (stop > start)},{stop - start}"


def _as_text(data: bytes) -> str | None:
    """Anything but UTF-8 goes as binary, so that the patch itself is always UTF-8."""
    try:
        return None if b"\0" in data else data.decode()
    except UnicodeDecodeError:
        return None


def _mode(saved: Saved) -> str:
    return "120000" if saved.kind else "100755" if saved.mode & stat.S_IXUSR else "100644"


def _object_id(saved: Saved | None) -> str:
    blob = b"blob %d\0%b" % (len(saved.data), saved.data) if saved else None
    return hashlib.sha1(blob, usedforsecurity=False).hexdigest() if blob else "0" * 40


def _literal(data: bytes) -> str:
    packed, lines = zlib.compress(data), [f"literal {len(data)}"]
    for start in range(0, len(packed), _BYTES_IN_A_LINE):
        size = len(part := packed[start : start + _BYTES_IN_A_LINE])
        letter = chr(ord("A") + size - 1 if size <= 26 else ord("a") + size - 27)
        lines.append(letter + base64.b85encode(part, pad=True).decode())
    return "\n".join(lines) + "\n\n"


def _quoted(name: str) -> str:
    escaped = "".join(chr(at) if 32 <= at < 127 and at not in b'"\\' else f"\\{at:03o}" for at in os.fsencode(name))
    return name if escaped == name and " " not in name else f'"{escaped}"'
