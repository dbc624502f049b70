"""What a check of `acp-server doctor` reports."""

import enum

from acp_server.base.values import value_type


class Status(enum.Enum):
    OK = "ok"
    NOTE = "note"  # worth knowing, but the agent works
    BROKEN = "FAIL"


@value_type
class Finding:
    status: Status
    subject: str
    fact: str
    remedy: str = ""
