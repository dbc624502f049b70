"""The settings that commands obey."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from pathlib import Path

from acp_server.base.environment import VariableFilter
from acp_server.base.values import value_type

_SWITCHES: dict[object, bool] = dict.fromkeys(("true", "1", "yes", "on"), True)
_SWITCHES |= dict.fromkeys(("false", "0", "no", "off"), False)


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


def sandbox_request(*wishes: str | bool | None) -> str | bool | None:
    """The first wish that is given decides. A plain yes leaves the choice of back end to a later one."""
    words = (wish.strip().lower() if isinstance(wish, str) else wish for wish in wishes)
    given = [_SWITCHES.get(word, word) for word in words if word is not None and word != ""]
    if given and given[0] is True:
        return next((wish for wish in given if isinstance(wish, str)), True)
    return given[0] if given else None
