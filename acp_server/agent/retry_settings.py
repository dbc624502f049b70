"""Gives the sampler the user's limits on waits and retries."""

import dataclasses
from collections.abc import Callable

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Plugin
from acp_server.models.retry_limits import RetryLimits


class ConfiguredRetryLimits(Plugin):
    def __init__(self, attempts: Callable[[], int], timeout_ms: Callable[[], int | None]) -> None:
        self._attempts, self._timeout_ms = attempts, timeout_ms

    def retry_limits(self, agent: Agent, retry_limits: RetryLimits) -> RetryLimits:
        timeout = self._timeout_ms()
        stall_seconds = timeout / 1000 if timeout else retry_limits.stall_seconds
        return dataclasses.replace(retry_limits, attempts=self._attempts(), stall_seconds=stall_seconds)
