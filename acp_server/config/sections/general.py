"""`general`."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from acp_server.config.sections.base import Section, Trimmed

_SECONDS = {"h": 3600, "d": 86_400, "w": 7 * 86_400, "m": 30 * 86_400}


def seconds_in(period: str) -> int:
    if not (found := re.fullmatch(r"\s*([1-9][0-9]{0,8})\s*([hdwm])\s*", period.lower())):
        raise ValueError('must be a number of hours, days, weeks or months, such as "24h", "30d", "2w" or "6m"')
    return int(found[1]) * _SECONDS[found[2]]


def _period(period: str) -> str:
    seconds_in(period)
    return period


def _spelling(value: object) -> object:
    name = str(value).strip().lower().replace("-", "_").replace("autoedit", "auto_edit")
    if name == "yolo":
        raise ValueError("YOLO can only be chosen with --yolo or in a chat")
    return name


class Checkpointing(Section):
    enabled: bool = True


class Plan(Section):
    enabled: bool = True
    directory: Trimmed | None = None
    model_routing: bool = True


class SessionRetention(Section):
    enabled: bool | None = None
    max_age: Annotated[str, AfterValidator(_period)] | None = None
    max_count: Annotated[int, Field(ge=1)] | None = None
    min_retention: Annotated[str, AfterValidator(_period)] = "1d"

    @property
    def applies(self) -> bool:
        """Whether old conversations are deleted.

        A limit is needed as well as the switch, so that a mistyped limit deletes nothing.
        """
        return self.enabled is not False and bool(self.max_age or self.max_count)


class General(Section):
    session_retention: SessionRetention = SessionRetention.model_construct()
    plan: Plan = Plan.model_construct()
    checkpointing: Checkpointing = Checkpointing.model_construct()
    topic_update_narration: bool = True
    vim_mode: bool = False
    max_attempts: Annotated[int, Field(ge=1, le=10)] = 5
    default_approval_mode: Annotated[
        Literal["default", "auto_edit", "sandboxed", "draft", "plan"], BeforeValidator(_spelling)
    ] = "default"
