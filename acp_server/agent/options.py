"""What whoever starts the agent chooses for all of its sessions. On the command line, these are the flags."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from acp_server.base.values import value_type
from acp_server.policy.modes import Mode


@value_type
class SessionOptions:
    serves: Literal["editor", "a2a"] | None = None  # None in a script or a program, which is started for its task
    model: str | None = None
    max_cost: float | None = None  # US dollars for a conversation
    approval_mode: Mode | None = None
    sandbox: str | bool | None = None  # a back end's name; True for any; False for none
    policy: Sequence[str] = ()  # files or folders
    admin_policy: Sequence[str] = ()
    allowed_tools: Sequence[str] = ()
    allowed_mcp_server_names: Sequence[str] = ()
    include_directories: Sequence[str] = ()
    extensions: Sequence[str] = ()  # the only ones to use, or "none"
    worktree: str | None = None  # its name, or empty for one to each session. The host heeds it only for an editor
    skip_trust: bool = False
    debug: bool = False
    record_responses: Path | None = None
    fake_responses: Path | None = None
