"""What v2 adds to the requests."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from acp_server.acp import params
from acp_server.config.validation import CamelModel

MAX_KEY_LENGTH = 255


def _not_offered(value: Any) -> None:
    if value is not None:
        raise ValueError("this agent takes none; put instructions in GEMINI.md")


class NewSession(params.NewSession):
    system_prompt: Annotated[Any, AfterValidator(_not_offered)] = None


class FromStart(CamelModel):
    type: Literal["start"]


class Resume(NewSession, params.Reopen):
    replay_from: FromStart | None = None


class Retry(CamelModel):
    idempotency_key: str | None = Field(default=None, min_length=1, max_length=MAX_KEY_LENGTH)
