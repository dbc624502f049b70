"""`tools`."""

from typing import Annotated

from pydantic import FiniteFloat

from acp_server.config.sections.base import Mark, Merge, Section, Strings, Trimmed


class ShellSettings(Section):
    inactivity_timeout: FiniteFloat = 300


class SandboxSettings(Section):
    """The long form of `tools.sandbox`."""

    enabled: bool = True
    command: str = ""
    image: str = ""
    allowed_paths: Strings = ()
    network_access: bool | None = None


class Tools(Section):
    core: Annotated[Strings | None, Mark.GUARD] = None
    allowed: Strings = ()
    exclude: Annotated[Strings, Merge.UNION, Mark.GUARD] = ()
    confirmation_required: Annotated[Strings, Mark.GUARD] = ()
    sandbox: Annotated[bool | str | SandboxSettings | None, Mark.GUARD] = None
    sandbox_network_access: Annotated[bool | None, Mark.GUARD] = None
    sandbox_allowed_paths: Strings = ()
    discovery_command: Trimmed | None = None
    call_command: Trimmed | None = None
    truncate_tool_output_threshold: int = 40_000
    shell: ShellSettings = ShellSettings.model_construct()
