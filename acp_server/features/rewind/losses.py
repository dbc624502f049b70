"""What a command line visibly destroys that no checkpoint holds. These calls block.

This reads the line and no further: what a script or a variable hides is not found.
"""

import os
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from itertools import takewhile
from pathlib import Path

from acp_server.base.markdown import code
from acp_server.features.rewind import git_losses
from acp_server.features.rewind.coverage import Coverage, Gap
from acp_server.policy.shell.analysis import Word
from acp_server.policy.shell.invocations import ProgramCall, invocations

MAX_ENTRIES_SEARCHED = 50_000
_LOSSES_NAMED = 6

_REMOVERS = {"rm", "unlink", "shred", "truncate", "rimraf", "remove-item", "del", "rd", "ri"}
_FIND_ACTIONS = {"-exec", "-execdir"}
_FIND_PLAIN = {"-delete", "-type", "-depth", "-mindepth", "-maxdepth", "-print", "-f", "-r", "-rf", *_FIND_ACTIONS}

Found = Iterator[tuple[Path, Gap]]


def warning(line: str, cwd: Path, folders: Sequence[Path], name: Callable[[Path], str]) -> str:
    """Markdown for the dialog, or nothing. `folders` are those that checkpoints cover."""
    project = _Project(folders)
    losses: dict[str, None] = {}
    for call in invocations(line, cwd):
        found = _of_git(call, project) if call.program == "git" else _of_files(call, project)
        losses |= {f"{code(name(path))} ({gap.value})": None for path, gap in found if gap is not Gap.CACHE}
        if call.program == "git":
            losses |= dict.fromkeys(git_losses.of(git_losses.subcommand(call)))
    if not losses:
        return ""
    more = f", and {len(losses) - _LOSSES_NAMED:,} more" if len(losses) > _LOSSES_NAMED else ""
    return f"`/rewind` cannot bring back what this destroys: {', '.join(list(losses)[:_LOSSES_NAMED])}{more}."


def _of_files(call: ProgramCall, project: "_Project") -> Found:
    if call.program == "npx" and call.words[:1] == ["rimraf"]:
        call = ProgramCall("rimraf", call.arguments[1:], call.cwd)
    if call.program.lower() in _REMOVERS:
        yield from project.gaps_in(call.paths(call.operands("-s", "-n")))
    elif call.program == "find":
        yield from _of_find(call, project)
    elif call.program in ("mv", "cp") and not call.has("nit", "--no-clobber", "--target-directory"):
        yield from _overwritten(call, project)
    elif call.program == "rsync" and any(word.startswith("--delete") for word in call.words):
        yield from project.gaps_in(call.paths(call.operands()[-1:]))


def _overwritten(call: ProgramCall, project: "_Project") -> Found:
    """Replacing a file of an ignored folder is what a build does, so that is no loss."""
    operands = call.operands()
    for destination in call.paths(operands[1:][-1:]):
        names = [destination / source.name for source in call.paths(operands[:-1])]
        files = filter(os.path.isfile, names if destination.is_dir() else [destination])
        yield from ((path, gap) for path, gap in project.gaps_in(files) if gap is not Gap.IGNORED)


def _of_find(call: ProgramCall, project: "_Project") -> Found:
    actions = {os.path.basename(word) for word in call.values(*_FIND_ACTIONS)}
    if "-delete" not in call.words and actions.isdisjoint(_REMOVERS):
        return
    starts = call.paths(list(takewhile(lambda word: word.value[:1] not in "-(!", call.arguments)) or [Word(".")])
    patterns = call.values("-name", "-iname")
    takes_all = all(word in _FIND_PLAIN for word in call.words if word.startswith("-"))
    for path, gap in project.gaps_in(starts):
        if takes_all or path in starts or any(fnmatch(path.name, pattern) for pattern in patterns):
            yield path, gap


def _of_git(call: ProgramCall, project: "_Project") -> Found:
    git = git_losses.subcommand(call)
    if git.program == "clean" and not git.has("n", "--dry-run"):
        spared = set() if git.has("xX") else {Gap.IGNORED}
        if sum(word.count("f") for word in git.words if word[:2] != "--" and word[:1] == "-") < 2:
            spared.add(Gap.HISTORY)
        for path, gap in project.gaps_in(git_losses.cleaned(git)):
            if gap not in spared and not any(fnmatch(path.name, each) for each in git.values("-e", "--exclude")):
                yield path, gap
    elif git.program == "worktree" and git.words[:1] == ["remove"] and git.has("f", "--force"):
        yield from project.gaps_in(git.paths(git.operands()[1:]))


class _Project:
    def __init__(self, folders: Sequence[Path]) -> None:
        real = sorted(Path(os.path.realpath(folder)) for folder in folders)
        self._coverage = {top: Coverage(str(top)) for top in real}
        self._left = MAX_ENTRIES_SEARCHED

    def gaps_in(self, paths: Iterable[Path]) -> Found:
        for path in paths:
            top = next(filter(path.is_relative_to, self._coverage), None)
            if top is None:
                yield path, Gap.OUTSIDE
            elif gap := self._gap_above(top, path):
                yield path, gap
            else:
                yield from self._gaps_within(self._coverage[top], path)

    def _gap_above(self, top: Path, path: Path) -> Gap | None:
        with suppress(OSError):
            for step in [*reversed(path.parents), path][len(top.parts) :]:
                if gap := self._coverage[top].gap(str(step), step.lstat()):
                    return None if gap is Gap.HISTORY and path.suffix == ".lock" else gap
        return None

    def _gaps_within(self, coverage: Coverage, path: Path) -> Found:
        waiting = [] if path.is_symlink() else [str(path)]
        while waiting and self._left > 0:
            with suppress(OSError), os.scandir(waiting.pop(0)) as entries:
                for entry in sorted(entries, key=lambda entry: entry.name):
                    self._left -= 1
                    status = entry.stat(follow_symlinks=False)
                    if gap := coverage.gap(entry.path, status):
                        yield Path(entry.path), gap
                    elif stat.S_ISDIR(status.st_mode):
                        waiting.append(entry.path)
        if any(map(os.path.isdir, waiting)):
            yield path, Gap.UNSEARCHED
