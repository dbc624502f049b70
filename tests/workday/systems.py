"""What differs between Linux, macOS and Windows: the sandboxes, the shell, and where tools keep things."""

import re
import shutil
import sys
from pathlib import Path

#: Each line runs under each of these. The first is the system's default, and Windows has none.
BACKENDS = {"darwin": ("seatbelt",), "win32": ("off",)}.get(sys.platform, ("bwrap", "landlock"))
#: Where tools keep what on Linux is in the folders that a line's `varies` names.
VARYING = {
    "darwin": ("~/Library/Caches", "~/Library/pnpm", "~/Library/Application Support/go/telemetry"),
    "win32": ("~/AppData", "~/.config/uv/tools"),
}.get(sys.platform, ())
#: What the system makes in a new user's home folder.
HOME_FOLDERS = {"darwin": ("Library/Caches", "Library/Application Support", "Library/Preferences")}.get(
    sys.platform, ()
)

_PLAIN_COMMAND = r"(git|cd|uvx?|np[mx]|pnpm|cargo|go|ruff|mvn)( [\w./=:~-]+)*"


def variables(home):
    """These have each system's tools read the files that `Index.settings_for` writes."""
    shared = {"GOENV": home / ".config/go/env", "PIP_CONFIG_FILE": home / ".config/pip/pip.conf"}
    own = {"darwin": {"PYTHONUSERBASE": home / ".local"}, "win32": {"APPDATA": home / ".config"}}
    return {name: str(path) for name, path in (shared | own.get(sys.platform, {})).items()}


def bash():
    """On Windows it is Git's. The one on PATH may start WSL."""
    if sys.platform != "win32":
        return shutil.which("bash")
    beside_git = (folder / "bin/bash.exe" for folder in Path(shutil.which("git")).parents)
    return next((str(path) for path in beside_git if path.exists()), None)


def why_skipped(case, backend):
    """Empty if the line can run there."""
    if backend != "off":
        return ""
    if case.blocked or case.dialog:
        return "it tests the sandbox, and Windows has none"
    if not all(re.fullmatch(_PLAIN_COMMAND, command) for line in case.run for command in line.split(" && ")):
        return "it is written for bash, and the agent's shell on Windows is PowerShell"
    return ""
