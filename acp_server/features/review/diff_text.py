"""Changes as Markdown with unified diffs, which every editor shows alike, each under its file's name."""

import re
from collections.abc import Iterator, Sequence

from acp_server.base.markdown import code, fenced, inert
from acp_server.base.redaction import Redactor
from acp_server.config.secret_files import Secrecy
from acp_server.features.review.attribution import Hunk
from acp_server.features.review.changed_files import ChangedFile
from acp_server.workspace import encoding
from acp_server.workspace.masked import masked
from acp_server.workspace.workspace import Workspace

PAGE_CHARACTERS = 40_000
MAX_FILES_LISTED = 100
MAX_LINE_LENGTH = 500
CONTEXT_LINES = 3
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----\s*(?:\\n)?[\w+/:-]{9}")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029]")


def secrecy_of(file: ChangedFile, workspace: Workspace) -> Secrecy | None:
    """By either of its names, and either of its texts."""
    texts = [file.old or "", file.new or ""]
    if any(map(_PRIVATE_KEY.search, texts)):
        return Secrecy.WHOLE
    found = (workspace.secret_files.secrecy(path, text) for path in (file.path, file.origin) if path for text in texts)
    return next(filter(None, found), None)


def totals(files: Sequence[ChangedFile]) -> str:
    count = "1 file" if len(files) == 1 else f"{len(files):,} files"
    return f"{count}, +{sum(file.added for file in files):,} -{sum(file.removed for file in files):,}"


def heading(file: ChangedFile, workspace: Workspace) -> str:
    facts: list[str] = [] if file.status in ("modified", "moved") else [file.status]
    facts += [f"moved from {code(workspace.display(file.origin))}"] if file.origin else []
    facts += ["in the draft"] if file.drafted else []
    counts = f" +{file.added:,} -{file.removed:,}" if file.hunks else ""
    return code(workspace.display(file.path)) + (f" ({', '.join(facts)})" if facts else "") + counts


def listing(files: Sequence[ChangedFile], workspace: Workspace) -> str:
    more = [f"- and {len(files) - MAX_FILES_LISTED:,} more"] if len(files) > MAX_FILES_LISTED else []
    return "\n".join([*(f"- {heading(file, workspace)}" for file in files[:MAX_FILES_LISTED]), *more])


def pages(
    files: Sequence[ChangedFile], workspace: Workspace, redactor: Redactor, size: int = PAGE_CHARACTERS
) -> Iterator[str]:
    """All of the changes, with secrets masked, in pieces of about `size` characters. Blocks."""
    page: list[str] = []
    room = size
    for file in files:
        title, secrecy = f"**{heading(file, workspace)}**", secrecy_of(file, workspace)
        note = "It holds secrets, so its text is not shown." if secrecy is Secrecy.WHOLE else file.note
        lines = [] if secrecy is Secrecy.WHOLE else list(_unified(file, secrecy, redactor))
        cost = sum(len(line) + 1 for line in lines)
        if page and (room <= 0 or room < cost <= size):
            yield "\n\n".join(page)
            page, room = [], size
        page.append(f"{title} {inert(redactor.hide(note))}".strip())
        room -= len(page[-1]) + len(fenced("", "diff"))
        shown: list[str] = []
        for line in lines:
            if room < 0 and shown:
                yield "\n\n".join([*page, fenced("\n".join(shown), "diff")])
                page, shown, room = [f"{title} (continued)"], [], size
            shown.append(line)
            room -= len(line) + 1
        page += [fenced("\n".join(shown), "diff")] if shown else []
    yield "\n\n".join(page)


def _unified(file: ChangedFile, secrecy: Secrecy | None, redactor: Redactor) -> Iterator[str]:
    old, new = ((masked(text or "") if secrecy else text or "").split("\n") for text in (file.old, file.new))
    count = len(new) - (not new[-1])

    def marked(mark: str, lines: Sequence[str]) -> Iterator[str]:
        return (mark + _shown(redactor.hide(line)) for line in lines)  # masked first: half a secret would not be

    for group in _groups(file.readable_hunks):
        first, stop = max(group[0].start - CONTEXT_LINES, 0), min(group[-1].end + CONTEXT_LINES, count)
        old_first = first + group[0].old_start - group[0].start
        old_count = stop - first + sum(len(hunk.removed) - len(hunk.added) for hunk in group)
        remark = " you have changed lines here since" if any(hunk.is_contested for hunk in group) else ""
        yield f"@@ -{old_first + bool(old_count)},{old_count} +{first + (stop > first)},{stop - first} @@{remark}"
        done = first
        for hunk in group:
            yield from marked(" ", new[done : min(hunk.start, count)])
            yield from marked("-", old[hunk.old_start : hunk.old_end])
            yield from marked("+", new[hunk.start : hunk.end])
            if not (hunk.removed or hunk.added):
                yield "\\ Only the line end at the end of the file changed"
            done = hunk.end
        yield from marked(" ", new[done:stop])


def _groups(hunks: Sequence[Hunk]) -> list[list[Hunk]]:
    groups: list[list[Hunk]] = []
    for hunk in hunks:
        if groups and hunk.start - groups[-1][-1].end <= 2 * CONTEXT_LINES:
            groups[-1].append(hunk)
        else:
            groups.append([hunk])
    return groups


def _shown(line: str) -> str:
    more = f"… [{len(line) - MAX_LINE_LENGTH:,} more characters]" if len(line) > MAX_LINE_LENGTH else ""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], encoding.as_shown(line[:MAX_LINE_LENGTH])) + more
