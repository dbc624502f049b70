"""One drafted file, and bringing it up to date with what the user has done since. Pure."""

import stat
from dataclasses import replace
from pathlib import Path

from acp_server.base.values import value_type
from acp_server.workspace import encoding
from acp_server.workspace.merge import Conflict, merge
from acp_server.workspace.versions import Saved, Version, identical, same

NEW_FILE_MODE = 0o644
FOLDER = Version(None, Saved(b"", stat.S_IFDIR | 0o755))


@value_type
class Drafted:
    """None is no file. Every version here has its bytes."""

    base: Version | None  # the user's file, unsaved text included, to which the draft's change applies
    now: Version | None
    conflict: str = ""  # why the user's later changes are in neither, in a sentence for them
    moved_to: Path | None = None

    @property
    def is_unchanged(self) -> bool:
        return is_exactly(self.base, self.now)


def is_exactly(one: Version | None, other: Version | None) -> bool:
    if one is None or other is None:
        return one is other
    return identical(one, other) and (bool(saved_of(one).kind) or saved_of(one).mode == saved_of(other).mode)


def saved_of(version: Version) -> Saved:
    assert version.saved is not None, "a draft knows the bytes of each version"
    return version.saved


def with_text(like: Version | None, text: str, style: str = "") -> Version:
    """The text, with the encoding, line ends and mode of `like`. A new file gets the line ends of `style`."""
    saved = like.saved if like and like.text is not None else None
    if like and saved and like.text == text:
        return like
    raw, codec = (saved and encoding.decode(saved.data)) or (style, "utf-8")
    text = encoding.without_new_surrogates(text, raw if saved else "")
    data = encoding.restyle(text, raw).encode(codec, "surrogateescape")
    return Version(text, Saved(data, saved.mode if saved else NEW_FILE_MODE))


def rebased(file: Drafted, theirs: Version | None) -> Drafted:
    """The same change, made to `theirs`. Where it has no one place there, the file as it was, with a `conflict`."""
    base, now = file.base, file.now
    if is_exactly(base, theirs):
        return replace(file, base=theirs)
    if now is None or theirs is None:
        if same(base, theirs) or same(now, theirs):
            return replace(file, base=theirs)
        why = "You have deleted it since." if now else "The draft deletes it, and you have changed it since."
        return replace(file, conflict=why)
    merged = _merged(base, theirs, now)
    if isinstance(merged, str):
        return replace(file, conflict=merged)
    keeps_mode = base and saved_of(base).mode == saved_of(now).mode and saved_of(theirs).kind == saved_of(merged).kind
    mode = saved_of(theirs if keeps_mode else now).mode
    return Drafted(theirs, Version(merged.text, replace(saved_of(merged), mode=mode)))


def _merged(base: Version | None, theirs: Version, now: Version) -> Version | str:
    if identical(base, theirs):
        return now
    if same(now, theirs) or identical(base, now):
        return theirs
    if base is None:
        return "The draft creates it, and you have created it too."
    if base.text is None or theirs.text is None or now.text is None:
        return now if same(base, theirs) else "It is not text, and you have changed it since."
    text = merge(base.text, theirs.text, now.text)
    if isinstance(text, Conflict):
        return f"You have changed the same lines since, near line {text.start + 1}."
    keeps_form = identical(with_text(base, now.text), now)  # or else the draft changes its line ends or encoding
    return with_text(theirs if keeps_form or encoding.surrogates(theirs.text) else now, text)
