"""Git's looks: whether the repository would make one run a program, and which files' text it would show."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from acp_server.base.values import value_type
from acp_server.config.git_config import own_powers
from acp_server.config.paths import real_path
from acp_server.policy.looking.scope import LookScope, ObstacleError
from acp_server.policy.shell.looks import Look
from acp_server.policy.shell.programs import programs

MAX_REPOSITORIES = 64  # one with its submodules
_REDIRECTING_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE")
_SUMMARIES = ("--stat", "--numstat", "--shortstat", "--name-only", "--name-status", "--no-patch", "--quiet", "-s")
#: They would garble or shorten a list of the files that a command shows.
_LAYOUT = (
    *_SUMMARIES,
    *("--format", "--pretty", "--oneline", "--graph", "--check", "--exit-code", "--relative"),
    *("-C", "-M", "--find-copies", "--find-renames"),
)
_SUBMODULE = b"160000 "


@value_type
class _Repository:
    top: Path
    git_folder: Path
    common_folder: Path
    hooks: Path


def check_git(look: Look, folder: Path, scope: LookScope, matched: Sequence[Path]) -> None:
    """Raise `ObstacleError` if git must ask.

    `matched` holds the files that the shell would put in place of patterns.
    """
    if any(word.value.startswith("~") for word in (*look.folders, *look.paths)):
        raise ObstacleError("It is not clear which files git is given.")
    for word in look.folders:
        scope.check_name(folder := folder / word.value)
    folder, shows_text = real_path(folder), _shows_text(look)
    for word in look.paths:
        (scope.check_contents if shows_text else scope.check_name)(folder / word.value)
    if not _may_be_in_a_repository(folder):
        if look.name == "git diff" and look.paths:
            raise ObstacleError("Outside a repository, git compares whole folders.")
        return
    repository = _find(folder, scope)
    power = next(_programs_it_could_run(repository, scope), None)
    # Only a `.git` folder cannot have come with a clone, so trust in the project does not vouch for any other.
    if power and not (scope.trusted and ".git" in repository.git_folder.parts):
        raise ObstacleError(f"Git could run a program that this repository names ({power}), and it is not trusted.")
    if look.name == "git remote" and scope.holds_secrets(config := repository.common_folder / "config"):
        raise scope.secret(config)
    if shows_text:
        for path in _files_shown(look, folder, repository, scope, matched, has_powers=bool(power)):
            scope.check_listed(Path(os.path.normpath(path)))


def _may_be_in_a_repository(folder: Path) -> bool:
    if variable := next((name for name in _REDIRECTING_VARIABLES if name in os.environ), None):
        raise ObstacleError(f"{variable} is set, so it is not clear which repository git reads.")
    return any(os.path.lexists(place / name) for place in (folder, *folder.parents) for name in (".git", "HEAD"))


def _shows_text(look: Look) -> bool:
    if look.name == "git grep":
        return not look.arguments.has("-l", "-L", "-c", "--name-only", "--files-with-matches", "--count")
    asks_for_patch = look.arguments.has(*programs()["git log"].deep)
    return (
        look.name == "git blame"
        or asks_for_patch
        or (look.is_deep and not look.arguments.has(*_SUMMARIES))
        or any(":" in word.value for word in look.paths if look.name == "git show")
    )


def _git(folder: Path, scope: LookScope, *words: str, statuses: Sequence[int] = (0,)) -> bytes:
    options = ["--no-pager", "-c", "core.fsmonitor=false", "-c", "diff.autoRefreshIndex=false"]
    done = scope.try_out(["git", *options, *words], folder)
    if done.returncode not in statuses:
        cause = done.stderr.decode(errors="replace").strip().partition("\n")[0][:200]
        raise ObstacleError(f"Git did not tell what the command would show ({cause}).")
    return done.stdout


def _find(folder: Path, scope: LookScope) -> _Repository:
    asked = ("--show-toplevel", "--git-dir", "--git-common-dir", "--git-path", "hooks")
    lines = os.fsdecode(_git(folder, scope, "rev-parse", *asked)).removesuffix("\n").split("\n")
    paths = [real_path(folder / line) for line in lines]
    if len(paths) != 4 or not folder.is_relative_to(paths[0]) or not os.path.lexists(paths[0] / ".git"):
        raise ObstacleError(f"{folder} is not in an ordinary work tree.")
    return _Repository(*paths)


def _programs_it_could_run(first: _Repository, scope: LookScope) -> Iterator[str]:
    """What a look could run on the word of the repository or its submodules, and not of the user's own config."""
    repositories = [first]
    for repository in repositories:
        if len(repositories) > MAX_REPOSITORIES:
            yield f"with its submodules, it is more than {MAX_REPOSITORIES} repositories"
            return
        own = f"--git-dir={repository.git_folder}"  # `core.worktree` can name the work tree of another
        yield from own_powers(os.fsdecode(_git(repository.top, scope, own, "config", "--list", "--show-scope", "-z")))
        if os.path.lexists(repository.hooks / "post-index-change"):
            yield "the hook post-index-change"
        for line in _git(repository.top, scope, own, "ls-files", "--stage", "-z").split(b"\0"):
            if line.startswith(_SUBMODULE):
                inner = real_path(repository.top / os.fsdecode(line.partition(b"\t")[2]))
                repositories += [_find(inner, scope)] if os.path.lexists(inner / ".git") else []


def _files_shown(
    look: Look, folder: Path, repository: _Repository, scope: LookScope, matched: Sequence[Path], *, has_powers: bool
) -> Iterator[Path]:
    top, verb = repository.top, look.name.removeprefix("git ")
    blobs = [re.sub(r"^:[0-3]:|^[^:]*:", "", word.value) for word in look.paths if _names_a_blob(word.value)]
    if blobs and verb in ("show", "diff"):
        if len(blobs) < len(look.paths):
            raise ObstacleError("It is not clear which files git is given.")
        yield from ((folder if name.startswith(("./", "../")) else top) / name for name in blobs)
    elif verb == "blame":
        return
    elif has_powers:  # a trial is not confined, so it must not run them
        yield from (top / name for name in _names(_git(top, scope, "ls-files", "-z")))
    else:
        is_grep = verb == "grep"
        listing = ["-l", "--full-name"] if is_grep else ["--name-only", "--no-renames", "--no-relative"]
        listing += ["--format="] if verb in ("log", "show") else []
        options = look.arguments.options_without(look.program, *(() if is_grep else _LAYOUT))
        words = [
            verb,
            "-z",
            *listing,
            *options,
            "--no-color",
            "--no-textconv",
            *look.arguments.with_dashes,
            *map(str, matched),
        ]
        for name in _names(_git(folder, scope, *words, statuses=(0, 1) if is_grep else (0,))):
            yield from {top / name, top / name.partition(":")[2]} if is_grep and ":" in name else [top / name]


def _names_a_blob(word: str) -> bool:
    """`HEAD:a.py` does, and the pathspecs `:/`, `:!a` and `:(glob)a` don't."""
    return ":" in word and not word.startswith((":/", ":!", ":^", ":("))


def _names(listing: bytes) -> list[str]:
    return list(dict.fromkeys(filter(None, os.fsdecode(listing).split("\0"))))
