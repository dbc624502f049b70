"""What the agent tells its front end."""

from collections.abc import Sequence
from enum import StrEnum

from acp_server.base.display import Card
from acp_server.base.values import value_type
from acp_server.conversations.entries import Link, Unfinished
from acp_server.conversations.plans import Step
from acp_server.models.wire import Blob, Json
from acp_server.workspace.numbering import unnumbered


def output_for_programs(card: Card | None, text: str) -> str:
    """What the model was told of a call, less the line numbers of a read."""
    return unnumbered(text) if card and card.tool in ("read_file", "read_many_files") else text


class Stop(StrEnum):
    """Why a turn ended."""

    END_TURN = "end_turn"
    MAX_TOKENS = "max_tokens"
    MAX_STEPS = "max_turn_requests"
    REFUSAL = "refusal"
    CANCELLED = "cancelled"


@value_type
class Asked:
    """The user's own words. Only a replay has these."""

    shown: Sequence[str | Link]
    media: Sequence[Blob] = ()


@value_type
class Said:
    """A piece of the answer, in Markdown."""

    text: str


@value_type
class Thought:
    text: str


@value_type
class Notice:
    """A sentence or two from us, not from the model. Plain text, with code in backticks."""

    text: str
    topic: str = ""  # if the notice just before had the same, this one makes it out of date


@value_type
class CallStarted:
    card: Card
    args: Json
    running: bool  # or else waiting for the user


@value_type
class CallRunning:
    """The call was approved, or has more to show."""

    card: Card


@value_type
class CallEnded:
    card: Card
    failed: bool
    text: str = ""  # what the model was told
    ran_program: bool = False  # so that a failure is the program's, and not a refusal
    media: Sequence[Blob] = ()  # what the model was shown


@value_type
class ControlsChanged:
    pass


@value_type
class CommandsChanged:
    pass


@value_type
class ContextUsed:
    """Tokens in the last request and its answer, and in the model's window."""

    used: int
    size: int
    dollars: float | None = None  # that the whole conversation has cost, if any of it is known
    cached_share: float = 0  # of the input of all its steps


@value_type
class Compacted:
    summary: str


@value_type
class TitleChanged:
    title: str


@value_type
class PlanChanged:
    """The whole plan of work, as it is now."""

    steps: Sequence[Step]


Event = (
    Asked
    | Unfinished  # only in a replay: live, it is how the prompt ends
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
