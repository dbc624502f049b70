"""Log entries that shorten the model's history. What the user sees stays whole."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Summarised:
    """The summary stands in for all but the last `kept` replies."""

    summary: str
    kept: int
    type: Literal["summarised"] = "summarised"


Compaction = Summarised
