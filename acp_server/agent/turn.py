"""What is known of the turn under way, and where plug-ins keep what they know of a call, a turn or an agent."""

from dataclasses import dataclass, field
from typing import TypeVar, cast

T = TypeVar("T")


class State:
    """Plug-ins' own records, one of each class, made at first use: `agent.turn.state[MyRecord].count += 1`."""

    def __init__(self) -> None:
        self._records: dict[type, object] = {}

    def __getitem__(self, kind: type[T]) -> T:
        if kind not in self._records:
            self._records[kind] = kind()
        return cast(T, self._records[kind])


@dataclass
class Turn:
    """One prompt and the steps that answer it. Whatever is kept here ends with it."""

    start: int = 0  # the place in the log at which it began
    steps: int = 0  # how many have begun; `before_step` sees 0 before the first
    state: State = field(default_factory=State)
