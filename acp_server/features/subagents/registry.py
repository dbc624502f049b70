"""The subagents in force: built in, then from extensions, the user and a trusted project. A later one wins a name."""

import dataclasses
import functools
import os
from collections.abc import Collection, Iterator
from pathlib import Path

from acp_server.config.configuration import Configuration
from acp_server.config.extension import Extensions
from acp_server.config.files import ConfigError, packaged_table
from acp_server.config.paths import gemini_dir, is_home
from acp_server.features.subagents.definition import AgentKind, Definition

MAX_FILES_IN_FOLDER = 500
PROMPTS = Path(__file__).with_name("prompts")
_USER = "the user"
_PROJECT = "the project"

_File = tuple[Path, str, int, int]  # its path, where it is from, its time and its size


def prompt_text(name: str) -> str:
    return (PROMPTS / f"{name}.md").read_text(encoding="utf-8").strip()


class Registry:
    def __init__(self, configuration: Configuration, extensions: Extensions, built_in_tools: Collection[str]) -> None:
        self.built_in_tools = built_in_tools
        self.configuration, self._extensions = configuration, extensions
        self._files: list[_File] | None = None
        self._found: dict[str, Definition] = {}
        self._faults: list[str] = []
        self._folder_faults: list[str] = []

    @property
    def is_on(self) -> bool:
        return self.configuration.settings.experimental.enable_agents

    @property
    def problems(self) -> list[str]:
        return [*self._folder_faults, *self._faults]

    def definitions(self) -> dict[str, Definition]:
        """Switched on or not, with the settings' overrides."""
        overrides = self.configuration.settings.agents.overrides
        merged = (
            found.overridden(overrides[name]) if name in overrides else found for name, found in self._found.items()
        )
        return {each.name: dataclasses.replace(each, model_is_users=self._is_users_model(each)) for each in merged}

    def _is_users_model(self, definition: Definition) -> bool:
        override = self.configuration.snapshot.users_own.settings.agents.overrides.get(definition.name)
        written = self._found[definition.name].model if definition.origin.label == _USER else None
        return definition.model in (written, override and override.sampling.model)

    def refresh(self, *, force: bool = False) -> None:
        """Costs a stat for each file if none has changed."""
        self._folder_faults = []
        files = [file for folder, label in self._folders() for file in self._files_in(folder, label)]
        if force or files != self._files:
            self._files, self._found, self._faults = files, dict(_built_in()), []
            for path, label, *_ in files:
                self._read(path, label)

    def _folders(self) -> Iterator[tuple[Path, str]]:
        for extension in self._extensions():
            yield extension.path / "agents", f"the extension {extension.name}"
        yield gemini_dir() / "agents", _USER
        if self.configuration.trusted and not is_home(self.configuration.project):
            yield self.configuration.project / ".gemini" / "agents", _PROJECT

    def _files_in(self, folder: Path, label: str) -> list[_File]:
        try:
            names = sorted(name for name in os.listdir(folder) if name.lower().endswith(".md") and name[0] not in "._")
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            self._folder_faults.append(f"{folder}: {error.strerror}. Its agents are skipped.")
            return []
        if len(names) > MAX_FILES_IN_FOLDER:
            self._folder_faults.append(f"{folder}: only the first {MAX_FILES_IN_FOLDER} files are read.")
        return [(folder / name, label, *_stamp(folder / name)) for name in names[:MAX_FILES_IN_FOLDER]]

    def _read(self, path: Path, label: str) -> None:
        from acp_server.features.subagents.files import read_definitions

        try:
            definitions = read_definitions(path, label, needs_consent=label == _PROJECT)
        except ConfigError as error:
            self._faults.append(f"{error} That agent is skipped.")
            return
        for new in definitions:
            old = self._found.get(new.name)
            if new.name in self.built_in_tools:  # a rule for the agent would be taken as one for the tool
                self._faults.append(f"{path}: `{new.name}` is the name of a tool, so it is skipped. Rename it.")
            elif old and old.origin.label == label:
                self._faults.append(f"{path}: `{new.name}` is already in {old.origin.path}. Rename one.")
            else:
                self._found[new.name] = new


def _stamp(path: Path) -> tuple[int, int]:
    try:
        status = path.stat()
    except OSError:  # reading it will say why
        return 0, 0
    return status.st_mtime_ns, status.st_size


@functools.cache
def _built_in() -> dict[str, Definition]:
    """TOML, so that a session without definition files never imports YAML."""
    table = packaged_table(__file__, "built_in.toml")
    return {
        name: Definition(
            name,
            **fields | {"kind": AgentKind(fields.get("kind", AgentKind.LOCAL))},
            role=prompt_text(name) if (PROMPTS / f"{name}.md").exists() else "",
        )
        for name, fields in table.items()
    }
