"""The hooks in force, from settings, extensions and the program that opened the session. It follows their changes."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from acp_server.config.configuration import Configuration
from acp_server.config.extension import Extension, Extensions
from acp_server.config.loading import Snapshot
from acp_server.config.sections.hooks import HooksConfig
from acp_server.features.hooks.hook import Event, Hook

_PROJECT = "the project's settings"
_Source = tuple[Mapping[str, Any], str, Mapping[str, str]]  # groups by event, its name, and its variables


class Registry:
    def __init__(self, configuration: Configuration, extensions: Extensions, functions: Mapping[str, Any]) -> None:
        self.configuration = configuration
        self._extensions, self._functions = extensions, functions
        self._read_from: tuple[Snapshot, list[Extension]] | None = None
        self._found: list[Hook | str] = []

    @property
    def options(self) -> HooksConfig:
        return self.configuration.settings.hooks_config

    def hooks(self) -> list[Hook]:
        """Switched on or not, in the order in which they run."""
        return [found for found in self._current() if isinstance(found, Hook)]

    def problems(self) -> list[str]:
        return [found for found in self._current() if isinstance(found, str)]

    def is_on(self, hook: Hook) -> bool:
        """Settings have no say over a function, which may be the embedding program's own guard."""
        return callable(hook.action) or (self.options.enabled and hook.name not in self.options.disabled)

    def matching(self, event: Event, subjects: Sequence[str] = ()) -> list[Hook]:
        """One that is written in several places runs once."""
        if not self._current():
            return []
        if any(hook.event is event and hook.source == _PROJECT for hook in self.hooks()):
            self.configuration.refresh()  # the last call may have changed its script, and the watcher lags
        unique: dict[object, Hook] = {}
        for hook in self.hooks():
            if hook.event is event and self.is_on(hook) and hook.matches(subjects):
                unique.setdefault((hook.name, id(hook.action) if callable(hook.action) else hook.action), hook)
        return list(unique.values())

    def _current(self) -> list[Hook | str]:
        now = (self.configuration.snapshot, list(self._extensions()))
        if now != self._read_from:
            self._read_from, self._found = now, []
            for written, source, env in self._sources(*now):
                if written:
                    from acp_server.features.hooks.definitions import read_hooks

                    self._found += read_hooks(written, source, env)
        return self._found

    def _sources(self, snapshot: Snapshot, extensions: Sequence[Extension]) -> Iterator[_Source]:
        project: dict[str, list[Any]] = {}
        others: dict[str, list[Any]] = {}
        for event in Event:
            key = f"hooks.{event}"
            granted: Any = snapshot.project_grants.get(key, ())
            in_force = snapshot.trust.trusted and key not in snapshot.unaccepted
            for group in snapshot.values[key].value if key in snapshot.values else ():
                (project if in_force and group in granted else others).setdefault(event, []).append(group)
        yield self._functions, "the program", {}
        yield project, _PROJECT, {}
        yield others, "user or system settings", {}
        for extension in extensions:
            yield extension.hooks, f"the extension {extension.name}", extension.env
