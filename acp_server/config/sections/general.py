"""`general`."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from acp_server.config.sections.base import Section


def _spelling(value: object) -> object:
    name = str(value).strip().lower().replace("-", "_").replace("autoedit", "auto_edit")
    if name == "yolo":
        raise ValueError("YOLO can only be chosen with --yolo or in the editor")
    return name


class Checkpointing(Section):
    enabled: bool = False


class General(Section):
    checkpointing: Checkpointing = Checkpointing.model_construct()
    max_attempts: Annotated[int, Field(ge=1, le=10)] = 5
    default_approval_mode: Annotated[Literal["default", "auto_edit", "plan"], BeforeValidator(_spelling)] = "default"
