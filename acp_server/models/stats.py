"""What a session has used, as plain data."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass, field


@dataclass
class RequestStats:
    requests: int = 0  # each attempt counts
    errors: int = 0
    seconds: float = 0
    input: int = 0  # includes `cached`
    cached: int = 0
    output: int = 0  # excludes `thoughts`
    thoughts: int = 0


@dataclass
class ToolStats:
    succeeded: int = 0
    failed: int = 0
    stopped: int = 0  # invalid, denied, rejected or cancelled
    seconds: float = 0  # of the first two kinds, with any wait for approval

    @property
    def calls(self) -> int:
        return self.succeeded + self.failed + self.stopped


@dataclass
class Stats:
    models: dict[str, dict[str, RequestStats]] = field(default_factory=dict)  # by model, then by purpose
    tools: dict[str, ToolStats] = field(default_factory=dict)
    lines_added: int = 0
    lines_removed: int = 0

    def of_model(self, model: str, purpose: str) -> RequestStats:
        return self.models.setdefault(model, {}).setdefault(purpose, RequestStats())

    def of_tool(self, name: str) -> ToolStats:
        return self.tools.setdefault(name, ToolStats())


def total(rows: Iterable[RequestStats]) -> RequestStats:
    return RequestStats(*map(sum, zip(*map(astuple, rows), strict=True)))
