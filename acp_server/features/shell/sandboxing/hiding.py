"""What the sandbox hides in the workspace from a command that nobody was asked about. Looks at the disk.

Git must never take a hidden file for a deleted one. So nothing is hidden from a line that runs git that writes, and
while a file that git would notice is hidden, a script finds the repository read-only.
"""

import dataclasses
import fnmatch
import os
import subprocess
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path

from acp_server.base.values import value_type
from acp_server.config.paths import is_within_any, real_path
from acp_server.config.secret_files import Secrecy, may_hold_secrets
from acp_server.features.shell.command import Hidden, ShellCommand
from acp_server.features.shell.git.repositories import repository_of
from acp_server.features.shell.sandboxing.defaults import real_paths
from acp_server.features.shell.unsaved.commit_guard import stores_around
from acp_server.policy.modes import Mode
from acp_server.workspace.ignoring import Ignores
from acp_server.workspace.named_files import named_files
from acp_server.workspace.tree_scan import BUILD_FOLDERS, TreeScan
from acp_server.workspace.workspace import Workspace
from sandbox.programs import find_program

MAX_FOLDERS_SEARCHED = 20_000
MAX_HIDDEN_PATHS = 256  # each is a mount
_GIT_SECONDS = 5
#: As for `BUILD_FOLDERS`: people ignore these for their bulk, and a build stops without them.
_BUILD_FILES = ("*.lock", "*.lockb", "*-lock.json", "*-lock.yaml", "go.sum", "*.log", "*.egg-info", "*.tsbuildinfo")
#: From a look. In other modes the policy has checked the files. YOLO shows a `.env`, with its secret values masked.
_SECRETS_HIDDEN = {Mode.SANDBOXED: tuple(Secrecy), Mode.DRAFT: tuple(Secrecy), Mode.YOLO: (Secrecy.WHOLE,)}


@value_type
class ReadRules:
    """The policy's say on which files the model may read unasked."""

    mode: Mode
    edition: Hashable  # differs when the answers may. False if no rule keeps any file back
    withholds: Callable[[Path], bool]


class Hiding:
    def __init__(self) -> None:
        self._ignored: tuple[Hashable, TreeScan] | None = None
        self._secret = secret_scan()

    def hidden_from(
        self,
        command: ShellCommand,
        workspace: Workspace,
        rules: ReadRules,
        backend: str,
        allowed: Sequence[Path],
        drafted: Mapping[Path, str],
    ) -> Hidden:
        """Raises `FileError` if an ignore file cannot be read.

        `allowed` are the paths that settings open, and `drafted` the texts of a draft's files that may be secret.
        """
        from acp_server.policy.shell import only_looks

        options = dataclasses.replace(workspace.ignoring, git_ignore=False)
        ignores = {root: Ignores(root, root, options) for root in real_paths(workspace.roots())}
        has_rules = rules.edition or any(each.has_own_rules for each in ignores.values())
        if command.git_line.writes or not (has_rules or rules.mode in _SECRETS_HIDDEN):
            return Hidden()
        looks = only_looks(command.line)
        # Under Landlock, a command could not read the files that it makes beside a hidden one.
        if backend == "landlock" and not looks:
            return Hidden()

        def is_covered(path: Path, is_folder: bool) -> bool:
            names = ((each, path.relative_to(root)) for root, each in ignores.items() if root in path.parents)
            ignored = any(each.hides(name.as_posix(), is_folder) for each, name in names)
            return ignored or bool(rules.edition and rules.withholds(path))

        found, is_cut = list[Path](), False
        searches = not looks or _reads_unnamed_files(command.line)
        if has_rules and searches:
            scan = self._scan((rules.edition, *((root, each.own_rules) for root, each in ignores.items())), is_covered)
            found, is_cut = scan.found(ignores), scan.is_cut
        if looks:
            named = real_paths(named_files(command.line, command.cwd))
            found += [path for path in named if has_rules and os.path.isfile(path) and is_covered(path, False)]
            found += self._secret_files(workspace, list(ignores), rules.mode, None if searches else named)
            found += [
                path
                for path, text in drafted.items()
                if (searches or path.name in command.line)
                and workspace.secret_files.of_entry(path, text) in _SECRETS_HIDDEN.get(rules.mode, ())
            ]
        else:
            found = [path for path in found if not _is_for_builds(path.name)]
        # Leave for a folder does not uncover what is ignored inside it.
        granted = [*command.grants.read, *command.grants.write, *real_paths(allowed)]
        found = [path for path in dict.fromkeys(found) if not (path.is_symlink() or path in granted)]
        return _beside_git(command, found[:MAX_HIDDEN_PATHS], looks, is_cut or len(found) > MAX_HIDDEN_PATHS)

    def _scan(self, key: Hashable, is_covered: Callable[[Path, bool], bool]) -> TreeScan:
        if not self._ignored or self._ignored[0] != key:
            scan = TreeScan(lambda entry: is_covered(Path(entry.path), entry.is_dir()), MAX_FOLDERS_SEARCHED)
            self._ignored = key, scan
        return self._ignored[1]

    def _secret_files(
        self, workspace: Workspace, roots: Sequence[Path], mode: Mode, among: Sequence[Path] | None
    ) -> list[Path]:
        if not (kinds := _SECRETS_HIDDEN.get(mode)):
            return []
        paths = self._secret.found(roots) if among is None else [path for path in among if is_within_any(path, roots)]
        return [path for path in paths if os.path.isfile(path) and workspace.secret_files.of_entry(path) in kinds]


