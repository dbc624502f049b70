"""The files that ssh's configuration includes. Looks at the disk."""

import glob
import os
import re
import shlex
from contextlib import suppress
from pathlib import Path

MAX_INCLUDED_FILES = 200
SYSTEM_CONFIG = Path("/etc/ssh/ssh_config")


def included_by(config: Path, home: Path) -> list[Path]:
    """The files that it includes, at any depth, less private keys. Relative names start at its folder."""
    found = [config]
    for file in found:  # which grows
        for pattern in _patterns(_text(file)):
            name = re.sub(r"^(~|%d|\$\{HOME\})(?=/)", lambda _: glob.escape(str(home)), pattern)
            matches = (config.parent / match for match in sorted(glob.glob(name, root_dir=config.parent)))
            new = [path for path in matches if path not in found and "PRIVATE KEY" not in _text(path)]
            found += filter(os.path.isfile, new[: max(0, MAX_INCLUDED_FILES + 1 - len(found))])
    return found[1:]


def _text(file: Path) -> str:
    with suppress(OSError):
        if file.is_file():
            return file.read_text("utf-8-sig", "replace")
    return ""


def _patterns(text: str) -> list[str]:
    patterns = []
    for rest in re.findall(r"(?im)^[ \t]*include[ \t=]+(.*)$", text):
        with suppress(ValueError):  # an open quote, which ssh refuses too
            patterns += shlex.split(rest, comments=True)
    return patterns
