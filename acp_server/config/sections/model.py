"""`model`."""

from typing import Annotated

from pydantic import Field

from acp_server.config.sections.base import Section


class ModelSettings(Section):
    name: str | None = None
    max_session_turns: int = -1
    disable_loop_detection: bool = False
    compression_threshold: Annotated[float, Field(gt=0, le=1)] = 0.5
    request_timeout_ms: Annotated[int, Field(gt=0)] | None = None
