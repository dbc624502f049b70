"""What a git command would destroy of a repository's own records, here or on a remote. These calls block."""

import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path

from acp_server.base.markdown import code
from acp_server.features.rewind.repository import ask_git
from acp_server.policy.shell.invocations import ProgramCall

_VALUED = ("-C", "-c", "--git-dir", "--work-tree", "--namespace")


def subcommand(call: ProgramCall) -> ProgramCall:
    """`git -C sub clean -f` as the program `clean`, in `sub`."""
    cwd, index, words = call.cwd, 0, call.words
    while index < len(words) and words[index].startswith("-"):
        if words[index] == "-C":
            cwd = next(iter(ProgramCall("git", (), cwd).paths(call.arguments[index + 1 : index + 2])), cwd)
        index += 2 if words[index] in _VALUED else 1
    return ProgramCall("".join(words[index : index + 1]), call.arguments[index + 1 :], cwd)


def of(git: ProgramCall) -> Iterator[str]:
    """Each loss as a phrase."""
    names = [word.value for word in git.operands("-m", "-o", "--push-option")]
    match git.program, names:
        case "stash", ["drop" | "clear" as action, *_] if ask_git(git.cwd, "for-each-ref", "refs/stash"):
            yield "every stash" if action == "clear" else "a stash"
        case "push", _ if _overwrites_a_remote(git, names):
            yield "what it replaces or deletes on the remote"
        case ("reflog", ["expire" | "delete" | "drop", *_]) | ("prune", _) if not git.has("n", "--dry-run"):
            yield "the commits that no branch holds"
        case "gc", _ if {"now", "all"}.intersection(git.values("--prune")):
            yield "the commits that no branch holds"
        case "filter-branch" | "filter-repo", _:
            yield "the history that it rewrites"
        case _:
            yield from _unmerged(git.cwd, *_branches_dropped(git, names))


def cleaned(git: ProgramCall) -> list[Path]:
    """What `git clean` would remove. It leaves folders alone without `-d` or a path."""
    rules = ["--ignored", "--exclude-standard"] if git.has("X") else [] if git.has("x") else ["--exclude-standard"]
    rules += [f"--exclude={pattern}" for pattern in git.values("-e", "--exclude")]
    wanted = [os.path.normpath(word.value) for word in git.operands("-e", "--exclude")]
    names = ask_git(git.cwd, "ls-files", "-z", "--others", "--directory", *rules).split("\0")[:-1]
    if wanted and "." not in wanted:
        names = [name for name in names if any(_overlaps(name.rstrip("/"), each) for each in wanted)]
    elif not (wanted or git.has("d")):
        names = [name for name in names if not name.endswith("/")]
    return [Path(os.path.realpath(git.cwd), name) for name in names]


def _overlaps(name: str, pattern: str) -> bool:
    return fnmatch(name, pattern) or name.startswith(f"{pattern}/") or pattern.startswith(f"{name}/")


def _overwrites_a_remote(git: ProgramCall, names: Sequence[str]) -> bool:
    forced = git.has("fd", "--force", "--force-with-lease", "--delete", "--mirror", "--prune")
    return (forced or any(name.startswith(("+", ":")) for name in names)) and not git.has("n", "--dry-run")


def _branches_dropped(git: ProgramCall, names: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """The branches that are deleted or pointed elsewhere, and the revisions that they are pointed at."""
    forced = git.has("f", "--force")
    match git.program:
        case "branch" if git.has("D") or (forced and git.has("d", "--delete")):
            return names, []
        case "branch" if git.has("MC"):
            return [name for name in names[-1:] if name != _current_branch(git.cwd)], []
        case "branch" if forced:
            return names[:1], names[1:] or ["HEAD"]
        case "checkout" | "switch" if git.has("BC", "--force-create"):
            return names[:1], names[1:] or ["HEAD"]
        case "reset" if names and git.has("", "--hard", "--keep", "--merge"):
            return [_current_branch(git.cwd)], names[:1]
        case "update-ref" if names:
            return [names[0].removeprefix("refs/heads/")], [] if git.has("d") else names[1:2]
    return [], []


def _current_branch(folder: Path) -> str:
    return ask_git(folder, "symbolic-ref", "--short", "HEAD").strip()


def _unmerged(folder: Path, branches: Sequence[str], kept: Sequence[str]) -> Iterator[str]:
    others = [*(f"--exclude={branch}" for branch in branches), "--branches", "--tags", "--remotes"]
    revisions = [name for name in kept if not name.startswith("-")]
    for branch in filter(None, branches):
        count = ask_git(folder, "rev-list", "--count", f"refs/heads/{branch}", "--not", *others, *revisions, "--")
        if commits := int(count or 0):
            yield f"{commits:,} {'commit' if commits == 1 else 'commits'} that only {code(branch)} holds"
