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
    priced: int = 0  # requests whose cost is in `dollars`
    unpriced: int = 0  # requests that were answered, at a cost that is not known
    dollars: float = 0

    @property
    def cached_share(self) -> float:
        return round(min(self.cached / self.input, 1), 4) if self.input > 0 else 0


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
    is_over_limit: bool = False  # on cost, as of the last step

    def unpriced(self) -> list[str]:
        """The models whose cost is missing, in whole or in part."""
        return [model for model, rows in self.models.items() if any(row.unpriced for row in rows.values())]

    def of_model(self, model: str, purpose: str) -> RequestStats:
        return self.models.setdefault(model, {}).setdefault(purpose, RequestStats())

    def of_tool(self, name: str) -> ToolStats:
        return self.tools.setdefault(name, ToolStats())


def total(rows: Iterable[RequestStats]) -> RequestStats:
    return RequestStats(*map(sum, zip(*map(astuple, rows), strict=True)))


def in_dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 1 or round(amount, 2) == amount else f"${amount:.4f}"
