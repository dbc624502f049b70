"""What a conversation's log holds. The model's history and the editor's replay both derive from these."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from acp_server.conversations.checkpoints import Checkpoint
from acp_server.conversations.compaction import Compaction
from acp_server.conversations.display import Card
from acp_server.models.reply import Usage
from acp_server.models.wire import Blob, Part


@dataclass(frozen=True)
class Link:
    uri: str
    name: str


@dataclass(frozen=True)
class Prompted:
    """`shown` is what the user wrote. `parts` is what the model gets: nothing, for a command that we answer."""

    shown: Sequence[str | Link]
    parts: Sequence[Part]
    type: Literal["prompted"] = "prompted"


@dataclass(frozen=True)
class Replied:
    parts: Sequence[Part]
    model: str
    usage: Usage = field(default_factory=Usage)
    type: Literal["replied"] = "replied"


@dataclass(frozen=True)
class CallFinished:
    """The result of call number `index` of the last reply. A call that was never announced has no card."""

    index: int
    text: str
    failed: bool = False
    media: Sequence[Blob] = ()
    card: Card | None = None
    type: Literal["call_finished"] = "call_finished"


@dataclass(frozen=True)
class Reminded:
    """Words for the model alone."""

    text: str
    type: Literal["reminded"] = "reminded"


@dataclass(frozen=True)
class Noted:
    """Words for the user alone: a notice, or a command's answer in Markdown."""

    text: str
    is_answer: bool = False
    type: Literal["noted"] = "noted"


@dataclass(frozen=True)
class Retracted:
    """The API would not take the latest input, so it is not sent again."""

    type: Literal["retracted"] = "retracted"


@dataclass(frozen=True)
class Unsigned:
    """The API no longer accepts the thought signatures so far."""

    type: Literal["unsigned"] = "unsigned"


@dataclass(frozen=True)
class Rewound:
    """The conversation is again as it was when the log held `to` entries. 0 clears it; a later one can undo this."""

    to: int
    type: Literal["rewound"] = "rewound"


Entry = Prompted | Replied | CallFinished | Reminded | Noted | Retracted | Unsigned | Rewound | Compaction | Checkpoint
