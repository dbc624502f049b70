"""What one model history remembers of each file, and the notice that tells it when that is out of date."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from acp_server.config.paths import real_path
from acp_server.config.watching import WATCHER
from acp_server.values import value_type
from acp_server.workspace import disk
from acp_server.workspace.bases import Base
from acp_server.workspace.disk import Stamp
from acp_server.workspace.effort import sized
from acp_server.workspace.workspace import Workspace

RECENT_FILES = 64  # read again at each prompt, since typing leaves no trace on disk
MAX_NOTICE_FILES = 20


@value_type
class _Entry:
    path: Path
    base: Base
    known: int  # the hash of the text as of the model's last news of it
    stamp: Stamp | None
    before_edit: int | None  # the hash of the text that the model's last edit replaced


class Memory:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._entries: dict[Path, _Entry] = {}  # by real path, oldest first
        self._checked_at: tuple[int | None, int] | None = None
        # Within a step: the bases of files of which there is news that the model has yet to get.
        self._held: dict[Path, Base | None] | None = None

    def start_step(self) -> None:
        self._held = {}

    def base(self, path: Path) -> Base | None:
        """What the model knew when it made the calls that are running."""
        real = real_path(path)
        return self._held[real] if self._held and real in self._held else self._latest(real)

    def show(self, path: Path, text: str, lines: Iterable[int] | None) -> None:
        real = self._hold(path)
        base = Base.whole(text) if lines is None else (self._latest(real) or Base.unread(text)).showing(text, lines)
        self._keep(path, real, base, text)

    async def show_lines(self, path: Path, text: str, lines: Sequence[int]) -> None:
        """`show`, for a text that may be too long to compare on the loop's thread."""
        real = self._hold(path)
        while True:
            known = self._latest(real)
            base = await sized(len(text), partial((known or Base.unread(text)).showing, text, lines))
            if self._latest(real) is known:  # or else another read of the file came between
                return self._keep(path, real, base, text)

    def edited(self, path: Path, believed: Base, before: str | None, ours: str, after: str) -> None:
        """The model's edit made `ours` of `before`, and the file then held `after`."""
        real = real_path(path)
        if self._held and real in self._held:
            self._held[real] = believed
            if before is not None and not all(believed.seen) and (shown := self._latest(real)):
                believed = shown.edited(ours) if shown.text == before else shown.edited_elsewhere(before, ours)
        self._keep(path, real, believed, after, replaced=before)

    def _latest(self, real: Path) -> Base | None:
        entry = self._entries.get(real)
        return entry.base if entry else None

    def _hold(self, path: Path) -> Path:
        real = real_path(path)
        if self._held is not None:
            self._held.setdefault(real, self._latest(real))
        return real

    def _keep(self, path: Path, real: Path, base: Base, current: str, *, replaced: str | None = None) -> None:
        previous = self._entries.pop(real, None)
        before_edit = previous.before_edit if previous and previous.known == hash(current) else None
        if replaced is not None:
            before_edit = hash(replaced)
        self._entries[real] = _Entry(path, base, hash(current), disk.stamp(path), before_edit)
        self._workspace.suspect(path)
        self._workspace.watch(real)

    def drop(self, path: Path) -> None:
        self._entries.pop(self._hold(path), None)

    def clear(self) -> None:
        self._entries.clear()
        if self._held:
            self._held.clear()

    async def changes(self, thorough: bool) -> str:
        events = WATCHER.events()
        moment = (events, self._workspace.disk_changes)
        if not thorough and events is not None and moment == self._checked_at:
            return ""
        stamps = {real: disk.stamp(entry.path) for real, entry in self._entries.items()}
        recent = set(list(self._entries)[-RECENT_FILES:] if thorough else ())
        doubtful = {real: e for real, e in self._entries.items() if real in recent or stamps[real] != e.stamp}
        found = await self._workspace.snapshots(entry.path for entry in doubtful.values())
        self._checked_at = moment

        news = []
        for real, entry in doubtful.items():
            if self._entries.get(real) is not entry:
                continue  # read again meanwhile
            self._entries[real] = replace(entry, stamp=stamps[real])
            if entry.path in found and (what := self._news(real, found[entry.path].text)):
                news.append(f"- {self._workspace.display(entry.path)}: {what}")
        if len(news) > MAX_NOTICE_FILES:
            news[MAX_NOTICE_FILES:] = [f"- and {len(news) - MAX_NOTICE_FILES} more"]
        heading = "These files changed since you last saw them. Read them again before you rely on them:"
        return "\n".join([heading, *news]) if news else ""

    def _news(self, real: Path, text: str | None) -> str:
        """What to say of the file's present text. Each change is told once, and moves no base."""
        entry = self._entries[real]
        if text is None:
            del self._entries[real]
            return "deleted"
        if hash(text) == entry.known:
            return ""
        self._entries[real] = replace(entry, known=hash(text))
        return "your last edit was reverted" if hash(text) == entry.before_edit else "changed"
