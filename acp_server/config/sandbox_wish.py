"""Which sandbox the flag, the variable and the settings ask for."""

from acp_server.config.configuration import Configuration
from acp_server.config.sections.tools import SandboxSettings

_SWITCHES: dict[object, bool] = dict.fromkeys(("true", "1", "yes", "on"), True)
_SWITCHES |= dict.fromkeys(("false", "0", "no", "off"), False)


def sandbox_wish(configuration: Configuration, flag: str | bool | None) -> str | bool | None:
    """A back end's name; True for any; False for none; None for any, or none if there is none."""
    settings, wish = configuration.settings, configuration.settings.tools.sandbox
    if isinstance(wish, SandboxSettings):
        wish = wish.enabled and (wish.command.strip() or True)
    return sandbox_request(
        flag, configuration.env.get("GEMINI_SANDBOX"), wish, settings.security.tool_sandboxing or None
    )


def sandbox_request(*wishes: str | bool | None) -> str | bool | None:
    """The first wish that is given decides. A plain yes leaves the choice of back end to a later one."""
    words = (wish.strip().lower() if isinstance(wish, str) else wish for wish in wishes)
    given = [_SWITCHES.get(word, word) for word in words if word is not None and word != ""]
    if given and given[0] is True:
        return next((wish for wish in given if isinstance(wish, str)), True)
    return given[0] if given else None
