"""Reads the patch format that OpenAI's models are trained on. Pure.

*** Begin Patch
*** Update File: old.py
*** Move to: new.py
@@ def anchor():
 kept
-removed
+added
*** End of File
*** Add File: other.py
+text
*** Delete File: gone.py
*** End Patch
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from acp_server.agent.tool import ToolError
from acp_server.workspace.encoding import BOM

_HEADER = re.compile(r"\*\*\* (Add|Update|Delete) File:(.*)")
_MOVE, _END_OF_FILE = "*** Move to:", "*** End of File"
_BEGIN, _END = "*** Begin Patch", "*** End Patch"
_WRAPPER = re.compile(r"""|```\w*|(apply_?patch *)?<<-? *['"]?\w+['"]?|EOF|PATCH|\*\*\* End Patch""")
_LINE_NUMBERS = re.compile(r"-\d+(,\d+)? \+\d+(,\d+)? @@.*")  # of a unified diff, whose heading is only a hint


@dataclass
class Hunk:
    anchors: list[str] = field(default_factory=list)  # lines that lead to it, the outermost first
    lines: list[tuple[str, str]] = field(default_factory=list)  # a sign, of " ", "-" and "+", and the text
    ends_file: bool = False

    @property
    def old(self) -> list[str]:
        return [text for sign, text in self.lines if sign != "+"]

    @property
    def new(self) -> list[str]:
        return [text for sign, text in self.lines if sign != "-"]


@dataclass
class FilePatch:
    action: str  # Add, Update or Delete
    name: str
    content: str = ""
    hunks: list[Hunk] = field(default_factory=list)
    destination: str = ""

    @property
    def changes_text(self) -> bool:
        return any(hunk.old != hunk.new for hunk in self.hunks)


def parse(patch: str) -> list[FilePatch]:
    """One for each file that the patch names. Raises `ToolError`, with the line at fault."""
    sections: list[tuple[re.Match[str], list[tuple[int, str]]]] = []
    for number, line in _body(patch):
        if header := _HEADER.fullmatch(line):
            if not header[2].strip():
                raise _fault(number, line, "names no file")
            sections.append((header, []))
        elif sections:
            sections[-1][1].append((number, line))
        elif line.strip():
            raise _fault(number, line, "is not `*** Add File:`, `*** Update File:` or `*** Delete File:` with a path")
    if not sections:
        raise ToolError("Nothing was changed: the patch names no file.")
    files: dict[str, FilePatch] = {}
    for header, lines in sections:
        while lines and not lines[-1][1]:  # a gap before the next header
            lines.pop()
        file = _file(FilePatch(header[1], header[2].strip()), lines)
        files[file.name] = _joined(files[file.name], file) if file.name in files else file
    return list(files.values())


def _body(patch: str) -> list[tuple[int, str]]:
    """The numbered lines between the marks. A code fence or a shell's here-document may stand round them."""
    lines = patch.removeprefix(BOM).replace("\r\n", "\n").split("\n")
    first = next((at for at, line in enumerate(lines) if not _WRAPPER.fullmatch(line.strip())), 0)
    if lines[first].strip() != _BEGIN:
        raise ToolError(f"Nothing was changed: a patch starts with the line `{_BEGIN}`.")
    last = next((at for at in range(first, len(lines)) if lines[at].rstrip() == _END), None)
    if last is None:
        raise ToolError(f"Nothing was changed: the patch lacks its last line, `{_END}`, so it may have been cut short.")
    for at in range(last, len(lines)):
        if not _WRAPPER.fullmatch(lines[at].strip()):
            raise _fault(at + 1, lines[at], f"follows `{_END}`")
    return list(enumerate(lines, 1))[first + 1 : last]


def _file(file: FilePatch, lines: list[tuple[int, str]]) -> FilePatch:
    if file.action == "Update":
        if lines and lines[0][1].startswith(_MOVE):
            number, line = lines.pop(0)
            if not (destination := line.removeprefix(_MOVE).strip()):
                raise _fault(number, line, "names no file")
            file.destination = "" if destination == file.name else destination
        file.hunks = _hunks(lines)
        return file
    if file.action == "Delete" and lines:
        raise _fault(*lines[0], "follows `*** Delete File:`, which takes no lines")
    if lines and lines[-1][1].rstrip() == _END_OF_FILE:
        lines.pop()
    for number, line in lines:
        if line[:1] not in ("", "+"):
            raise _fault(number, line, "is in a new file, so it must start with +")
    file.content = "".join(f"{line[1:]}\n" for _, line in lines)
    return file


def _hunks(lines: Sequence[tuple[int, str]]) -> list[Hunk]:
    hunks = [Hunk()]
    for number, line in lines:
        hunk = hunks[-1]
        if line.startswith("@@"):
            if hunk.lines:
                hunks.append(hunk := Hunk())
            if (anchor := line[2:].strip()) and not _LINE_NUMBERS.fullmatch(anchor):
                hunk.anchors.append(anchor.removesuffix("@@").strip())
        elif line.rstrip() == _END_OF_FILE:
            hunk.ends_file = True
        elif line.startswith("\\ No newline") or (not line and (hunk.ends_file or not hunk.lines)):
            continue
        elif line[:1] in " -+" and not hunk.ends_file:  # an empty line has lost its space
            hunk.lines.append((line[:1] or " ", line[1:]))
        else:
            cause = f"follows `{_END_OF_FILE}`" if hunk.ends_file else "must start with a space, -, + or @@"
            raise _fault(number, line, cause)
    return [hunk for hunk in hunks if hunk.lines]


def _joined(first: FilePatch, second: FilePatch) -> FilePatch:
    if (first.action, second.action) == ("Delete", "Add"):  # how models rewrite a file
        return second
    if first.action == second.action == "Update" and not first.destination:
        second.hunks[:0] = first.hunks
        return second
    raise ToolError(f"Nothing was changed: the patch names {first.name} twice. Give each file one section.")


def _fault(number: int, line: str, cause: str) -> ToolError:
    return ToolError(f"Nothing was changed: line {number} of the patch, {line[:80]!r}, {cause}.")
