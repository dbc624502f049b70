"""Our own folders, which are private to the user, and Gemini CLI's, which we read where they are."""

import os
from pathlib import Path

import platformdirs

from acp_server import NAME


def state_dir() -> Path:
    """Holds credentials, approvals and conversations."""
    return platformdirs.user_data_path(NAME, appauthor=False)


def log_dir() -> Path:
    return platformdirs.user_log_path(NAME, appauthor=False)


def gemini_dir() -> Path:
    """The user's `.gemini` folder. `GEMINI_CLI_HOME` names its parent."""
    return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home()) / ".gemini"
