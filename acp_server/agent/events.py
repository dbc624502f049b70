"""What the agent tells its front end."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from acp_server.conversations.display import Card
from acp_server.conversations.entries import Link
from acp_server.conversations.plans import Step
from acp_server.models.wire import Blob, Json


class Stop(StrEnum):
    """Why a turn ended."""

    END_TURN = "end_turn"
    MAX_TOKENS = "max_tokens"
    MAX_STEPS = "max_turn_requests"
    REFUSAL = "refusal"
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class Asked:
    """The user's own words. Only a replay has these."""

    shown: Sequence[str | Link]
    media: Sequence[Blob] = ()


@dataclass(frozen=True)
class Said:
    """A piece of the answer, in Markdown."""

    text: str


@dataclass(frozen=True)
class Thought:
    text: str


@dataclass(frozen=True)
class Notice:
    """A sentence or two from us, not from the model. Plain text, with code in backticks."""

    text: str


@dataclass(frozen=True)
class CallStarted:
    card: Card
    args: Json
    running: bool  # or else waiting for the user


@dataclass(frozen=True)
class CallRunning:
    """The call was approved, or has more to show."""

    card: Card


@dataclass(frozen=True)
class CallEnded:
    card: Card
    failed: bool
    text: str = ""  # what the model was told


@dataclass(frozen=True)
class ControlsChanged:
    pass


@dataclass(frozen=True)
class CommandsChanged:
    pass


@dataclass(frozen=True)
class ContextUsed:
    """Tokens in the last request and its answer, and in the model's window."""

    used: int
    size: int


@dataclass(frozen=True)
class Compacted:
    summary: str


@dataclass(frozen=True)
class TitleChanged:
    title: str


@dataclass(frozen=True)
class PlanChanged:
    """The whole plan of work, as it is now."""

    steps: Sequence[Step]


Event = (
    Asked
    | ContextUsed
    | Compacted
    | TitleChanged
    | PlanChanged
    | Said
    | Thought
    | Notice
    | CallStarted
    | CallRunning
    | CallEnded
    | ControlsChanged
    | CommandsChanged
)
