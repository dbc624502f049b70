"""What a conversation's log holds. The model's history, what it has seen of files, and the replay derive from it."""

from collections.abc import Sequence
from dataclasses import field
from typing import Annotated, Any, Literal

from pydantic import GetPydanticSchema

from acp_server.base.display import Card
from acp_server.base.values import value_type
from acp_server.conversations.checkpoints import Checkpoint
from acp_server.conversations.compaction import Compaction
from acp_server.conversations.plans import Planned, Tracked
from acp_server.models.custody import Extent
from acp_server.models.reply import Usage
from acp_server.models.wire import Blob, Part
from acp_server.workspace.seen import ShownText

#: A part is stored as it came, with fields that we do not know and faults that the history mends.
AnyPart = Annotated[Part, GetPydanticSchema(lambda _, schema_of: schema_of(dict[str, Any]))]


@value_type
class Link:
    uri: str
    name: str


@value_type
class Prompted:
    """`shown` is what the user wrote. `parts` is what the model gets: nothing, for a command that we answer."""

    shown: Sequence[str | Link]
    parts: Sequence[AnyPart]
    seen: Sequence[ShownText] = ()
    again: bool = False  # a retry of a prompt that was retracted, which the user wrote only once
    type: Literal["prompted"] = "prompted"


@value_type
class Replied:
    parts: Sequence[AnyPart]
    model: str
    usage: Usage = field(default_factory=Usage)
    type: Literal["replied"] = "replied"


@value_type
class CallFinished:
    """The result of call number `index` of the last reply. A call that was never announced has no card."""

    index: int
    text: str
    failed: bool = False
    media: Sequence[Blob] = ()
    card: Card | None = None
    seen: Sequence[ShownText] = ()
    type: Literal["call_finished"] = "call_finished"


@value_type
class Reminded:
    """Words for the model alone."""

    text: str
    seen: Sequence[ShownText] = ()
    type: Literal["reminded"] = "reminded"


@value_type
class Noted:
    """Words for the user alone: a notice, or a command's answer in Markdown."""

    text: str
    is_answer: bool = False
    topic: str = ""
    type: Literal["noted"] = "noted"


@value_type
class Unfinished:
    """A turn ended early: the user stopped it, it failed, or its front end went away. For the user alone."""

    outcome: Literal["stopped", "failed", "interrupted"]
    message: str
    needs_sign_in: bool = False
    type: Literal["unfinished"] = "unfinished"


@value_type
class Retracted:
    """The API would not take the latest input, so it is not sent again."""

    type: Literal["retracted"] = "retracted"


@value_type
class Unsigned:
    """The API no longer accepts the thought signatures so far."""

    type: Literal["unsigned"] = "unsigned"


@value_type
class Rewound:
    """The conversation is again as it was when the log held `to` entries. 0 clears it; a later one can undo this."""

    to: int
    type: Literal["rewound"] = "rewound"


@value_type
class Titled:
    title: str
    is_chosen: bool = False  # by the user, so that neither the agent nor a rewind replaces it
    type: Literal["titled"] = "titled"


@value_type
class Controlled:
    """The user's controls from here on. A rewind leaves them as they are."""

    mode: str
    model: str
    thinking: str
    own_model: bool = False  # only in logs with no `Entrusted`: `model` had led to one of the user's own
    type: Literal["controlled"] = "controlled"


@value_type
class Entrusted:
    """The user has chosen this provider, or said yes to it. A rewind leaves that as it is."""

    provider: str
    extent: Extent
    type: Literal["entrusted"] = "entrusted"


@value_type
class Spent:
    """What one request cost, in US dollars, if that is known. A rewind gives none of it back."""

    dollars: float
    model: str
    purpose: str
    type: Literal["spent"] = "spent"


@value_type
class ToolsLoaded:
    """Tools that are loaded on demand, which the model is offered from here on."""

    names: Sequence[str]
    type: Literal["tools_loaded"] = "tools_loaded"


Entry = (
    Prompted
    | Replied
    | CallFinished
    | Reminded
    | Noted
    | Unfinished
    | Retracted
    | Unsigned
    | Rewound
    | Titled
    | Controlled
    | Entrusted
    | Spent
    | ToolsLoaded
    | Planned
    | Tracked
    | Compaction
    | Checkpoint
)
