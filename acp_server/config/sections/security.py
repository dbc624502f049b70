"""`security`."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator

from acp_server.config.sections.base import Mark, Section, Strings, Trimmed

AuthType = Literal["gemini-api-key", "gateway", "vertex-ai", "oauth-personal", "compute-default-credentials"]


def _expressions(patterns: tuple[str, ...]) -> tuple[str, ...]:
    for pattern in patterns:
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None
    return patterns


class Auth(Section):
    selected_type: AuthType | None = None
    enforced_type: Annotated[Trimmed | None, Mark.GUARD] = None  # an unknown type must refuse, not lapse


class FolderTrust(Section):
    enabled: bool = True


class Redaction(Section):
    enabled: bool = True
    allowed: Strings = ()
    blocked: Annotated[Strings, Mark.GUARD] = ()


class Security(Section):
    disable_yolo_mode: Annotated[bool, Mark.GUARD] = False
    disable_always_allow: Annotated[bool, Mark.GUARD] = False
    enable_permanent_tool_approval: bool = True
    enable_conseca: Annotated[bool, Mark.GUARD] = False
    tool_sandboxing: Annotated[bool, Mark.GUARD] = False
    block_git_extensions: Annotated[bool, Mark.GUARD, Mark.NOT_PROJECT] = False
    allowed_extensions: Annotated[Strings, AfterValidator(_expressions), Mark.GUARD, Mark.NOT_PROJECT] = ()
    auth: Auth = Auth.model_construct()
    folder_trust: Annotated[FolderTrust, Mark.NOT_PROJECT] = FolderTrust.model_construct()
    environment_variable_redaction: Redaction = Redaction.model_construct()