def secret_scan() -> TreeScan:
    return TreeScan(lambda entry: may_hold_secrets(entry.name) and entry.is_file(), MAX_FOLDERS_SEARCHED)


def explain_hidden(hidden: Hidden, workspace: Workspace) -> list[str]:
    """For the model."""
    if not hidden.paths:
        return []
    names = workspace.display_all(map(workspace.under_root, hidden.paths))
    git = " Meanwhile the repository is read-only, except to a line that runs git itself." if hidden.stores else ""
    return [
        f"The sandbox hid these ignored or secret paths, so they looked empty or forbidden: {names}.{git} If the task "
        "needs one, run the command again with it in additional_permissions.fileSystem.read, which needs approval."
    ]


def _reads_unnamed_files(line: str) -> bool:
    """Whether a line that only looks does so. Git reads its store, which we cannot hide."""
    from acp_server.policy.shell import analyse
    from acp_server.policy.shell.looks import look_of

    for command in analyse(line).commands:
        if (look := look_of(command)) is None or look.name == "cd":
            return True
        is_wide = look.is_deep or any(word.is_glob for word in command.arguments)
        if is_wide and look.program.operands == "contents" and command.words[0] != "git":
            return True
    return False


def _is_for_builds(name: str) -> bool:
    return name in BUILD_FOLDERS or any(fnmatch.fnmatchcase(name, glob) for glob in _BUILD_FILES)


def _beside_git(command: ShellCommand, paths: list[Path], looks: bool, is_partial: bool) -> Hidden:
    if command.git_line.uses:  # it would report them as deleted, and has their text anyway
        tracked = _listed_by_git(paths, "--cached")
        paths = [path for path in paths if path not in (tracked or ())]
    if looks or not paths:
        return Hidden(paths, is_partial=is_partial)
    noticed = _listed_by_git(paths, "--cached", "--others", "--exclude-standard")
    return Hidden(paths, stores_around(paths if noticed is None else noticed), is_partial)


def _listed_by_git(paths: Sequence[Path], *options: str) -> set[Path] | None:
    """The paths for which `git ls-files` lists something, or None if it fails."""
    by_tree = defaultdict(list)
    for path in paths:
        by_tree[repository.tree if (repository := repository_of(path.parent)) else None].append(path)
    listed = set(by_tree.pop(None, ()))  # some other program may track them
    git = find_program("git")
    for tree, inside in by_tree.items():
        if not (git and tree):
            return None
        line = [git, "--literal-pathspecs", "-c", "core.fsmonitor=false", "ls-files", "-z", *options, "--"]
        line += map(str, inside)
        try:
            done = subprocess.run(
                line, cwd=tree, stdin=subprocess.DEVNULL, capture_output=True, timeout=_GIT_SECONDS, check=True
            )
        except (OSError, subprocess.SubprocessError):
            return None
        names = f"\0{os.fsdecode(done.stdout)}"
        for path in inside:
            name = path.relative_to(real_path(tree)).as_posix()
            listed |= {path} if f"\0{name}\0" in names or f"\0{name}/" in names else set()
    return listed
