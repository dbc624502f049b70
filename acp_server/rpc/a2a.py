"""What our A2A server and our A2A client agree on beyond the protocol. Needs no SDK."""

import importlib.util
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

MAX_CHOICES = 20


def missing_extra() -> str:
    """What to tell the user if the SDK is not installed, and otherwise nothing."""
    if importlib.util.find_spec("a2a"):
        return ""
    from acp_server.base.installation import how_to_add

    return f"the `a2a` extra is not installed; {how_to_add('a2a')}"


class _Data(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Choice(_Data):
    id: str
    label: str
    allows: bool
    lasting: bool = False


class Approval(_Data):
    """A question about a tool call. From the server, with the state input-required."""

    type: Literal["approval"]
    id: str
    tool: str
    title: str
    details: str = Field(description="The command or the diff, as plain text.")
    options: list[Choice] = Field(min_length=1, max_length=MAX_CHOICES)


class Answer(_Data):
    """The answer to an `Approval`. From the client, in its next message on the task."""

    type: Literal["answer"]
    id: str = Field(description="The approval's.")
    option: str


class ToolCall(_Data):
    """The progress of a tool call. From the server, with the state working."""

    type: Literal["tool_call"]
    id: str
    tool: str
    title: str
    state: Literal["started", "completed", "failed"]
