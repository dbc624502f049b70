"""One folder of `~/.gemini/extensions`, as it was found."""

from collections.abc import Sequence
from dataclasses import field
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING

from acp_server.base.values import value_type
from acp_server.config.extension import Extension

if TYPE_CHECKING:
    from acp_server.features.extensions.manifest import Manifest, Origin


class State(StrEnum):
    ON = "on"
    OFF = "off"
    HELD = "held"  # until the user looks at it, it only restricts
    BLOCKED = "blocked"
    BROKEN = "broken"


@value_type
class Entry:
    folder: Path
    state: State
    origin: "Origin | None" = None
    manifest: "Manifest | None" = None
    extension: Extension | None = None  # if it is on or held
    problems: Sequence[str] = ()  # the user is told unasked
    remarks: Sequence[str] = ()  # only listed
    secrets: Sequence[str] = field(default=(), repr=False)

    @property
    def name(self) -> str:
        return self.manifest.name if self.manifest else self.folder.name

    @property
    def version(self) -> str:
        return self.manifest.version if self.manifest else ""

    @property
    def path(self) -> Path:
        """Where its files are."""
        return Path(self.origin.source) if self.origin and self.origin.type == "link" else self.folder
