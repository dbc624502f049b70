"""The workspace for one model history: the edits that it may make, given what it has seen."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import compress, pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from acp_server.base.threads import run_by_size
from acp_server.config.paths import real_path
from acp_server.workspace import disk, encoding
from acp_server.workspace.bases import Base, base_of
from acp_server.workspace.edits import OVERLAP, SEND_AGAIN, WOULD_UNDO, Applied, Edit, Placer
from acp_server.workspace.errors import FileError
from acp_server.workspace.placing import Quote
from acp_server.workspace.seen import Seen, ShownText, ranges
from acp_server.workspace.sources import Snapshot
from acp_server.workspace.staleness import BufferState
from acp_server.workspace.workspace import Workspace

if TYPE_CHECKING:
    from acp_server.workspace.change_notices import ChangeNotices

__all__ = ["Applied", "Edit", "Quote", "View"]


class View:
    def __init__(self, workspace: Workspace, seen: Seen | None = None) -> None:
        """`seen` is the conversation's. Without it, nothing has been seen."""
        self.workspace = workspace
        self._seen = seen or Seen()
        self._placer = Placer(workspace)

    @cached_property
    def news(self) -> "ChangeNotices":
        from acp_server.workspace.change_notices import ChangeNotices

        return ChangeNotices(self.workspace, self._seen)

    @classmethod
    async def knowing(cls, workspace: Workspace, path: Path, text: str | None) -> "View":
        """A view that has seen just this text of the file, for an edit that is no model's."""
        seen = Seen()
        seen.show([] if text is None else [await workspace.shown_text(path, text)])
        seen.confirm()
        return cls(workspace, seen)

    async def shown_excerpt(self, path: Path, excerpt: str, first_line: int | None) -> list[ShownText]:
        """What the model sees of a file that a prompt quotes, from this 0-based line."""
        try:
            text = (await self.workspace.read(path)).text
        except FileError:
            return []
        excerpt = encoding.normalise(excerpt)
        if first_line is None and excerpt not in text:
            # The user has typed since, so the quotation is the version to merge from.
            return [await self.workspace.shown_text(path, excerpt)]
        start = text.count("\n", 0, text.index(excerpt)) if first_line is None else max(first_line, 0)
        pairs = zip(text.split("\n")[start:], excerpt.split("\n"), strict=False)
        unchanged = (start + offset for offset, (line, quoted) in enumerate(pairs) if line == quoted)
        return [await self.workspace.shown_text(path, text, ranges(unchanged))]

    def renamed(self, source: Path, destination: Path | None) -> list[ShownText]:
        """Carry what the model knew of each file to its new name, after it moved or deleted this file or folder."""
        old = real_path(source.parent) / source.name
        trails = {path: trail for path, trail in self._seen.trails().items() if path.is_relative_to(old)}
        paths = list(trails)
        gone = [ShownText(path, None, own=True) for path in paths]
        if destination is None:
            return gone
        new = real_path(destination.parent) / destination.name
        carried = []
        for path, trail in trails.items():
            self.workspace.authorship.moved(path, renamed := new / path.relative_to(old))
            known = self._seen.of(path)
            # The trail begins with a whole read, which is among `known`, or with a notice, which takes its place there.
            since = [each for each in trail if each.heard or any(each is other for other in known)]
            before = [each for each in known if not any(each is other for other in since)]
            carried += [replace(each, path=renamed, own=True) for each in (*before, *since)]
        return [*gone, *carried]

    def known_lines(self, path: Path) -> frozenset[str]:
        """The texts of the file's lines that the model has been shown, or has written."""
        base = base_of(self._seen.of(real_path(path)), self.workspace.texts.get)
        return frozenset(compress(base.text.split("\n"), base.seen) if base else ())

    async def plan_write(self, path: Path, content: str) -> Edit:
        """Replace the whole file as the model knows it. Raises `FileError`."""
        now, shown_texts = await self._writable(path), self._seen.of(real_path(path))
        text = _within_limit(encoding.normalise(content), now.name)
        if now.text is None:
            if shown_texts:
                raise self._placer.deleted(path)
            return Edit(path, None, text, None, content, self._placer)

        present, texts = await self.workspace.name_text(now.text), self.workspace.texts
        size = len(now.text) * len(shown_texts)
        base = await run_by_size(size, partial(base_of, shown_texts, texts.get)) or Base.unread(now.text)
        text = encoding.with_original_bytes(text, base.text)
        if unseen := await run_by_size(len(base.text), partial(base.unseen_lines_changed_by, text)):
            raise FileError(
                f"{now.name} was not changed: this would change {len(unseen)} line(s) that you have not read, "
                f"starting near line {unseen[0] + 1}. Read the file first and wait for its text, or edit only a part "
                "of it."
            )
        after = text if text == now.text else await self._placer.merged(path, base.text, now.text, text)
        if after != text and (cause := self._why_not_merge(now, present, shown_texts[-1], after)):
            raise await self._placer.refusal(path, f"{cause}. {SEND_AGAIN}", base.text, now.text)
        self.workspace.writer.check_encodable(now, after)
        return Edit(
            path, now.text, after, now.on_screen, content, self._placer, restores=now.state is BufferState.ORPHANED
        )

    async def plan_replace(self, path: Path, quote: Quote) -> Edit:
        """The edit goes where the present text has the quote. Raises `FileError`."""
        now, shown_texts = await self._writable(path), self._seen.of(real_path(path))
        if now.text is None:
            raise self._placer.deleted(path) if shown_texts else self.workspace.missing(path)
        if now.state is BufferState.ORPHANED:
            raise FileError(
                f"{now.name} was not changed: it was deleted from the disk, though the editor still holds unsaved "
                "text for it. Ask the user whether it should exist."
            )
        after = _within_limit(await run_by_size(len(now.text), partial(quote.applied_to, now.text)), now.name)
        seen = await self._believed(shown_texts, len(now.text))
        has_drifted = seen is not None and await run_by_size(len(now.text), partial(quote.has_drifted, seen, now.text))
        if seen is not None and has_drifted and not await self._quotes_a_diff(path, quote, seen, now.text):
            raise await self._placer.refusal(path, OVERLAP, seen, now.text)
        self.workspace.writer.check_encodable(now, after)
        return Edit(path, now.text, after, now.on_screen, quote, self._placer)

    async def _quotes_a_diff(self, path: Path, quote: Quote, seen: str, present: str) -> bool:
        """Whether the last change notice showed the quote, in whole lines, at the place where it now is."""
        notice = self._seen.last_notice(real_path(path))
        if not notice or (told := self.workspace.texts.get(notice.heard)) is None:
            return False
        lines, quoted = told.split("\n"), encoding.normalise(quote.old).strip()
        if "\n" in quoted and seen.count(quoted) == 1:
            return False  # it may as well come from the read, and run on into another block there
        passages = ("\n".join(lines[start:end]) for start, end in notice.lines or ())
        if not any(re.search(rf"^[ \t]*{re.escape(quoted)}[ \t]*$", each, re.MULTILINE) for each in passages):
            return False
        return not await run_by_size(len(present), partial(quote.has_drifted, told, present))

    async def _believed(self, shown_texts: Sequence[ShownText], size: int) -> str | None:
        """The file as the model takes it to be, which its own edit of a changed file does not bring up to date."""
        text_of = self.workspace.texts.get
        if any(later.own and later.replaced != earlier.text for earlier, later in pairwise(shown_texts)):
            base = await run_by_size(size * len(shown_texts), partial(base_of, shown_texts, text_of))
            return (base.last_known or base.text) if base else None
        return text_of(shown_texts[-1].text) if shown_texts else None

    def _why_not_merge(self, now: Snapshot, present: str, last: ShownText, merged: str) -> str:
        """A merge keeps the file's changes. That is wrong where the model may have meant to undo them."""
        if last.own and present == last.replaced:
            return "your last edit of it was reverted"
        if now.changed_by_us and now.saved and now.saved.stamp.changed_ns != last.saved:
            return "a command has changed it since you read it"
        return WOULD_UNDO if merged == now.text else ""

    async def _writable(self, path: Path) -> Snapshot:
        snapshot = await self.workspace.reader.snapshot(path)
        self.workspace.writer.check_writable(snapshot)
        return snapshot


def _within_limit(text: str, name: str) -> str:
    if len(text) > disk.MAX_TEXT_BYTES:
        raise disk.too_large(f"The new text of {name}", disk.MAX_TEXT_BYTES)
    return text
