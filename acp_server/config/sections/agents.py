"""`agents`."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field

from acp_server.config.sections.base import Mark, Merge, Section, Strings, Trimmed
from acp_server.config.validation import CamelModel

Turns = Annotated[int, Field(ge=1, le=10_000)]
Minutes = Annotated[float, Field(gt=0, le=24 * 60)]
Temperature = Annotated[float, Field(ge=0, le=2)]


class Sampling(CamelModel):
    temperature: Temperature | None = None


class ModelOverride(CamelModel):
    model: Trimmed | None = None
    generate_content_config: Sampling = Sampling.model_construct()


class RunOverride(CamelModel):
    max_turns: Turns | None = None
    max_time_minutes: Minutes | None = None


class Override(CamelModel):
    enabled: bool | None = None
    sampling: ModelOverride = Field(default=ModelOverride.model_construct(), alias="modelConfig")
    run_config: RunOverride = RunOverride.model_construct()


class Browser(Section):
    session_mode: Literal["persistent", "isolated", "existing"] = "persistent"
    headless: bool = False
    profile_path: Trimmed = ""
    allowed_domains: Annotated[Strings, Mark.GUARD] = ("github.com", "*.google.com", "localhost")
    max_actions_per_task: Annotated[Turns, Mark.GUARD] = 100
    confirm_sensitive_actions: Annotated[bool, Mark.GUARD] = False
    block_file_uploads: Annotated[bool, Mark.GUARD] = False


class Agents(Section):
    overrides: Annotated[Mapping[str, Override], Merge.BY_NAME] = Field(default={})
    browser: Browser = Browser.model_construct()
