"""Bringing a git repository, a folder or an archive into a staging folder, without running anything in it.

Everything here blocks, and raises `ConfigError`.
"""

import contextlib
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import anyio

from acp_server.base.environment import VariableFilter, command_environment
from acp_server.base.processes import Finished, run_bounded
from acp_server.base.values import value_type
from acp_server.config.env_files import user_variables
from acp_server.config.files import ConfigError
from acp_server.features.extensions.archives import is_archive, unpack
from acp_server.features.extensions.git_network import git_environment
from sandbox.programs import find_program

MAX_BYTES = 1_000_000_000
MAX_FILES = 100_000
GIT_SECONDS = 600
_LOOK_SECONDS = 1  # between measurements of a download
_GIT_URL = re.compile(r"(?:https?|ssh|git|file)://\S+|\w[\w.-]*@\w[\w.-]*:\S+", re.IGNORECASE)
_SIGN_IN = re.compile(r"(?<=://)[^/\s]+@")
_REF = re.compile(r"\w[\w./@+-]*")
#: Set inside git's hooks, where they would turn our commands on the user's own repository.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")


@value_type
class Staged:
    path: Path  # the files, without `.git`; the caller may move it away
    repository: Path | None = None  # its `.git` folder, set aside, if they came from git


def is_git_url(source: str) -> bool:
    return bool(_GIT_URL.fullmatch(source))


def shown(text: str) -> str:
    """The text, less any name, password or token in a URL."""
    return _SIGN_IN.sub("", text)


@contextlib.contextmanager
def staged(
    source: str, beside: Path, *, ref: str | None = None, progress: Callable[[str], None] = lambda step: None
) -> Iterator[Staged]:
    """The staging folder is a hidden one in `beside`, so that a rename can install it. It is removed afterwards."""
    if ref and not is_git_url(source):
        raise ConfigError(f"{shown(source)} is not a git URL, so it has no branch, tag or commit {ref!r}.")
    try:
        beside.mkdir(parents=True, exist_ok=True)
        staging = tempfile.TemporaryDirectory(prefix=".staging-", dir=beside, ignore_cleanup_errors=True)
    except OSError as error:
        raise ConfigError(f"{beside}: {error.strerror}.") from error
    with staging as folder:
        target = Path(folder, "files")
        progress(f"{'Fetching' if is_git_url(source) else 'Copying'} {shown(source)}")
        try:
            if is_git_url(source):
                _fetch(source, ref or "HEAD", target)
            else:
                _copy(Path(os.path.expanduser(source)), target)
            _check_size(target, source)
            check_links(target)
        except OSError as error:
            raise ConfigError(f"{shown(source)} could not be copied: {error}.") from error
        yield Staged(target, target.with_name("git") if is_git_url(source) else None)


def put_in_place(folder: Path, destination: Path) -> None:
    """Move a staged folder to its place, replacing what is there. If that fails, the old one is put back."""
    try:
        with tempfile.TemporaryDirectory(prefix=".staging-", dir=destination.parent) as aside:
            old = Path(aside, "old")
            if os.path.lexists(destination):
                destination.rename(old)
            try:
                folder.rename(destination)
            except BaseException:
                if os.path.lexists(old):
                    old.rename(destination)
                raise
    except OSError as error:
        raise ConfigError(f"{destination} could not be written: {error.strerror}.") from error


def check_links(folder: Path) -> None:
    """A link that leaves the folder could hand any of the user's files to the model."""
    inside = os.path.realpath(folder)
    for path in filter(Path.is_symlink, _entries(folder)):
        steps = os.path.normpath(path.parent.relative_to(folder) / os.readlink(path))
        leaves = os.path.isabs(steps) or steps.split(os.sep)[0] == os.pardir
        if leaves or not Path(os.path.realpath(path)).is_relative_to(inside):
            raise ConfigError(
                f"{path.relative_to(folder)} is a link to {os.readlink(path)}, outside the folder being installed. "
                "Replace it with a copy, or use `link` instead of `install`."
            )


