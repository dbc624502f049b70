"""The settings that commands obey."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from pathlib import Path

from acp_server.base.environment import VariableFilter
from acp_server.base.values import value_type


@value_type
class ShellOptions:
    inactivity_timeout: float = 300  # tools.shell.inactivityTimeout, in seconds; 0 or less means none
    variables: VariableFilter = field(default_factory=VariableFilter)
    sandbox: str | bool | None = None  # a back end's name; True for any; None for any, or none if there is none
    network: bool = True
    allowed_paths: Sequence[Path] = ()  # tools.sandboxAllowedPaths
    image: str = ""  # tools.sandbox.image

    def with_image(self, env: Mapping[str, str]) -> dict[str, str]:
        """The variables that choose a back end. GEMINI_SANDBOX_IMAGE beats the setting."""
        image = env.get("GEMINI_SANDBOX_IMAGE") or self.image
        return {**env, "GEMINI_SANDBOX_IMAGE": image} if image else dict(env)
