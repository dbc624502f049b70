"""Installing the extension in VS Code or a fork, from the package that came with this copy or else from its source."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

import ide_companion
from acp_server import NAME
from acp_server.base.errors import ExplainedError
from acp_server.cli.editor_entries import launch_command
from acp_server.cli.findings import Finding, Status
from sandbox.programs import find_program

SOURCE = Path(ide_companion.__file__).with_name("vscode")
PACKAGE = f"{NAME}.vsix"
#: Each editor's command, in order of preference, with its application on macOS and its folder on Windows.
PROGRAMS = {
    "code": ("Visual Studio Code", "Microsoft VS Code"),
    "code-insiders": ("Visual Studio Code - Insiders", "Microsoft VS Code Insiders"),
    "codium": ("VSCodium", "VSCodium"),
    "cursor": ("Cursor", "cursor/resources/app"),
    "code-server": None,
}
_EXTENSION_FOLDERS = {
    "code": ".vscode",
    "code-insiders": ".vscode-insiders",
    "codium": ".vscode-oss",
    "cursor": ".cursor",
    "code-server": ".local/share/code-server",
}
_BUILD = (["ci", "--ignore-scripts", "--no-audit", "--no-fund"], ["run", "package"])
_LAST_WORDS = 1500


def set_up_vscode(program: str | None) -> None:
    """`program` is an editor's command or its path. Without one, the first editor that is found is taken."""
    found = {name: path for name in ([program] if program else PROGRAMS) if (path := find_editor(name))}
    if not found:
        raise ExplainedError(
            f"There is no program {program or ', '.join(PROGRAMS)}. In VS Code, open a terminal and run this there, "
            f"or name the editor's command: `{NAME} setup vscode --program PATH`."
        )
    (_, editor), *others = found.items()
    with tempfile.TemporaryDirectory(prefix=f"{NAME}-") as folder:
        package = Path(shutil.copyfile(SOURCE / PACKAGE, Path(folder, PACKAGE))) if is_built(SOURCE) else _build(folder)
        if len(command := launch_command()) == 1:
            # In the package and not in the settings, which each fork, profile and remote window keeps elsewhere.
            with zipfile.ZipFile(package, "a") as archive:
                archive.writestr("extension/dist/command.txt", command[0])
        _run([editor, "--install-extension", str(package), "--force"], folder)
    print(f"Installed the extension with {editor}. Reload any open window, open a folder, and press Ctrl+Alt+A.")
    for name, _ in others:
        print(f"To install it in {name} too, run `{NAME} setup vscode --program {name}`.")


def check_vscode() -> Iterator[Finding]:
    """For `doctor`. It looks in each editor's usual folder, since asking an editor takes seconds."""
    for name, folder in _EXTENSION_FOLDERS.items():
        if copies := sorted(Path.home().glob(f"{folder}/extensions/{NAME}.{NAME}-*")):
            yield Finding(Status.OK, "VS Code", f"The extension is in {copies[-1]}.")
        elif find_editor(name):
            setup = f"`{NAME} setup vscode{'' if name == 'code' else f' --program {name}'}`"
            yield Finding(Status.NOTE, "VS Code", f"No extension in {Path.home() / folder}. To add it, run {setup}.")


def find_editor(name: str) -> str | None:
    given = os.path.abspath(os.path.expanduser(name)) if os.path.dirname(name) else name
    return next(filter(None, map(find_program, [given, *usual_places(name, sys.platform)])), None)


def usual_places(name: str, platform: str) -> list[str]:
    """Where an editor's command is when it has not been put on PATH."""
    if not (names := PROGRAMS.get(name)):
        return []
    application, folder = names
    if platform == "darwin":
        roots = (Path("/Applications"), Path.home() / "Applications")
        folders = [root / f"{application}.app/Contents/Resources/app/bin" for root in roots]
        return [str(each / command) for each in folders for command in dict.fromkeys([name, "code"])]
    if platform == "win32":
        homes = {"LOCALAPPDATA": "Programs", "PROGRAMFILES": ""}
        places = (Path(os.environ[variable], below) for variable, below in homes.items() if variable in os.environ)
        return [str(place / folder / "bin" / f"{name}.cmd") for place in places]
    return []


def is_built(source: Path) -> bool:
    """Whether the package is there, and was built from these sources. `build.mjs` makes the same digest."""
    code = (path for path in source.glob("src/**/*") if path.suffix in (".ts", ".tsx", ".css"))
    digest = hashlib.sha256()
    for path in [source / "package-lock.json", source / "package.json", *sorted(code, key=Path.as_posix)]:
        digest.update(path.read_bytes())
    try:
        with zipfile.ZipFile(source / PACKAGE) as archive:
            return archive.read("extension/dist/sources.txt").decode() == digest.hexdigest()
    except (OSError, KeyError, zipfile.BadZipFile):
        return False


def _build(folder: str) -> Path:
    if not (npm := find_program("npm")):
        raise ExplainedError(
            "This copy came with the extension's source but no up-to-date build of it, and there is no npm to make "
            "one. Install Node 20 or later (https://nodejs.org) and run this again, or install a released wheel."
        )
    print("Building the extension with npm, which downloads its libraries. This takes about a minute.", flush=True)
    copy = shutil.copytree(
        SOURCE, Path(folder, "source"), ignore=shutil.ignore_patterns("node_modules", "dist", "*.vsix")
    )
    for words in _BUILD:
        _run([npm, *words], copy, "It needs Node 20 or later, and a way to npm's registry.")
    return Path(copy, PACKAGE)


def _run(command: list[str], folder: str | Path, advice: str = "") -> None:
    try:
        ran = subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
    except OSError as error:
        raise ExplainedError(f"{command[0]} could not be run: {error.strerror}.") from error
    if ran.returncode:
        said = (ran.stdout + ran.stderr).strip()[-_LAST_WORDS:]
        raise ExplainedError(f"`{Path(command[0]).name} {command[1]}` failed:\n{said}\n{advice}".strip())
