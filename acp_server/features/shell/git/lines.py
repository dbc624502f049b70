"""What a command line visibly does with git, and in which folders. Pure."""

import itertools
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import Enum, auto
from pathlib import Path

from acp_server.base.values import value_type

_FRONT_ENDS = (
    r"git-[a-z-]+|gh|glab|hub|gt|stg|hg|sl|jj|svn|bzr|brz|cvs|p4|fossil|darcs|pijul|repo|pre-commit|lint-staged"
)
_PROGRAMS = f"git|{_FRONT_ENDS}"
_OPTIONS_WITH_A_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
_VALUED_OPTIONS = {
    "init": ("-b", "--initial-branch", "--template", "--separate-git-dir", "--object-format"),
    "clone": (
        "-b",
        "--branch",
        "-o",
        "--origin",
        "-c",
        "--config",
        "-j",
        "--jobs",
        "--depth",
        "--filter",
        "--reference",
    ),
    "worktree": ("-b", "-B", "--reason"),
}
_READS = re.compile(
    r"status|log|show|diff(-\w+)?|blame|annotate|grep|ls-\w+|rev-\w+|describe|shortlog|cat-file|show-\w+|for-each-ref"
    r"|merge-base|name-rev|check-[\w-]+|count-objects|cherry|range-diff|archive|format-patch|whatchanged|verify-\w+"
    r"|fsck|var|help|version|init|clone|(stash (list|show)|worktree list|submodule status)"
)
_STORES = re.compile(
    r"add|commit|branch|tag|remote|config|fetch|push|notes|reflog|gc|prune|repack|maintenance|update-(ref|index)|worktree"
    r"|symbolic-ref|hash-object|(write|commit)-tree|bundle|replace|pack-refs|(stash (drop|clear))"
)


class Effect(Enum):
    READS = auto()
    STORE = auto()  # writes the repository, and no file of the work tree
    TREE = auto()


@value_type
class GitUse:
    folder: Path
    name: str  # of the subcommand; empty for another program that drives git
    arguments: Sequence[str]
    only_looks: bool = False  # as `git branch` does when it lists

    @property
    def operands(self) -> list[str]:
        """The arguments, less options and those values that precede a folder."""
        valued = _VALUED_OPTIONS.get(self.name, ())
        pairs = itertools.pairwise(["", *self.arguments])
        return [word for before, word in pairs if not word.startswith("-") and before not in valued]

    @property
    def new_folder(self) -> Path | None:
        """Where it makes a repository or a work tree."""
        match self.name, self.operands:
            case ("init", [name, *_]) | ("clone", [_, name, *_]) | ("worktree", ["add", name, *_]):
                return place(self.folder, name)
            case "clone", [address]:
                return place(self.folder, re.split(r"[/:]", address.rstrip("/"))[-1].removesuffix(".git"))
        return self.folder if self.name == "init" else None

    @property
    def effect(self) -> Effect:
        """An alias, or any other subcommand that is not known here, may change files."""
        forms = [self.name, " ".join([self.name, *self.arguments[:1]])]
        if any(map(_READS.fullmatch, forms)):
            return Effect.READS
        return Effect.STORE if any(map(_STORES.fullmatch, forms)) or self._keeps_files() else Effect.TREE

    def _keeps_files(self) -> bool:
        options = {word for word in self.arguments if word.startswith("-")} - {"-q", "--quiet"}
        match self.name:
            case "switch" | "checkout":  # a new branch where HEAD is
                return options in ({"-c"}, {"-b"}) and len(self.operands) == 1
            case "reset":
                return options <= {"--soft", "--mixed", "--"}
            case "restore":
                return options - {"--"} in ({"--staged"}, {"-S"})
        return self.name == "rm" and "--cached" in options


@value_type
class GitLine:
    uses: Sequence[GitUse] = ()
    only_git: bool = False  # every other command on the line only looks

    @property
    def writes(self) -> list[GitUse]:
        return [use for use in self.uses if use.effect is not Effect.READS]

    @property
    def new_folders(self) -> list[Path]:
        return [folder for use in self.uses if (folder := use.new_folder)]


def read_git_line(line: str, cwd: Path) -> GitLine:
    """`grep git notes.txt` uses no git. Where the line cannot be understood, naming it is enough."""
    if not re.search(rf"(?<![\w.-])({_PROGRAMS})(?![\w.-])", re.sub(r"""['"\\]""", "", line)):
        return GitLine()
    from acp_server.policy.shell import analyse, command_only_looks

    analysis = analyse(line)
    uses, folder, only_git = list[GitUse](), cwd, not analysis.doubt
    for command in analysis.commands:
        words = command.words
        if words[:1] in (("cd",), ("pushd",)):
            folder = cwd if words[-1] == "-" else place(folder, words[-1] if words[1:] else "~")
        elif words and os.path.basename(words[0]) == "git":
            uses.append(replace(_use(folder, words[1:]), only_looks=command_only_looks(command)))
            only_git &= not command.redirects
        else:
            uses += _started_by(folder, command.disguises)
            only_git &= command_only_looks(command)
    if "(" in line:  # a subshell's `cd` does not last
        uses += [replace(use, folder=cwd) for use in uses if use.folder == folder != cwd]
    if analysis.doubt and not uses:
        uses.append(GitUse(cwd, "", ()))
    return GitLine(uses, only_git)


def place(folder: Path, word: str) -> Path:
    """Where a word points. One that the shell computes is taken to stay in the folder."""
    return folder if re.search(r"[$`\0]", word) else Path(os.path.normpath(folder / os.path.expanduser(word)))


def _use(folder: Path, words: Sequence[str]) -> GitUse:
    rest = iter(words)
    for word in rest:
        if not word.startswith("-"):
            return GitUse(folder, word, list(rest))
        option, equals, value = word.partition("=")
        if option in _OPTIONS_WITH_A_VALUE:
            value = value if equals else next(rest, "")
            folder = place(folder, value) if option in ("-C", "--work-tree") else folder
    return GitUse(folder, "version", ())


def _started_by(folder: Path, forms: Sequence[str]) -> Iterator[GitUse]:
    for program, *words in (form.split() or [""] for form in forms):
        if program == "git":
            yield _use(folder, words)
        elif re.fullmatch(_FRONT_ENDS, program):
            yield GitUse(folder, "", words)
