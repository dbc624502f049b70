"""The notice that tells a model when a file is no longer as it saw it."""

from collections.abc import Sequence

from acp_server.base.values import value_type
from acp_server.config.watching import WATCHER
from acp_server.workspace import disk
from acp_server.workspace.seen import Seen, ShownText
from acp_server.workspace.workspace import Workspace

RECENT_FILES = 64  # read again at each prompt, since typing leaves no trace on disk
MAX_NOTICE_FILES = 20


@value_type
class Notice:
    text: str = ""
    seen: Sequence[ShownText] = ()  # of the files that have gone


@value_type
class _Checked:
    text: str | None  # the digest as of the model's last news of the file
    saved: int | None


class ChangeNotices:
    def __init__(self, workspace: Workspace, seen: Seen) -> None:
        self._workspace, self._seen = workspace, seen
        self._checked: dict[int, tuple[ShownText, _Checked]] = {}  # by its id, which holding it keeps unique
        self._checked_at: tuple[int | None, int] | None = None

    async def changes(self, thorough: bool) -> Notice:
        """The changes not yet told. Only a thorough check asks the editor about typing.

        The other kind does no I/O unless the disk has changed.
        """
        workspace, events = self._workspace, WATCHER.events()
        moment = (events, workspace.disk_changes)
        if not thorough and events is not None and moment == self._checked_at:
            return Notice()
        shown_texts = [shown_text for shown_text in self._seen.latest() if shown_text.text is not None]
        self._checked = {id(each): self._checked.get(id(each)) or self._first(each) for each in shown_texts}
        recent = {id(each) for each in shown_texts[-RECENT_FILES:]} if thorough else set()
        doubtful = [
            (shown_text, workspace.under_root(shown_text.path), checked, saved)
            for key, (shown_text, checked) in self._checked.items()
            if (saved := disk.changed_ns(shown_text.path)) != checked.saved or key in recent
        ]
        found = await workspace.reader.snapshots(path for _, path, _, _ in doubtful)
        self._checked_at = moment

        news, gone = [], []
        for shown_text, path, checked, saved in doubtful:
            if path not in found:
                continue
            text = found[path].text
            present = None if text is None else await workspace.name_text(text, keep=False)
            self._checked[id(shown_text)] = shown_text, _Checked(present, saved)
            if present is None:
                gone.append(workspace.gone(path))
            if present != checked.text:
                what = "your last edit was reverted" if present == shown_text.replaced else "changed"
                news.append(f"- {workspace.display(path)}: {what if present else 'deleted'}")
        if len(news) > MAX_NOTICE_FILES:
            news[MAX_NOTICE_FILES:] = [f"- and {len(news) - MAX_NOTICE_FILES} more"]
        heading = "These files changed since you last saw them. Read them again before you rely on them:"
        return Notice("\n".join([heading, *news]), gone) if news else Notice()

    def _first(self, shown_text: ShownText) -> tuple[ShownText, _Checked]:
        self._workspace.watch(shown_text.path)
        return shown_text, _Checked(shown_text.found or shown_text.text, shown_text.saved)
