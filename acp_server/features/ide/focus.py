"""Where the user is in the editor, put in words for the model as a change since the last prompt. Pure."""

import json
from collections.abc import Callable, Sequence

from acp_server.base.markdown import fenced
from acp_server.base.values import value_type
from ide_companion.protocol import MAX_RECENT_FILES, MAX_SELECTION_CHARACTERS, OpenFile


@value_type
class Focus:
    active: str | None = None
    cursor: tuple[int, int] | None = None
    selection: str = ""
    recent: frozenset[str] = frozenset()


def focus_of(files: Sequence[OpenFile], display: Callable[[str], str]) -> Focus:
    """The user's place. By the protocol, only the latest file is active."""
    recent = sorted(files, key=lambda file: (file.timestamp, bool(file.is_active)), reverse=True)[:MAX_RECENT_FILES]
    names = frozenset(display(file.path) for file in recent)
    if not recent or not (active := recent[0]).is_active:
        return Focus(recent=names)
    data = (active.selected_text or "").encode(errors="replace")
    selection = data[:MAX_SELECTION_CHARACTERS].decode(errors="ignore")
    if len(data) >= MAX_SELECTION_CHARACTERS:
        selection += "\n[The selection is cut off here.]"
    cursor = (active.cursor.line, active.cursor.character) if active.cursor else None
    return Focus(display(active.path), cursor, selection, names)


def news(old: Focus, new: Focus) -> str:
    """Empty if nothing has changed."""
    lines = []
    if moved := new.active != old.active:
        lines.append(f"Active file: {_names([new.active]) if new.active else 'none'}")
    if new.cursor and (moved or new.cursor != old.cursor):
        lines.append("Cursor: line {}, column {}".format(*new.cursor))
    if new.selection and (moved or new.selection != old.selection):
        lines.append(f"Selected text:\n{fenced(new.selection)}")
    elif old.selection and not new.selection:
        lines.append("Nothing is selected now.")
    if opened := new.recent - old.recent:
        lines.append(f"{'Now also open' if old.recent else 'Open files'}: {_names(sorted(opened))}")
    if closed := old.recent - new.recent:
        lines.append(f"Closed, or no longer recent: {_names(sorted(closed))}")
    heading = "The user's editor" if old == Focus() else "Changes in the user's editor"
    return "\n".join(["<notice>", f"{heading} (context, not a request):", *lines, "</notice>"]) if lines else ""


def _names(names: Sequence[str]) -> str:
    return ", ".join(json.dumps(name, ensure_ascii=False) for name in names)
