"""The limits that the history is kept within, as settings give them. Pure."""

import functools
from dataclasses import field
from typing import TypeVar

from acp_server.base.values import value_type
from acp_server.config.sections.base import Section
from acp_server.config.sections.context_management import Distillation, HistoryWindow, MessageLimits, OutputMasking
from acp_server.config.settings import Settings

_GENERALIST_WINDOW = {"max_tokens": 150_000, "retained_tokens": 80_000}
_GENERALIST_MESSAGES = {"normal_max_tokens": 3_000, "retained_max_tokens": 30_000, "normalization_head_ratio": 0.15}

S = TypeVar("S", bound=Section)


@value_type
class Managed:
    """What context management adds."""

    window: HistoryWindow
    messages: MessageLimits
    distillation: Distillation


@value_type
class Budget:
    threshold: float  # of the model's window
    output_characters: int  # no limit if 0 or less
    masking: OutputMasking = field(default_factory=functools.cache(OutputMasking.model_construct))
    managed: Managed | None = None


def budget_from(settings: Settings) -> Budget:
    threshold, characters = settings.model.compression_threshold, settings.tools.truncate_tool_output_threshold
    if not (settings.experimental.context_management or settings.experimental.generalist_profile):
        return Budget(threshold, characters)
    section = settings.context_management
    window, messages = section.history_window, section.message_limits
    if settings.experimental.generalist_profile:
        window, messages = _preset(window, _GENERALIST_WINDOW), _preset(messages, _GENERALIST_MESSAGES)
    managed = Managed(window, messages, section.tools.distillation)
    return Budget(threshold, characters, section.tools.output_masking, managed)


def _preset(section: S, values: "dict[str, int] | dict[str, float]") -> S:
    """A key that the user has set wins."""
    return section.model_copy(update={key: values[key] for key in values.keys() - section.model_fields_set})
