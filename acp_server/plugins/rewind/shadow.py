"""A git repository of our own that holds the project as it was before and after each command.

Only plumbing runs, with none of the user's configuration, hooks, filters or environment. Failures raise `FileError`.
"""

import os
import re
import shutil
import stat
import subprocess
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

import anyio

from acp_server.config.files import write_atomically
from acp_server.conversations.checkpoints import ShadowChange, ShadowFile
from acp_server.plugins.rewind.keep import KeptBlobs, WorkingFolder
from acp_server.values import value_type
from acp_server.workspace.disk import MAX_TEXT_BYTES
from acp_server.workspace.errors import FileError
from acp_server.workspace.ignoring import DEPENDENCIES, VERSION_CONTROL
from acp_server.workspace.versions import Version

MAX_NEW_FILES = 100_000  # in one snapshot
MAX_NEW_BYTES = 2 * 2**30
MAX_CHANGED_FILES = 5_000  # by one command
MAX_GIT_SECONDS = 120

# This file outranks the project's .gitattributes, so that a blob is the file's exact bytes.
_ATTRIBUTES = "* -text -eol -filter -ident -working-tree-encoding\n"
_SETTINGS = ("core.bare=false", "core.fsmonitor=false", f"core.hooksPath={os.devnull}", "core.looseCompression=1")
_DIFFERENCE = re.compile(rb":(\d+) (\d+) (\w+) (\w+) \w\0([^\0]+)\0")
_REMOVAL_SECONDS = 0.3  # at a close; what is left then goes in the background, or with a later session


@value_type
class Survey:
    tree: str
    left_out: frozenset[PurePosixPath]  # files and folders that exist, but that the tree says nothing true of

    def covers(self, name: PurePosixPath) -> bool:
        return self.left_out.isdisjoint((name, *name.parents))


class Shadow:
    def __init__(self, shadows: Path, root: Path, conversation_id: str) -> None:
        self._root = root
        self._working, self._kept = WorkingFolder(shadows / ".working"), KeptBlobs(shadows / conversation_id)
        self._folder = self._working.path
        self._index = self._folder / "index"
        self._lock = anyio.Lock()
        self._private: set[str] = set()  # git keeps only whether a file is executable
        self._excluded = [f"--exclude={name}/" for name in VERSION_CONTROL + DEPENDENCIES]
        state, real_root = Path(os.path.realpath(shadows.parent)), Path(os.path.realpath(root))
        if state.is_relative_to(real_root):
            name = re.sub(r"[\\*?\[]", r"\\\g<0>", state.relative_to(real_root).as_posix())
            self._excluded.append(f"--exclude=/{name}/")

    async def survey(self) -> Survey:
        async with self._lock:
            await self._create()
            self._index.with_suffix(".lock").unlink(missing_ok=True)  # left by a git that was cancelled
            listing = ("ls-files", "-z", "--exclude-standard", *self._excluded, "--others")
            changed = _names(await self._git(*listing, "--modified"))
            ignored = _names(await self._git(*listing, "--ignored", "--directory"))
            gone, present, unfit = await anyio.to_thread.run_sync(self._sort, changed)
            if gone:
                await self._git("update-index", "--force-remove", "-z", "--stdin", given=_joined(gone))
            if present:
                flags = ("--add", "--remove", "--replace", "-z", "--stdin")
                await self._git("update-index", *flags, given=_joined(present))
            tree = (await self._git("write-tree")).decode().strip()
        return Survey(tree, frozenset(map(PurePosixPath, _innermost(ignored) + unfit)))

    async def changes_since(self, before: Survey) -> list[ShadowChange]:
        """A file that merely came into view, as when a command edits .gitignore, was not created."""
        after = await self.survey()
        if after.tree == before.tree:
            return []
        found = _DIFFERENCE.findall(await self._git("diff-tree", "-r", "-z", "--no-renames", before.tree, after.tree))
        if len(found) > MAX_CHANGED_FILES:
            raise FileError(f"It changed more than {MAX_CHANGED_FILES:,} files. Put build output in .gitignore.")
        changes = []
        for old_mode, new_mode, old_blob, new_blob, raw_name in found:
            name = PurePosixPath(os.fsdecode(raw_name))
            if old_blob != new_blob and before.covers(name) and after.covers(name):
                mask = stat.S_IRWXU if str(name) in self._private else 0o777
                old, new = _file(old_blob, old_mode, mask), _file(new_blob, new_mode, mask)
                changes.append(ShadowChange(self._root / name, old, new))
        files = [file for change in changes for file in (change.before, change.after) if file]
        try:
            async with self._lock:
                await anyio.to_thread.run_sync(self._kept.add, files, self._folder)
        except OSError as error:
            raise FileError(f"{error.filename or self._folder}: {error.strerror}.") from error
        return changes

    async def versions(self, files: Iterable[ShadowFile]) -> dict[ShadowFile, Version]:
        """Those that are still kept."""
        return await anyio.to_thread.run_sync(self._kept.versions, files)

    async def close(self) -> None:
        with anyio.move_on_after(_REMOVAL_SECONDS):
            await anyio.to_thread.run_sync(self._working.remove, abandon_on_cancel=True)

    def _sort(self, names: list[str]) -> tuple[list[str], list[str], list[str]]:
        """Into those that are gone, those to store, and links, nested repositories and huge or closed files."""
        if len(names) > MAX_NEW_FILES:
            raise FileError(f"The project has over {MAX_NEW_FILES:,} files to store. Put some in .gitignore.")
        gone, present, unfit = list[str](), list[str](), list[str]()
        size = 0
        real_root = os.path.realpath(self._root)
        for name in names:
            path = os.path.normpath(os.path.join(real_root, name))
            try:
                status = os.lstat(path)
            except OSError as error:
                (gone if isinstance(error, FileNotFoundError | NotADirectoryError) else unfit).append(name)
                continue
            fits = stat.S_ISREG(status.st_mode) and status.st_size <= MAX_TEXT_BYTES and os.access(path, os.R_OK)
            if fits and os.path.realpath(path) == path and name.isprintable():
                present.append(name)
                size += status.st_size
                if not status.st_mode & stat.S_IROTH:
                    self._private.add(name)
            else:
                unfit.append(name)
        if size > MAX_NEW_BYTES:
            raise FileError(f"The project has over {MAX_NEW_BYTES // 2**30} GB to store. Put some in .gitignore.")
        return gone, present, unfit

    async def _create(self) -> None:
        attributes = self._folder / "info" / "attributes"
        if attributes.exists():
            return
        try:
            await anyio.to_thread.run_sync(self._working.make)
            await _run(["init", "--quiet", "--bare", "--template="], self._folder, {"GIT_DIR": str(self._folder)})
            write_atomically(attributes, _ATTRIBUTES.encode())
        except OSError as error:
            raise FileError(f"{self._folder} cannot be made: {error.strerror}.") from error

    async def _git(self, *arguments: str, given: bytes = b"") -> bytes:
        places = {"GIT_DIR": str(self._folder), "GIT_WORK_TREE": str(self._root), "GIT_INDEX_FILE": str(self._index)}
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        return await _run([*settings, *arguments], self._root, places, given)


