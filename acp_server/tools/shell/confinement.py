"""What a command may touch by default, and what the user's consent adds to that. Looks at the disk."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from acp_server.config import paths
from acp_server.tools.shell.places import UserFolders
from acp_server.tools.shell.repositories import repository_of
from acp_server.values import value_type
from sandbox import Confinement

#: In a workspace root, these hold settings, policies, hooks and skills.
OUR_FOLDERS = (".gemini", ".agents")


@value_type
class Grants:
    """For one command. The paths exist, and have no symbolic links in them."""

    read: Sequence[Path] = ()
    write: Sequence[Path] = ()
    network: bool = False

    def __bool__(self) -> bool:
        return bool(self.read or self.write or self.network)


def real_paths(given: Iterable[Path]) -> list[Path]:
    return list(dict.fromkeys(map(paths.real_path, given)))


def is_within(path: Path, folders: Iterable[Path]) -> bool:
    return any(map(path.is_relative_to, folders))


def default_confinement(
    cwd: Path, roots: Sequence[Path], places: UserFolders, scratch: Path, *, may_commit: bool = True
) -> Confinement:
    """`scratch` holds long output. It lies within our hidden state, and is shown read-only."""
    roots = real_paths(roots)
    inside = [folder for folder in real_paths([cwd]) if is_within(folder, roots)]
    repositories = list(filter(None, map(repository_of, dict.fromkeys([*roots, *inside]))))
    stores = [repository.store for repository in repositories if repository.store]
    settings = [
        paths.gemini_dir(),
        paths.system_dir(),
        paths.system_settings_path(),
        paths.system_defaults_path(),
        paths.trusted_folders_path(),
        *(root / name for root in roots for name in OUR_FOLDERS),
    ]
    controls = [path for repository in repositories for path in repository.controls(roots)]
    return Confinement(
        cwd=cwd,
        writable=[*roots, *places.caches(), scratch, *(stores if may_commit else ())],
        protected=[*filter(os.path.exists, controls), *settings, scratch, *(() if may_commit else stores)],
        hidden=places.secrets(),
        readable=stores,
    )


def with_grants(confinement: Confinement, grants: Grants) -> Confinement:
    """A rule is lifted only where it is named: leave to write the home folder does not uncover the SSH keys."""
    if not grants:
        return confinement
    uncovered = [path for path in real_paths(confinement.hidden) if path in grants.read]
    guarded = real_paths([*confinement.protected, *uncovered])
    return replace(
        confinement,
        writable=[*confinement.writable, *grants.write],
        protected=[path for path in guarded if path not in grants.write],
        hidden=[path for path in real_paths(confinement.hidden) if path not in (*grants.read, *grants.write)],
        readable=[*confinement.readable, *grants.read],
        network=confinement.network or grants.network,
    )
