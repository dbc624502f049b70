"""What may never be published. A change is judged by what git finds in the index, not by what its patch claims."""

import re
import unicodedata
from collections.abc import Collection, Iterable

from acp_server.base.environment import TOKEN_SHAPES
from acp_server.bot import FOLDER
from acp_server.bot.publish.git import Git
from acp_server.bot.publish.parcel import RefusedError

MAX_FILES = 50
MAX_PATCH_BYTES = 200_000
_SHORTEST_SECRET = 8
_PLAIN_MODES = {"000000", "100644", "100755"}  # absent, a file, an executable
_SECRET = re.compile(rf"-----BEGIN [A-Z ]*PRIVATE KEY|{TOKEN_SHAPES}")
_CLOSED_PATHS = {
    r"(\.github|github~\d)(/(workfl[^/]*|actions)(/.*)?)?": "it belongs to the workflows",
    r"(.*/)?(\.(git|gitmodules|gemini|agents|claude|mcp\.json)|codeowners)(/.*)?": (
        "it grants permissions or runs commands"
    ),
    rf"{re.escape(FOLDER)}/(history(/.*)?|lessons-learned\.md)": "it is the bot's memory, which stays out of git",
}


def checked_patch(git: Git, base: str, secrets: Collection[str]) -> bytes:
    """The difference between `base` and the index. Raises `RefusedError`."""
    # With no detection of renames, a file that moves is listed under both its names.
    compare = ("diff-index", "--cached", "--no-renames", "--ignore-submodules=none")
    fields = git.run(*compare, "--raw", "-z", base).decode(errors="replace").split("\0")[:-1]
    if not fields:
        raise RefusedError("The change is empty.")
    if len(fields) > 2 * MAX_FILES:
        raise RefusedError(f"The change touches more than the limit of {MAX_FILES} files. Make it smaller.")
    refuse_secrets(fields[1::2], secrets, "A file's name")
    for status, path in zip(fields[::2], fields[1::2], strict=True):
        if reason := why_closed(path):
            raise RefusedError(f"The bot may not change {path!r}: {reason}.")
        if not _PLAIN_MODES.issuperset(status.removeprefix(":").split()[:2]):
            raise RefusedError(f"The bot may not change {path!r}: it is a symbolic link or a submodule.")
    patch = git.run(*compare, "--patch", "--text", "--full-index", base)  # --text: no attribute can hide a line
    if len(patch) > MAX_PATCH_BYTES:
        raise RefusedError(f"The patch is over the limit of {MAX_PATCH_BYTES // 1000} kB. Make it smaller.")
    if b"\0" in patch:
        raise RefusedError("The change touches a binary or UTF-16 file, which cannot be reviewed. Leave it out.")
    added = (line[1:] for line in patch.decode(errors="replace").split("\n") if line.startswith("+"))
    refuse_secrets(added, secrets, "The patch")
    return patch


def why_closed(path: str) -> str:
    """Empty if the bot may change it. A name is taken as the most forgiving file system would take it."""
    visible = "".join(c for c in unicodedata.normalize("NFKC", path) if unicodedata.category(c) != "Cf")
    name = "/".join(part.partition(":")[0].rstrip(". ") for part in re.split(r"[/\\]", visible.casefold()))
    return next((why for pattern, why in _CLOSED_PATHS.items() if re.fullmatch(pattern, name, re.DOTALL)), "")


def refuse_secrets(texts: Iterable[str], secrets: Collection[str], what: str) -> None:
    text = "\n".join(texts)
    if _SECRET.search(text) or any(secret in text for secret in secrets if len(secret) >= _SHORTEST_SECRET):
        raise RefusedError(f"{what} holds a secret, or something shaped like one. Leave it out.")
