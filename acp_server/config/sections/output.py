"""`output`."""

from typing import Annotated, Literal

from pydantic import BeforeValidator

from acp_server.config.sections.base import Section


class Output(Section):
    format: Annotated[
        Literal["text", "json", "stream-json"], BeforeValidator(lambda name: str(name).strip().lower())
    ] = "text"
