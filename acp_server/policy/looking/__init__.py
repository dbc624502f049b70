"""Where the commands that only look would look, and whether they may do so unasked. This reads the disk, and blocks."""

from acp_server.policy.looking.line import survey
from acp_server.policy.looking.scope import LookScope

__all__ = ["LookScope", "survey"]
