"""`modelConfigs`. Entries are plain dictionaries, with the API's own names, so that they go out as they came in."""

from collections.abc import Mapping
from typing import Annotated, Literal, Required

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, with_config
from typing_extensions import TypedDict

from acp_server.config.sections.agents import Temperature
from acp_server.config.sections.base import Merge, Section, Trimmed

_CLOSED = with_config(ConfigDict(extra="forbid"))
_OPEN = with_config(ConfigDict(extra="allow"))  # Gemini CLI has more keys; they are named to the user, and not used
_Int32 = Annotated[int, Field(ge=-(2**31), lt=2**31)]
_Count = Annotated[int, Field(ge=1, lt=2**31)]
_Penalty = Annotated[float, Field(ge=-2, le=2)]
_Constant = Annotated[str, Field(pattern=r"^[A-Za-z_]+$")]
_Level = Literal["MINIMAL", "LOW", "MEDIUM", "HIGH", "minimal", "low", "medium", "high"]  # the schema lists both cases


@_CLOSED
class ThinkingConfig(TypedDict, total=False):
    includeThoughts: bool
    thinkingBudget: Annotated[int, Field(ge=-1, lt=2**31)]
    thinkingLevel: Annotated[_Level, BeforeValidator(lambda level: level.lower() if isinstance(level, str) else level)]


def _one_measure(thinking: ThinkingConfig) -> ThinkingConfig:
    if "thinkingBudget" in thinking and "thinkingLevel" in thinking:
        raise ValueError("Give thinkingBudget or thinkingLevel, since the API refuses both together")
    return thinking


@_CLOSED
class SafetySetting(TypedDict, total=False):
    category: Required[_Constant]
    threshold: Required[_Constant]
    method: _Constant


@_OPEN
class GenerateContentConfig(TypedDict, total=False):
    """Only these keys are sent. None of them can change a request's address, headers, tools or instructions."""

    temperature: Temperature
    topP: Annotated[float, Field(ge=0, le=1)]
    topK: _Count
    maxOutputTokens: _Count
    stopSequences: list[Annotated[str, Field(min_length=1)]]
    presencePenalty: _Penalty
    frequencyPenalty: _Penalty
    seed: _Int32
    mediaResolution: _Constant
    thinkingConfig: Annotated[ThinkingConfig, AfterValidator(_one_measure)]
    safetySettings: list[SafetySetting]


@_CLOSED
class ModelConfig(TypedDict, total=False):
    model: Trimmed
    generateContentConfig: GenerateContentConfig


@_CLOSED
class ModelAlias(TypedDict, total=False):
    extends: Trimmed
    modelConfig: ModelConfig


@_OPEN
class ModelMatch(TypedDict, total=False):
    model: Trimmed
    overrideScope: Trimmed


@_CLOSED
class ModelConfigOverride(TypedDict):
    match: ModelMatch
    modelConfig: ModelConfig


class ModelConfigs(Section):
    aliases: Annotated[Mapping[str, ModelAlias], Merge.BY_NAME] = Field(default={})
    custom_aliases: Annotated[Mapping[str, ModelAlias], Merge.BY_NAME] = Field(default={})
    overrides: tuple[ModelConfigOverride, ...] = ()
    custom_overrides: tuple[ModelConfigOverride, ...] = ()
