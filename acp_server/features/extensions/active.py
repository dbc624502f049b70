"""The extensions of one session, kept up to date. With none installed, nothing else is imported."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Self

from acp_server.base.threads import in_thread
from acp_server.config.configuration import Configuration
from acp_server.config.extension import Extension
from acp_server.features.extensions.entry import Entry, State
from acp_server.features.extensions.layout import HOOKS, MANIFEST, VALUES, enablement_path, installed_folders
from acp_server.policy.rules import Rule, Tier
from acp_server.policy.setting_rules import exclusion
from acp_server.policy.sources import RuleLoader, RuleSource

NO_EXTENSIONS = "none"


class ActiveExtensions:
    def __init__(self, configuration: Configuration, chosen: Collection[str] = ()) -> None:
        """`chosen` is the `--extensions` flag."""
        self.configuration, self.chosen = configuration, chosen
        self.entries: Sequence[Entry] = []

    def load(self) -> Self:
        """Bring `entries` up to date. Blocks."""
        self.entries = self._read()
        return self

    async def reload(self) -> bool:
        """As `load`, in a thread. Gives whether anything changed."""
        before, self.entries = self.entries, await in_thread(self._read)
        return self.entries != before

    def _read(self) -> Sequence[Entry]:
        if not installed_folders():
            return []
        from acp_server.features.extensions.catalog import scan

        return scan(self.configuration, self.chosen)

    def switched_on(self) -> list[Extension]:
        return self._extensions(State.ON)

    def policy_folders(self) -> list[Path]:
        return [extension.path / "policies" for extension in self.switched_on()]

    def rules(self) -> list[Rule]:
        """The rules of `excludeTools`, and of held extensions' policies, which start no checker."""
        held = [
            RuleSource(each.path / "policies", Tier.EXTENSION, trusted=False) for each in self._extensions(State.HELD)
        ]
        return RuleLoader().load(held).rules + [
            exclusion(tool, f"the extension {extension.name}")
            for extension in self._extensions(State.ON, State.HELD)
            for tool in extension.excluded_tools
        ]

    def problems(self) -> list[str]:
        known = {NO_EXTENSIONS, *(entry.name.lower() for entry in self.entries)}
        absent = [
            f"--extensions names {name}, which is not installed." for name in self.chosen if name.lower() not in known
        ]
        return [*absent, *(f"Extension {entry.name}: {text}" for entry in self.entries for text in entry.problems)]

    def paths(self) -> list[Path]:
        """Enough to notice an install or a switch between prompts."""
        files = [entry.path / name for entry in self.entries for name in (MANIFEST, HOOKS)]
        return [enablement_path(), *files, *(entry.folder / VALUES for entry in self.entries)]

    def _extensions(self, *states: State) -> list[Extension]:
        if not self.configuration.settings.admin.extensions.enabled:
            return []
        return [entry.extension for entry in self.entries if entry.extension and entry.state in states]
