"""The settings that commands obey."""

from collections.abc import Collection
from dataclasses import dataclass


@dataclass(frozen=True)
class ShellOptions:
    inactivity_timeout: float = 300  # tools.shell.inactivityTimeout, in seconds; 0 or less means none
    redact_environment: bool = True  # security.environmentVariableRedaction.enabled
    allowed_variables: Collection[str] = ()  # security.environmentVariableRedaction.allowed
    blocked_variables: Collection[str] = ()  # security.environmentVariableRedaction.blocked
