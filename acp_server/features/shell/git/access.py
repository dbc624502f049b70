"""What a command must be able to write so that git either does all of its work or none. Looks at the disk.

Git passes over a file that it cannot write, moves HEAD and exits with 0. So a command that may change a repository's
files gets its whole work tree, or else finds the repository itself read-only, and fails before it has done anything.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from acp_server.base.values import value_type
from acp_server.config.files import ConfigError
from acp_server.config.git_config import entries, plain_git
from acp_server.config.paths import is_within_any, real_path
from acp_server.features.shell.git.lines import Effect, GitLine, GitUse, place
from acp_server.features.shell.git.repositories import Repository, linked_trees, repository_at, repository_of
from acp_server.features.shell.sandboxing.defaults import real_paths
from sandbox import Confinement
from sandbox.mounts import Access, access_to, rules


@value_type
class GitAccess:
    free: Sequence[Path] = ()  # writable without a question
    asked: Sequence[Path] = ()
    remotes: Sequence[Path] = ()  # the local repositories that it pushes to
    own: Sequence[Repository] = ()  # those that the workspace lies in


def git_access(line: GitLine, roots: Sequence[Path], cwd: Path, confine: Callable[[], Confinement]) -> GitAccess:
    """`confine` works out what the command has so far."""
    roots = real_paths(roots)
    inside = [folder for folder in real_paths([cwd]) if is_within_any(folder, roots)]
    own = list(dict.fromkeys(filter(None, map(repository_of, [*roots, *inside]))))
    if not (own or line.uses):
        return GitAccess()
    allowed = rules(confinement := confine())
    guarded = real_paths([*confinement.protected, *confinement.hidden]) if line.writes else []

    def is_closed(path: Path) -> bool:
        return access_to(path, allowed) is not Access.WRITE

    free = [repository.store for repository in own if repository.believed and not is_closed(repository.tree)]
    asked, remotes = real_paths(line.new_folders), list[Path]()
    for use, repository in _writes(line):
        is_ours = repository.believed and (repository in own or not is_closed(repository.tree))
        (free if is_ours else asked).append(repository.store)
        if use.effect is Effect.TREE or (use.name == "commit" and _has_hooks(repository)):
            holds_home = real_path(Path.home()).is_relative_to(repository.tree)
            (free if is_ours and line.only_git and not holds_home else asked).append(repository.tree)
            asked += _tracked(repository, guarded)
        asked += _worktree_places(use, repository)
        remotes += _local_remotes(use, repository, line)
    for repository in own:  # a grant inside a store is of no use alone, since git replaces a file through its folder
        if repository.store not in free and any(repository.store in path.parents for path in confinement.writable):
            asked += [repository.tree, repository.store]
    asked = [
        path for path in dict.fromkeys([*asked, *free]) if is_closed(path) and (path in guarded or path not in free)
    ]
    asked = [path for path in asked if path in guarded or not any(parent in asked for parent in path.parents)]
    return GitAccess(list(dict.fromkeys(free)), asked, list(filter(is_closed, dict.fromkeys(remotes))), own)


def _writes(line: GitLine) -> Iterator[tuple[GitUse, Repository]]:
    """The line's writes to repositories that exist already."""
    for use in line.writes:
        folder = real_path(use.folder)
        repository = (repository_at if use.folder in line.new_folders else repository_of)(folder)
        if repository and os.path.isdir(folder):
            yield use, repository


def _has_hooks(repository: Repository) -> bool:
    """Whether a commit runs hooks, which often stash across the whole work tree."""
    with suppress(OSError):
        if b"hookspath" in (repository.store / "config").read_bytes().lower():
            return True
    return os.path.exists(repository.store / "hooks" / "pre-commit")


def _tracked(repository: Repository, guarded: Sequence[Path]) -> list[Path]:
    """The hidden and protected places that hold tracked files, as when the home folder is a work tree."""
    if not (inside := [path for path in guarded if repository.tree in path.parents]):
        return []
    try:
        listed = plain_git("ls-files", "-z", "--", *map(str, inside), cwd=repository.tree)
    except ConfigError:
        return []  # then the command's git fails too
    files = [repository.tree / os.fsdecode(name) for name in listed.split(b"\0") if name]
    return [path for path in inside if any(file.is_relative_to(path) for file in files)]


def _worktree_places(use: GitUse, repository: Repository) -> list[Path]:
    """The folders from which `git worktree` takes one, and to which it moves one."""
    if use.name != "worktree" or use.operands[:1] not in (["remove"], ["move"]) or not (names := use.operands[1:3]):
        return []
    places = [real_path(place(use.folder, name)) for name in names]
    # It can be named by the end of its path.
    places[:1] = [
        tree for tree in linked_trees(repository.store) if tree.as_posix().endswith(f"/{names[0]}")
    ] or places[:1]
    return [next(filter(os.path.isdir, path.parents), path) for path in places]


def _local_remotes(use: GitUse, repository: Repository, line: GitLine) -> list[Path]:
    if use.name != "push":
        return []
    addresses = [(each.folder, word) for each in line.uses if each.name in ("push", "remote") for word in each.operands]
    with suppress(ConfigError):
        urls = [(key, url) for key, url in entries(repository.store / "config") if key.endswith((".url", ".pushurl"))]
        named = [url for key, url in urls if key.removeprefix("remote.").rpartition(".")[0] in use.operands[:1]]
        addresses += [(repository.tree, url) for url in named or [url for _, url in urls]]
    places = (
        place(folder, address.removeprefix("file://") + end) for folder, address in addresses for end in ("", ".git")
    )
    return [found.store for found in map(repository_at, map(real_path, places)) if found and found.believed]