def _fetch(url: str, ref: str, target: Path) -> None:
    if not _REF.fullmatch(ref):
        raise ConfigError(f"{ref!r} is not the name of a branch, tag or commit.")
    target.mkdir()
    _git(url, target, "init", "--quiet", "--template=")
    _git(url, target, "fetch", "--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules", "--", url, ref)
    # A small download can unpack to any size.
    sizes = [line.split()[3] for line in _git(url, target, "ls-tree", "-r", "-l", "FETCH_HEAD").split("\n") if line]
    _refuse_if_large(url, len(sizes), sum(int(size) for size in sizes if size.isdigit()))
    _git(url, target, "checkout", "--quiet", "--detach", "FETCH_HEAD")
    _git(url, target, "remote", "add", "origin", "--", url)
    (target / ".git").rename(target.with_name("git"))


def _git(url: str, folder: Path, *words: str) -> str:
    env = command_environment({**user_variables(), **os.environ}, VariableFilter())
    env = {name: value for name, value in env.items() if name not in _REPOSITORY_VARIABLES}
    env |= {"GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file", "GIT_ASKPASS": "", "GIT_LFS_SKIP_SMUDGE": "1"}
    argv = ["git", f"--git-dir={folder.absolute() / '.git'}", "--work-tree=.", "-c", f"core.hooksPath={os.devnull}"]
    argv += ["-c", "core.fsmonitor=false", "-c", "maintenance.auto=false", *words]
    if not find_program("git", env):
        raise ConfigError("git is not installed. Install it, or give a folder instead of a URL.")
    network = git_environment(url, env) if words[0] in ("fetch", "ls-remote") else contextlib.nullcontext(env)
    with network as env:
        done = anyio.run(_run_watched, argv, env, folder, url)
    if done.code:
        said = " ".join(done.stderr[:2000].decode(errors="replace").split())
        raise ConfigError(shown(f"{url} could not be fetched. git said: {said}"))
    return done.stdout.decode(errors="replace")


async def _run_watched(argv: list[str], env: dict[str, str], folder: Path, url: str) -> Finished:
    """Stops git once the folder is too large. It has no terminal, so ssh cannot stop to ask."""

    async def watch_size() -> None:
        while True:
            await anyio.sleep(_LOOK_SECONDS)
            _check_size(folder, url)

    try:
        with anyio.fail_after(GIT_SECONDS):
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(watch_size)
                done = await run_bounded(argv, b"", folder, env, MAX_BYTES)
                tasks.cancel_scope.cancel()
    except TimeoutError:
        raise ConfigError(f"{shown(url)} took more than {GIT_SECONDS} s to fetch.") from None
    except ExceptionGroup as group:
        raise ConfigError(str(group.exceptions[0]) or f"{shown(url)} made git print too much.") from None
    return done


def _copy(source: Path, target: Path) -> None:
    if source.is_dir():
        if target.resolve().is_relative_to(source.resolve()):
            raise ConfigError(f"{source} holds the folder that it would be installed in. Name a folder inside it.")
        _check_size(source, str(source), skip=".git")
        shutil.copytree(source, target, symlinks=True, ignore=_not_copied)
    elif is_archive(source):
        unpack(source, target, partial(_refuse_if_large, str(source)))
    else:
        raise ConfigError(f"{shown(str(source))} is not a folder, an archive or a git URL (https://, ssh://, git@).")


def _not_copied(folder: str, names: list[str]) -> list[str]:
    kept = (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)
    return [name for name in names if name == ".git" or stat.S_IFMT(Path(folder, name).lstat().st_mode) not in kept]


def _check_size(folder: Path, source: str, skip: str = "") -> None:
    size = 0
    for count, path in enumerate(_entries(folder, skip), 1):
        with contextlib.suppress(FileNotFoundError):  # git renames as it goes
            size += path.lstat().st_size
        _refuse_if_large(source, count, size)


def _refuse_if_large(source: str, files: int, size: int) -> None:
    if files > MAX_FILES or size > MAX_BYTES:
        raise ConfigError(f"{shown(source)} is over the limit of {MAX_FILES:,} files or {MAX_BYTES // 10**6:,} MB.")


def _entries(folder: Path, skip: str = "") -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != skip]
        yield from (Path(parent, name) for name in (*folders, *files))
