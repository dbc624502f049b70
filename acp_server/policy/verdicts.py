"""What the gate asks of a policy, and what it gets back."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import field
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal, Protocol

from acp_server.base.values import value_type
from acp_server.policy.modes import Mode


class Decision(StrEnum):
    ALLOW = "allow"
    ASK = "ask_user"
    DENY = "deny"


class Exposure(str):
    """Why a look must ask whatever prefix was approved: it reaches a secret, hidden or outside file."""


@value_type
class Action:
    """A tool call, as far as a policy is concerned."""

    tool: str
    mode: Mode
    args: Mapping[str, Any] = field(default_factory=dict)
    paths: Sequence[Path] = ()
    only_looks: bool = False
    mcp_server: str | None = None
    mcp_tool: str | None = None  # the server's own name for it
    annotations: Mapping[str, Any] = field(default_factory=dict)
    subagent: str | None = None
    moves: bool = False  # the tool moves or deletes files, so the rules for edits apply to it
    edits: Sequence[Path] = ()  # each is judged as an edit of it would be
    reads: Sequence[Path] = ()  # files whose text it puts under another name
    secrets: str = ""  # a sentence, if it would show, move or overwrite secrets
    edits_by_path: bool = False  # the tool's calls have `parts`
    parts: "Sequence[Action]" = ()  # calls of the plain file tools that do the same, and are judged in its place
    part_of: str | None = None  # the tool whose call this is a part of


@value_type
class Grant:
    """A lasting approval that the user may give."""

    id: Literal["conversation", "project"]  # how long it lasts
    scope: str  # exactly what it covers, in words that follow "Allow"
    give: Callable[[], None]


@value_type
class Verdict:
    decision: Decision
    reason: str = ""  # plain text: for the model when denied, for the user when asked
    grants: Sequence[Grant] = ()


class Policy(Protocol):
    def hides(self, action: Action) -> bool:
        """Whether this tool is denied whatever its arguments, so that the model need not know of it."""
        ...

    def edition(self) -> object:
        """Stands for all by which `hides` answers, besides the action."""
        ...

    def withholds(self, action: Action) -> bool:
        """Whether a rule keeps these paths, which a search came upon, from being read unasked."""
        ...

    def restrictions(self, action: Action) -> Hashable:
        """Stands for the rules by which `withholds` answers, and is false if it withholds nothing."""
        ...

    async def judge(self, action: Action) -> Verdict: ...
