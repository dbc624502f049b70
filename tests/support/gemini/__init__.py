"""A loopback Gemini API that gives scripted replies, and refuses what the real one refuses."""

from tests.support.gemini.model import Model
from tests.support.gemini.replies import (
    Reply,
    blocked,
    call,
    continued,
    dropped,
    fail,
    fail_midstream,
    finish,
    held,
    quota_failure,
    raw,
    read,
    replace,
    retry_info,
    say,
    shell,
    think,
    together,
    write,
)
from tests.support.gemini.signatures import SKIP_SIGNATURE

__all__ = [
    "SKIP_SIGNATURE",
    "Model",
    "Reply",
    "blocked",
    "call",
    "continued",
    "dropped",
    "fail",
    "fail_midstream",
    "finish",
    "held",
    "quota_failure",
    "raw",
    "read",
    "replace",
    "retry_info",
    "say",
    "shell",
    "think",
    "together",
    "write",
]
