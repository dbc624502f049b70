"""`general`."""

from typing import Annotated, Literal

from pydantic import BeforeValidator

from acp_server.config.sections.base import Section


def _spelling(value: object) -> object:
    name = str(value).strip().lower().replace("-", "_").replace("autoedit", "auto_edit")
    if name == "yolo":
        raise ValueError("YOLO can only be chosen with --yolo or in the editor")
    return name


class General(Section):
    default_approval_mode: Annotated[Literal["default", "auto_edit", "plan"], BeforeValidator(_spelling)] = "default"
