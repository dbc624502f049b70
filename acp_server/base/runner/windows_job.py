"""A job object, which holds this process and all that it starts, and ends them when its last handle closes."""

import ctypes
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

assert sys.platform == "win32"

_ACCOUNTING_INFORMATION = 1
_EXTENDED_LIMIT_INFORMATION = 9
_KILL_ON_JOB_CLOSE = 0x2000
_SAME_ACCESS = 2
_UTF_8 = 65001

kernel = ctypes.WinDLL("kernel32", use_last_error=True)
kernel.CreateJobObjectW.restype = kernel.GetCurrentProcess.restype = kernel.OpenProcess.restype = ctypes.c_void_p


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, of which only the flags are set."""

    _fields_ = (
        ("time_limits", ctypes.c_int64 * 2),
        ("flags", ctypes.c_uint32),
        ("working_set", ctypes.c_size_t * 2),
        ("process_limit", ctypes.c_uint32),
        ("affinity", ctypes.c_size_t),
        ("classes", ctypes.c_uint32 * 2),
        ("io_counters", ctypes.c_uint64 * 6),
        ("memory", ctypes.c_size_t * 4),
    )


class _Accounting(ctypes.Structure):
    """JOBOBJECT_BASIC_ACCOUNTING_INFORMATION."""

    _fields_ = (
        ("times", ctypes.c_int64 * 4),
        ("page_faults", ctypes.c_uint32),
        ("started", ctypes.c_uint32),
        ("running", ctypes.c_uint32),
        ("terminated", ctypes.c_uint32),
    )


class Job:
    def __init__(self) -> None:
        self._job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        self._this_process = ctypes.c_void_p(kernel.GetCurrentProcess())
        limits = _Limits(flags=_KILL_ON_JOB_CLOSE)
        size = ctypes.sizeof(limits)
        if not (
            kernel.SetInformationJobObject(self._job, _EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), size)
            and kernel.AssignProcessToJobObject(self._job, self._this_process)
        ):
            raise ctypes.WinError(ctypes.get_last_error())

    def start(self, argv: Sequence[str], **options: Any) -> "subprocess.Popen[bytes]":
        """Start a program in our console, which is hidden and not the user's. Programs print in its code page."""
        kernel.SetConsoleOutputCP(_UTF_8)
        is_batch_file = argv[0].lower().endswith((".cmd", ".bat"))
        return subprocess.Popen(_through_cmd(argv) if is_batch_file else argv, **options)

    def others(self) -> int:
        """How many processes run in it, besides this one."""
        count = _Accounting()
        size = ctypes.sizeof(count)
        kernel.QueryInformationJobObject(self._job, _ACCOUNTING_INFORMATION, ctypes.byref(count), size, None)
        return max(int(count.running) - 1, 0)

    def leave_to(self, process: ctypes.c_void_p) -> None:
        """Let whatever still runs outlive us, until that process ends."""
        if self.others():
            theirs = ctypes.byref(ctypes.c_void_p())
            kernel.DuplicateHandle(self._this_process, self._job, process, theirs, 0, False, _SAME_ACCESS)


def _through_cmd(argv: Sequence[str]) -> str:
    """The line for a batch file, such as `npx.cmd`. Quoted as for a program, an `&` in a URL would begin a command."""
    if any("\n" in word or "\r" in word for word in argv):
        raise ValueError("a batch file takes no argument with a line break")
    cmd = os.path.join(os.environ["SYSTEMROOT"], "System32", "cmd.exe")
    return f'"{cmd}" /d /v:off /s /c "{" ".join(map(_quoted_for_cmd, argv))}"'


def _quoted_for_cmd(word: str) -> str:
    if re.fullmatch(r"[\w@+./:\\-]+", word):
        return word
    # cmd knows no escape within quotes, but the program takes two quotes for one.
    return '"' + re.sub(r'(\\*)("|$)', r"\1\1\2\2", word) + '"'
