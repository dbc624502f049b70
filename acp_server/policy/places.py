"""The `allowed-path` checker: where the agent may go unasked, once links are resolved."""

import functools
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from acp_server.config.paths import is_within, real_path
from acp_server.config.secret_files import SecretFiles

#: Whoever writes these can run commands, or change what the agent may do.
_POWERFUL = frozenset(
    {".gemini", ".geminiignore", ".agents", ".env", ".envrc", ".git", ".githooks", ".husky", ".devcontainer"}
    | {".claude", ".mcp.json"}
    | {".vscode", ".zed", ".idea", ".run", ".nvim.lua", ".nvimrc", ".exrc", ".dir-locals.el"}
)
_POWERFUL_ENDINGS = (".code-workspace", ".sublime-project")
_PATH_WORDS = ("path", "directory", "file", "source", "destination")


class Places:
    def __init__(
        self,
        root: Path,
        scratch: Path,
        more_roots: Callable[[], Iterable[Path]] = tuple,
        guarded: Callable[[], Iterable[Path]] = tuple,
        plan_directory: Callable[[], str | None] = lambda: None,
    ) -> None:
        """`guarded` gives files and folders that grant power whatever they are called."""
        self.root = root
        self._plan_directory = plan_directory
        self.added: list[Path] = []  # by the user, in this conversation
        self.readable: set[Path] = set()  # the folders of activated skills
        self.secret_files = SecretFiles(scratch=scratch)
        self._scratch, self._more_roots, self.guarded = scratch, more_roots, guarded

    @property
    def roots(self) -> list[Path]:
        return list(dict.fromkeys([self.root, *self._more_roots(), *self.added]))

    @property
    def plans(self) -> Path:
        return self._project_plans() or self._scratch / "plans"

    def _project_plans(self) -> Path | None:
        """The folder that settings name, unless it would open the whole project, or more than it, to plan mode."""
        if not (name := self._plan_directory()):
            return None
        folder = self.resolve(name)
        inside = real_path(self.root) in real_path(folder).parents
        return folder if inside and not self.concern([folder / "plan.md"], only_looks=False) else None

    def resolve(self, name: str) -> Path:
        return Path(os.path.normpath(self.root / (name if "\0" in name else os.path.expanduser(name))))

    def folder_name(self, folder: Path) -> str:
        """A folder's real path, from the root if it is below it."""
        real, root = real_path(folder), real_path(self.root)
        return (real.relative_to(root) if real.is_relative_to(root) else real).as_posix()

    def is_plan(self, path: Path) -> bool:
        if path.suffix.lower() != ".md":
            return False
        target = real_path(path)
        if target.suffix.lower() != ".md":
            return False
        if folder := self._project_plans():
            return target.is_relative_to(real_path(folder)) and not self.concern([path], only_looks=False)
        return self.is_in_private_plans(target)

    def is_in_private_plans(self, path: Path) -> bool:
        return real_path(path).is_relative_to(real_path(self._scratch) / "plans")

    def spellings(self, paths: Iterable[Path]) -> list[str]:
        """Each path as a rule might name it: absolute or from the root, before links or after."""
        names = []
        roots = (self.root, real_path(self.root))
        for path in paths:
            forms = [path, real_path(path)]
            forms += [form.relative_to(root) for form in forms for root in roots if form.is_relative_to(root)]
            names += [form.as_posix() + end for form in forms for end in (("", "/") if os.path.isdir(path) else ("",))]
        if sys.platform == "win32":
            names += [name.replace("/", "\\") for name in names]
        return list(dict.fromkeys(names))

    def concern(self, paths: Sequence[Path], *, only_looks: bool, is_drafted: bool = False) -> str:
        """A reason to ask, or nothing. A drafted file has no power until it is applied, but may hold secrets."""
        roots = self.roots
        open_to_it = [*roots, self._scratch, *self.readable] if only_looks else roots
        real_root = functools.cache(real_path)  # once each, and only as far as the first that holds the path
        guarded = functools.cache(lambda: [*map(real_path, self.guarded())])
        for path in paths:
            target = real_path(path)
            if not any(is_within(target, real_root(root)) for root in open_to_it):
                name = f"{path} leads to {target}, which" if target != path else path
                return f"{name} is outside the workspace. /directory add FOLDER brings a folder in."
            is_harmless = only_looks or (is_drafted and not self.secret_files.secrecy(path))
            if not is_harmless and self._grants_power(path, target, [*roots, *map(real_root, roots)], guarded()):
                return f"{path} can grant permissions or run commands."
        return ""

    def _grants_power(self, path: Path, target: Path, roots: Sequence[Path], guarded: Sequence[Path]) -> bool:
        if target.suffix == ".md" and target.parent == real_path(self.root) / ".gemini" / "plans":
            return False  # where Gemini CLI's manual has a project keep its plans
        inside = (form.relative_to(root) for form in (path, target) for root in roots if form.is_relative_to(root))
        # Windows ignores case, a stream's name, and dots or spaces at the end.
        names = {part.partition(":")[0].rstrip(". ").lower() for form in inside for part in form.parts}
        if names & _POWERFUL or any(name.endswith(_POWERFUL_ENDINGS) for name in names):
            return True
        return any(map(target.is_relative_to, guarded))


def path_arguments(args: Mapping[str, Any], config: Mapping[str, Any], within: str = "") -> Iterator[str]:
    """The paths among a call's arguments, for `allowed-path` on a tool that does not declare its own."""
    for key, value in args.items():
        name = within + key
        if name in config.get("excluded_args", ()):
            continue
        if isinstance(value, dict):
            yield from path_arguments(value, config, f"{name}.")
        elif name in config.get("included_args", ()) or any(word in key.lower() for word in _PATH_WORDS):
            yield from (item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str))
