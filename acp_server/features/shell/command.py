"""One command as the shell is asked to run it, and the settings that it obeys."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from pathlib import Path
from typing import TYPE_CHECKING

from acp_server.base.environment import VariableFilter
from acp_server.base.values import value_type
from acp_server.features.shell.git.access import GitAccess
from acp_server.features.shell.git.lines import GitLine
from acp_server.features.shell.sandboxing.grants import Grants

if TYPE_CHECKING:
    from acp_server.features.shell.drafting.stage import Setting


@value_type
class ShellOptions:
    inactivity_timeout: float = 300  # tools.shell.inactivityTimeout, in seconds; 0 or less means none
    variables: VariableFilter = field(default_factory=VariableFilter)
    sandbox: str | bool | None = None  # a back end's name; True for any; None for any, or none if there is none
    network: bool = True
    allowed_paths: Sequence[Path] = ()  # tools.sandboxAllowedPaths
    image: str = ""  # tools.sandbox.image

    def with_image(self, env: Mapping[str, str]) -> dict[str, str]:
        """The variables that choose a back end. GEMINI_SANDBOX_IMAGE beats the setting."""
        image = env.get("GEMINI_SANDBOX_IMAGE") or self.image
        return {**env, "GEMINI_SANDBOX_IMAGE": image} if image else dict(env)


@value_type
class Hidden:
    """What the sandbox keeps from a command in the workspace."""

    paths: Sequence[Path] = ()
    stores: Sequence[Path] = ()  # the repositories that would take them for deleted, and so are read-only
    is_partial: bool = False  # there was too much to find or hide it all


@value_type
class ShellCommand:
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
    draft: "Setting | None" = None

    @property
    def start_folder(self) -> Path:
        """Where its first process starts. A sandbox then enters a folder that only the draft has."""
        if self.draft and self.draft.mirror:
            return self.draft.mirror.place_of(self.cwd)
        return next(filter(Path.is_dir, (self.cwd, *self.cwd.parents))) if self.draft else self.cwd
