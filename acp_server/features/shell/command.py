"""One command, as the shell is asked to run it."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from pathlib import Path

from acp_server.base.values import value_type
from acp_server.features.shell.git.access import GitAccess
from acp_server.features.shell.git.lines import GitLine
from acp_server.features.shell.sandboxing.grants import Grants


@value_type
class Hidden:
    """What the sandbox keeps from a command in the workspace."""

    paths: Sequence[Path] = ()
    stores: Sequence[Path] = ()  # the repositories that would take them for deleted, and so are read-only
    is_partial: bool = False  # there was too much to find or hide it all


@value_type
class Launch:
    line: str
    cwd: Path
    is_background: bool = False
    offline: bool = False  # whatever the settings say, unless the network is granted
    grants: Grants = field(default_factory=Grants)
    new_folders: Sequence[Path] = ()  # granted, and to be made first
    git_line: GitLine = field(default_factory=GitLine)
    git: GitAccess = field(default_factory=GitAccess)
    hidden: Hidden = field(default_factory=Hidden)
    overlays: Mapping[Path, Path] = field(default_factory=dict)  # a file, and the copy of its unsaved text
