"""`contextManagement`. It applies with `experimental.contextManagement` or `experimental.generalistProfile`."""

from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveInt

from acp_server.config.sections.base import Section


class HistoryWindow(Section):
    max_tokens: PositiveInt = 150_000
    retained_tokens: NonNegativeInt = 40_000


class MessageLimits(Section):
    normal_max_tokens: PositiveInt = 2_500
    retained_max_tokens: PositiveInt = 12_000
    normalization_head_ratio: Annotated[float, Field(ge=0, le=1)] = 0.25


class Distillation(Section):
    max_output_tokens: PositiveInt = 10_000
    summarization_threshold_tokens: PositiveInt = 20_000


class OutputMasking(Section):
    protection_threshold_tokens: NonNegativeInt = 50_000
    min_prunable_threshold_tokens: NonNegativeInt = 30_000
    protect_latest_turn: bool = True


class ToolOutputs(Section):
    distillation: Distillation = Distillation.model_construct()
    output_masking: OutputMasking = OutputMasking.model_construct()


class ContextManagement(Section):
    history_window: HistoryWindow = HistoryWindow.model_construct()
    message_limits: MessageLimits = MessageLimits.model_construct()
    tools: ToolOutputs = ToolOutputs.model_construct()
