"""Windows has many spellings for one file, and names that are no file at all."""

import ntpath
import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePath

_DEVICE = re.compile(r"(?i)(?:CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(?:COM|LPT)[1-9¹²³]) *")


def plain(name: str) -> str:
    r"""Without what Windows itself drops: `\\?\`, the main stream's name, and the dots and spaces that end a name."""
    name = re.sub(r"(?i)^\\\\[?.]\\(?:(?=[a-z]:)|UNC(\\))", r"\1\1", name.replace("/", "\\"))
    drive, rest = ntpath.splitdrive(re.sub(r"(?i)::\$DATA$", "", name))
    return drive + "\\".join(part.rstrip(". ") or part for part in rest.split("\\"))


def as_on_disk(path: Path, root: Path) -> Path:
    """A path within the root, in the letter case of the root and then of the disk. Buffers and rules go by that."""
    spelt = str(root)
    for name in path.parts[len(root.parts) :]:
        spelt = os.path.join(spelt, _name_on_disk(spelt, name))
    return Path(spelt)


def _name_on_disk(folder: str, name: str) -> str:
    try:
        names = os.listdir(folder)
    except (OSError, ValueError):
        return name
    wanted = name.lower()
    return name if name in names else next((each for each in names if each.lower() == wanted), name)


def objection(path: PurePath, roots: Iterable[PurePath]) -> str:
    """Why no tool may so much as look at the path, or nothing. Pure."""
    if path.drive.startswith("\\\\") and not any(root.drive.lower() == path.drive.lower() for root in roots):
        # Merely looking would sign the user in to that host.
        return f"{path} is a device, or a network share outside the workspace. /directory add FOLDER brings a share in."
    for name in path.parts[1:]:
        if ":" in name:
            return f"{path} is not a file: on Windows, a colon in a name opens a hidden stream of another file."
        # Windows 11 lets `aux.c` be a file, but git for Windows does not.
        if _DEVICE.fullmatch(name.partition(".")[0]):
            return f"{path} is not a file: on Windows, {name} is the name of a device. Choose another name."
    return ""
