"""Keeps a script from committing the unsaved text that it is shown. Looks at the disk."""

import glob
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from acp_server.base.private_files import write_atomically
from acp_server.config.paths import is_within_any
from acp_server.features.shell.git.repositories import repository_at
from acp_server.features.shell.sandboxing.defaults import real_paths

#: Git stops at a setting that is no boolean, and prints it. Only `git add` and `git commit` read these two.
REFUSAL = "nothing can be committed while unsaved text is shown"
_REFUSING_CONFIG = f"[add]\nignoreErrors = {REFUSAL}\n[commit]\nstatus = {REFUSAL}\n"
_OTHER_STORES = (".hg", ".sl", ".jj", ".svn", ".bzr", ".pijul", "_darcs")


def stores_around(files: Iterable[Path]) -> list[Path]:
    """The store of each repository, git's or not, that holds one of the files. They are to be read-only."""
    folders = _folders_above(files)
    others = (folder / name for folder in folders for name in _OTHER_STORES)
    return [*(found.store for found in map(repository_at, folders) if found), *filter(os.path.isdir, others)]


def refusing_new_repositories(
    files: Iterable[Path], roots: Sequence[Path], env: Mapping[str, str], scratch: Path
) -> Mapping[str, str]:
    """`env`, with git config for a repository that the script makes around the files, which no mount can guard."""
    roots = real_paths(roots)
    folders = [folder for folder in _folders_above(files) if is_within_any(folder, roots) and not repository_at(folder)]
    if not folders:
        return env
    config = scratch / "no-commits.gitconfig"
    write_atomically(config, _REFUSING_CONFIG.encode(), private=True, durable=False)
    given = env.get("GIT_CONFIG_COUNT", "")
    first = int(given) if given.isdecimal() else 0
    added = {"GIT_CONFIG_COUNT": str(first + len(folders))}
    for number, folder in enumerate(folders, first):
        pattern = glob.escape(str(folder / ".git")).replace("\\", "\\\\").replace("\n", "?")
        added[f"GIT_CONFIG_KEY_{number}"] = f"includeIf.gitdir:{pattern}.path"
        added[f"GIT_CONFIG_VALUE_{number}"] = str(config)
    return {**env, **added}


def _folders_above(files: Iterable[Path]) -> list[Path]:
    return list(dict.fromkeys(folder for file in real_paths(files) for folder in file.parents))
