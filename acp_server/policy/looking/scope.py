"""The files that a command may look at unasked: those that the file tools would, less any that hold secrets."""

import dataclasses
import os
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from acp_server.config.paths import real_path
from acp_server.policy.places import Places
from acp_server.workspace.ignoring import IgnoreOptions, Ignores
from sandbox.programs import find_program

MAX_FILES = 50_000  # that one line's patterns and searches come upon
TRIAL_SECONDS = 5


class ObstacleError(Exception):
    """Why a look must be asked about, in a sentence for the user."""


class ExposureError(ObstacleError):
    """It reaches a secret, hidden or outside file."""


class LookScope:
    """What one command line may look at. What it learns is not kept up to date."""

    def __init__(
        self, places: Places, ignoring: IgnoreOptions, withholds: Callable[[Path], bool], *, trusted: bool
    ) -> None:
        """`withholds` tells whether a rule keeps `read_file` from reading a file unasked."""
        self._places, self._withholds, self.trusted = places, withholds, trusted
        self.holds_secrets = places.secret_files.of_entry
        options = dataclasses.replace(ignoring, git_ignore=False)
        self._ignores = {root: Ignores(root, root, options) for root in map(real_path, places.roots)}
        self._files_left = MAX_FILES

    def count_file(self) -> None:
        self._files_left -= 1
        if self._files_left < 0:
            raise ObstacleError(f"It looks at more than {MAX_FILES:,} files, which is too many to check.")

    def check_name(self, path: Path) -> None:
        """Check that the file's name and size may be shown."""
        if path.is_relative_to("/proc") or self._places.concern([path], only_looks=True):
            raise ExposureError(f"It looks at {real_path(path)}, which is outside the workspace.")
        for form in _forms(path):
            self._check_not_ignored(form, is_folder=os.path.isdir(form))

    def check_contents(self, path: Path) -> None:
        self.check_name(path)
        for form in _forms(path):
            self.check_not_withheld(form)
            if self.holds_secrets(form):
                raise self.secret(form)

    def check_listed(self, path: Path) -> None:
        """`check_contents` for the many files that git lists. It shows a link, and not where the link leads."""
        self.count_file()
        if not any(map(path.is_relative_to, self._ignores)):
            raise ExposureError(f"It looks at {path}, which is outside the workspace.")
        self.check_not_withheld(path)
        if self.holds_secrets(path):
            raise self.secret(path)

    def check_not_withheld(self, path: Path) -> None:
        """Check that no rule keeps the file from the model. It is in the workspace, under no link."""
        self._check_not_ignored(path, is_folder=False)
        if self._withholds(path):
            raise ExposureError(f"It reads {self._shown(path)}, and a rule restricts reading that.")

    def secret(self, path: Path) -> ObstacleError:
        return ExposureError(f"It reads {self._shown(path)}, which may hold secrets.")

    def program(self, name: str, folder: Path) -> str | None:
        """The file that the shell would run, which must not be one that came with the project."""
        search = os.pathsep.join(str(folder / entry) for entry in os.get_exec_path())
        found = find_program(name, {"PATH": search})
        if found and any(real_path(Path(found)).is_relative_to(root) for root in self._ignores if root.parent != root):
            raise ObstacleError(f"It runs {found}, which is a file of the workspace.")
        return found

    def try_out(self, words: Sequence[str], folder: Path) -> subprocess.CompletedProcess[bytes]:
        """Run a command that only looks, to learn what another would show."""
        if (program := self.program(words[0], folder)) is None:
            raise ObstacleError(f"{words[0]} is not installed.")
        try:
            return subprocess.run(
                [program, *words[1:]], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=TRIAL_SECONDS
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise ObstacleError(f"{words[0]} did not tell which files it would show.") from error

    def _check_not_ignored(self, path: Path, *, is_folder: bool) -> None:
        for root, ignores in self._ignores.items():
            is_below = ignores.has_own_rules and root in path.parents
            if is_below and ignores.hides(path.relative_to(root).as_posix(), is_folder):
                raise ExposureError(f"It looks at {self._shown(path)}, which .geminiignore covers.")

    def _shown(self, path: Path) -> Path:
        root = next(iter(self._ignores))
        return path.relative_to(root) if path.is_relative_to(root) else path


def _forms(path: Path) -> list[Path]:
    """As it is named, as an entry of its real folder, and where it leads."""
    entry = real_path(path.parent) / path.name
    return list(dict.fromkeys([Path(os.path.normpath(path)), Path(os.path.normpath(entry)), real_path(path)]))
