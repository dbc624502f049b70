"""All that differs from a git commit, as the user or the draft has it. None of the repository's programs runs."""

import contextlib
import os
from pathlib import Path

import anyio

from acp_server.agent.plugin import CommandError
from acp_server.base.markdown import code
from acp_server.base.threads import in_thread
from acp_server.config.files import ConfigError
from acp_server.features.review.changed_files import ChangedFile, compared
from acp_server.features.rewind.repository import ask_git, git_output
from acp_server.workspace import disk
from acp_server.workspace.errors import BinaryFileError, FileError
from acp_server.workspace.many_files import read_each
from acp_server.workspace.search.scope import ignores_for
from acp_server.workspace.unsaved import MAX_SUSPECTS
from acp_server.workspace.versions import Saved, Version, same
from acp_server.workspace.workspace import Workspace

MAX_FILES = 1_000
_GITS_AT_ONCE = 4


async def files_since(workspace: Workspace, ref: str) -> list[ChangedFile]:
    """Since the commit at which `ref` and `HEAD` part. Raises `CommandError`, `ConfigError` and `FileError`."""
    root = workspace.root
    commit = await in_thread(_commit, root, ref)
    changed, untracked, tracked = await in_thread(_names, root, commit)
    # Without a companion, an editor can only be asked file by file.
    recent = await in_thread(lambda: sorted(tracked, key=lambda path: disk.changed_ns(path) or 0)[-MAX_SUSPECTS:])
    unsaved = await workspace.unsaved.find(also=recent)
    ignores = ignores_for(workspace, root, git_ignore=True)
    paths = changed | {
        path
        for path in (*untracked, *unsaved.files, *(workspace.draft.paths if workspace.draft else ()))
        if root in path.parents and (path in tracked or not ignores.hides(path.relative_to(root).as_posix()))
    }
    if len(paths) > MAX_FILES:
        raise CommandError(
            f"{len(paths):,} files differ from {code(ref)}, and a review takes {MAX_FILES:,}. Name a later commit."
        )
    files = [path for path in sorted(paths) if not (os.path.islink(path) or os.path.isdir(path))]  # nor a submodule
    gits = anyio.Semaphore(_GITS_AT_ONCE)

    async def compare(path: Path) -> ChangedFile | None:
        async with gits:
            old = await in_thread(_committed, root, commit, path)
        try:
            text = (await workspace.reader.snapshot(path)).text
        except BinaryFileError:
            return compared(path, old, Version(None))
        except FileError as error:
            return ChangedFile(path, "modified", note=str(error))
        new = None if text is None else Version(text)
        return None if same(old, new) else await in_thread(compared, path, old, new)

    return list(filter(None, await read_each(compare, files)))


def _commit(root: Path, ref: str) -> str:
    if not ask_git(root, "rev-parse", "--show-toplevel"):
        raise CommandError("This folder is in no git repository. `/review` alone reviews the agent's changes.")
    commit = (
        "" if ref.startswith("-") else ask_git(root, "rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}").strip()
    )
    if not commit.isalnum():
        raise CommandError(f"{code(ref[:100])} is no commit, branch or tag here. Try `/review HEAD` or `/review main`.")
    return ask_git(root, "merge-base", commit, "HEAD").strip() or commit


def _names(root: Path, commit: str) -> list[set[Path]]:
    """The files that differ on disk, those that are untracked, and those that are tracked."""

    def listed(*arguments: str) -> list[str]:
        return os.fsdecode(git_output(root, *arguments)).split("\0")[:-1]

    keys = ask_git(root, "config", "-z", "--name-only", "--get-regexp", r"^filter\.").split("\0")[:-1]
    if any("=" in key for key in keys):
        raise CommandError("The repository has a filter with `=` in its name, which git cannot be told not to run.")
    no_filters = [word for key in keys for word in ("-c", f"{key}=")]
    options = ("--numstat", "-z", "--relative", "--no-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules")
    changed = [row.split("\t", 2)[2] for row in listed(*no_filters, "diff-index", *options, commit, "--")]
    untracked = listed("ls-files", "-z", "--others", "--exclude-standard")
    return [{root / name for name in names} for names in (changed, untracked, listed("ls-files", "-z"))]


def _committed(root: Path, commit: str, path: Path) -> Version | None:
    with contextlib.suppress(ConfigError):  # it has no such file
        data = git_output(root, "cat-file", "blob", f"{commit}:./{path.relative_to(root).as_posix()}")
        return Version.of(Saved(data, 0o644))
    return None
