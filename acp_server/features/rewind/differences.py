"""What lies between two snapshots. Pure."""

import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field

from acp_server.features.rewind.coverage import Gap
from acp_server.features.rewind.tree import File, Folder, Node, Unheld

Held = File | Folder


@dataclass
class Differences:
    changes: list[tuple[str, Held | None, Held | None]] = field(default_factory=list)
    moves: list[tuple[str, str]] = field(default_factory=list)  # of what no snapshot holds
    missed: list[str] = field(default_factory=list)  # changed or gone, with no copy


def differences(root: str, before: Folder, after: Folder, *, may_bring_in: bool, started_ns: int) -> Differences:
    """`may_bring_in` if the command can have moved files in from where no snapshot looks.

    Such a file is older than the command. It is not taken for a created one, since removing it would lose it.
    """
    pairs = list(_pairs(root, before, after))
    gone = {_identity(old): path for path, old, new in pairs if old and not new and _is_unheld(old)}
    left_held = {old.stamp.inode for _, old, _ in pairs if old and not _is_unheld(old)}
    found = Differences()
    may_bring_in |= bool(gone)
    moved_to = "\0"
    for path, old, new in pairs:
        if path.startswith(moved_to):
            continue
        if new and not old and (source := gone.pop(_identity(new), None)):
            found.moves.append((source, path))
            moved_to = os.path.join(path, "")
        elif _is_unheld(old) or _is_unheld(new):
            if _is_missed(old, new):
                found.missed.append(path)
        elif may_bring_in and not old and _is_older(new, started_ns) and new and new.stamp.inode not in left_held:
            found.missed.append(path)
        elif not (isinstance(old, Unheld) or isinstance(new, Unheld)) and _differ(old, new):
            found.changes.append((path, old, new))
    sources = {source for source, _ in found.moves}
    found.missed = [path for path in found.missed if path not in sources]
    return found


def _pairs(path: str, before: Node | None, after: Node | None) -> Iterator[tuple[str, Node | None, Node | None]]:
    """Each entry that is not the same object on both sides, a folder before what it holds."""
    old = before.entries if isinstance(before, Folder) else {}
    new = after.entries if isinstance(after, Folder) else {}
    for name in sorted({name for name, _ in old.items() ^ new.items()}):
        entry, one, other = os.path.join(path, name), old.get(name), new.get(name)
        yield entry, one, other
        # What merely came into view, as when a command edits .gitignore, was not created.
        if not (isinstance(one, Unheld) or isinstance(other, Unheld)):
            yield from _pairs(entry, one, other)


def _identity(node: Node) -> tuple[int, int, int]:
    """A rename keeps these. An inode alone is soon given to another file."""
    return node.stamp.inode, node.stamp.modified_ns, node.stamp.mode


def _is_unheld(node: Node | None) -> bool:
    return isinstance(node, Unheld) or (isinstance(node, File) and node.content is None)


def _is_older(node: Node | None, started_ns: int) -> bool:
    return isinstance(node, File) and node.stamp.modified_ns < started_ns


def _is_missed(old: Node | None, new: Node | None) -> bool:
    if any(isinstance(node, Unheld) and node.gap is Gap.CACHE for node in (old, new)):
        return False
    if old and new and stat.S_ISDIR(old.stamp.mode) and stat.S_ISDIR(new.stamp.mode):
        return False
    return not (old and new and _identity(old) == _identity(new))


def _differ(old: Held | None, new: Held | None) -> bool:
    if old is None or new is None or old.stamp.mode != new.stamp.mode:
        return True
    return isinstance(old, File) and isinstance(new, File) and old.content != new.content
