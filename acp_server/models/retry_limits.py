"""How long to wait for a model, and how often to ask it again."""

import random
from typing import TYPE_CHECKING

from acp_server.base.values import value_type

if TYPE_CHECKING:
    from acp_server.config.settings import Settings

CONNECT_SECONDS = 20
SILENCE_SECONDS = 600  # a model may think for minutes before it sends anything
MAX_PAUSE_SECONDS = 30  # on top of the delay that the API asks for


@value_type
class RetryLimits:
    attempts: int = 5
    stall_seconds: float = 300
    first_pause_seconds: float = 0.5

    @classmethod
    def of(cls, settings: "Settings") -> "RetryLimits":
        timeout_ms = settings.model.request_timeout_ms
        return cls(settings.general.max_attempts, timeout_ms / 1000 if timeout_ms else cls.stall_seconds)

    def pause_after(self, failures: int) -> float:
        """The seconds to wait, with jitter, so that clients which failed together do not return together."""
        return min(self.first_pause_seconds * 3.0 ** (failures - 1), MAX_PAUSE_SECONDS) * random.uniform(0.5, 1)
