"""`bot init`: the files that a repository needs. One that is already there is the user's, and is kept."""

import enum
from collections.abc import Iterator
from pathlib import Path

from acp_server.base.private_files import write_atomically
from acp_server.bot import FOLDER

_PACKAGE = Path(__file__).parent
_TEMPLATES = _PACKAGE / "templates"
_REFLEXES = f"{FOLDER}/reflexes"
_FOLDERS = {
    _TEMPLATES / "workflows": ".github/workflows",
    _TEMPLATES / "reflexes": _REFLEXES,
    _PACKAGE / "brain" / "scaffold": FOLDER,
}
_FOR_GIT = {
    ".gitignore": b"# Carried from run to run in the brain-data artifact.\n/history/\n/lessons-learned.md\n",
    ".gitattributes": b"# A script with CRLF line ends does not start.\n* text=auto eol=lf\n",
}


class Outcome(enum.StrEnum):
    WRITTEN = "written"
    UNCHANGED = "unchanged"
    KEPT = "kept"


def install(root: Path, *, force: bool = False, dry_run: bool = False) -> dict[str, Outcome]:
    outcomes = {}
    for name, content in sorted(_files()):
        path = root / name
        if path.exists() and path.read_bytes().replace(b"\r\n", b"\n") == content:
            outcomes[name] = Outcome.UNCHANGED
        elif path.exists() and (not force or name == f"{FOLDER}/lessons-learned.md"):
            outcomes[name] = Outcome.KEPT
        else:
            outcomes[name] = Outcome.WRITTEN
            if not dry_run:
                write_atomically(path, content)
                if name.startswith(f"{_REFLEXES}/"):
                    path.chmod(path.stat().st_mode | 0o111)
    return outcomes


def next_steps(repository: str) -> str:
    return (_TEMPLATES / "next-steps.txt").read_text("utf-8").format(repository=repository)


def _files() -> Iterator[tuple[str, bytes]]:
    yield from ((f"{FOLDER}/{name}", content) for name, content in _FOR_GIT.items())
    yield f"{FOLDER}/pulse.toml", (_TEMPLATES / "pulse.toml").read_bytes()
    for source, target in _FOLDERS.items():
        for path in source.rglob("*"):
            if path.is_file() and "__pycache__" not in path.parts:
                yield f"{target}/{path.relative_to(source).as_posix()}", path.read_bytes()
