"""What a command may touch by default, and what the user's consent adds to that. Looks at the disk."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from acp_server.config import paths
from acp_server.features.shell.sandboxing.grants import Grants
from acp_server.features.shell.sandboxing.places import UserFolders
from sandbox import Confinement


def real_paths(given: Iterable[Path]) -> list[Path]:
    return list(dict.fromkeys(map(paths.real_path, given)))


def default_confinement(cwd: Path, roots: Sequence[Path], places: UserFolders, scratch: Path) -> Confinement:
    """`scratch` holds long output. It lies within our hidden state, and is shown read-only.

    Nothing in a project is protected: git would pass over such a file, and still report success.
    """
    roots, temps = real_paths(roots), places.temps()
    settings = [
        paths.gemini_dir(),
        paths.system_dir(),
        paths.system_settings_path(),
        paths.system_defaults_path(),
        paths.trusted_folders_path(),
    ]
    home = [
        folder
        for folder in real_paths([places.home])
        if paths.is_within_any(folder, temps) and not paths.is_within_any(folder, roots)
    ]
    return Confinement(
        cwd=cwd,
        writable=[*roots, *temps, *places.caches()],
        protected=[*settings, *(folder for folder in home if folder not in temps)],
        hidden=places.secrets(),
        readable=[scratch],
        extensible=places.extensible(),
    )


def with_grants(confinement: Confinement, grants: Grants) -> Confinement:
    """A rule is lifted only for the path that is named, and for the secrets directly in a folder other than home.

    So leave to read `~/.ssh` shows the keys, while leave to write the home folder does not.
    """
    if not (grants.read or grants.write or grants.network):
        return confinement
    hidden, home = real_paths(confinement.hidden), paths.real_path(Path.home())

    def named(given: Sequence[Path]) -> list[Path]:
        return [*given, *(path for path in hidden if path.parent in given and path.parent != home)]

    read, write = named(grants.read), grants.write
    protected = real_paths([*confinement.protected, *(path for path in hidden if path in read)])
    return replace(
        confinement,
        writable=[*confinement.writable, *write],
        protected=[path for path in protected if path not in write],
        hidden=[path for path in hidden if path not in (*read, *write)],
        readable=[*confinement.readable, *read],
        network=confinement.network or grants.network,
    )