async def _run(arguments: list[str], cwd: Path, places: dict[str, str], given: bytes = b"") -> bytes:
    program = shutil.which("git")
    if not (program and os.path.isabs(program)):  # a relative entry in PATH would run one that came with the project
        raise FileError("git is not installed. Install it, or turn off `general.checkpointing.enabled`.")
    env = {name: os.environ[name] for name in ("SYSTEMROOT",) if name in os.environ}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1", **places}
    try:
        with anyio.fail_after(MAX_GIT_SECONDS):
            done = await anyio.run_process(
                [program, *arguments],
                input=given or None,
                stdin=None if given else subprocess.DEVNULL,
                cwd=cwd,
                env=env,
                check=False,
            )
    except TimeoutError:
        raise FileError(f"git took over {MAX_GIT_SECONDS} seconds. Put large folders in .gitignore.") from None
    except (OSError, ExceptionGroup) as error:
        raise FileError(f"git could not be run: {error}.") from error
    if done.returncode:
        raise FileError(f"git failed: {done.stderr.decode(errors='replace').strip()[:500]}")
    return done.stdout


def _names(output: bytes) -> list[str]:
    return list(dict.fromkeys(os.fsdecode(output).split("\0")[:-1]))


def _innermost(names: list[str]) -> list[str]:
    """Git also lists a folder that no rule names if all that it holds is ignored. A new file there is covered."""
    parents = {parent for name in names for parent in PurePosixPath(name).parents}
    return [name for name in names if PurePosixPath(name) not in parents]


def _joined(names: list[str]) -> bytes:
    return os.fsencode("".join(f"{name}\0" for name in names))


def _file(blob: bytes, mode: bytes, mask: int) -> ShadowFile | None:
    return ShadowFile(blob.decode(), int(mode, 8) & mask) if int(mode, 8) else None
