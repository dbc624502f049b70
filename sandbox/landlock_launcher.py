"""Puts itself under Landlock, then becomes the command.

It starts once per command, as a top-level module, so it imports nothing of ours and little else.
Arguments: `online` or `offline`; any number of rules; `--`; the command. A rule is a mark and a real path: `+WRITABLE`,
`=READABLE`, `-HIDDEN`, `~SOCKETS` that cannot be reached, or `@TMPDIR`, which is made if need be.
"""

import _signal as signal  # type: ignore[import-not-found]  # `signal` adds enums, which are slow to import
import ctypes
import os
import sys

# The first version of the kernel's interface that can do each thing.
ABI_RENAME = 2
ABI_TRUNCATE = 3
ABI_TCP = 4
ABI_SCOPES = 6
ABI_UNIX_SOCKETS = 9
ABI_UDP = 10

# From <linux/landlock.h>.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_GET_VERSION = _PATH_BENEATH = 1
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 1 << 1, 1 << 2, 1 << 3
_TRUNCATE, _RESOLVE_UNIX = 1 << 14, 1 << 16
_CHANGE_FOLDER = (1 << 14) - (1 << 4)  # REMOVE_DIR to REFER
_TCP, _UDP = 0b0011, 0b1100
_SCOPE_ABSTRACT_SOCKETS, _SCOPE_SIGNALS = 1, 2

_READ = _EXECUTE | _READ_FILE
_WRITE = _WRITE_FILE | _TRUNCATE | _CHANGE_FOLDER
_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITY_VERSION_3 = 0x20080522
_CANNOT_RUN = 126

_libc = ctypes.CDLL(None, use_errno=True) if sys.platform == "linux" else None


def _call(function: str, *arguments: int | bytes | None) -> int:
    assert _libc
    result: int = _libc[function](*(ctypes.c_long(each) if isinstance(each, int) else each for each in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _pack(size: int, *numbers: int) -> bytes:
    return b"".join(number.to_bytes(size, sys.byteorder) for number in numbers)


def abi() -> int:
    """Raises `OSError` if the kernel has no Landlock."""
    return _call("syscall", _CREATE_RULESET, None, 0, _GET_VERSION)


class _Ruleset:
    def __init__(self, offline: bool) -> None:
        version = abi()

        def since(first: int, bits: int) -> int:
            return bits if version >= first else 0

        self._handled = _TRUNCATE - 1 | since(ABI_TRUNCATE, _TRUNCATE) | since(ABI_UNIX_SOCKETS, _RESOLVE_UNIX)
        network = _TCP | since(ABI_UDP, _UDP) if offline else 0
        scopes = since(ABI_SCOPES, _SCOPE_SIGNALS | (_SCOPE_ABSTRACT_SOCKETS if offline else 0))
        attributes = _pack(8, self._handled, network, scopes)
        self._fd = _call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)

    def allow(self, path: str, rights: int) -> None:
        if sys.platform != "linux":
            raise OSError("Only Linux has Landlock.")
        try:
            fd = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:
            return  # gone since it was listed, or out of the user's reach anyway
        if not os.path.isdir(fd):
            rights &= ~_CHANGE_FOLDER
        if rights := rights & self._handled:
            _call("syscall", _ADD_RULE, self._fd, _PATH_BENEATH, _pack(8, rights) + _pack(4, fd), 0)
        os.close(fd)

    def allow_except(self, path: str, rights: int, excepted: dict[str, int]) -> None:
        """Rules only ever add rights, so a right is kept from a path by giving it to everything beside that path."""
        rights &= self._handled & ~excepted.get(path, 0)
        prefix = path.rstrip("/") + "/"
        inside = {each: kept for each, kept in excepted.items() if each.startswith(prefix)}
        contested = 0
        for kept in inside.values():
            contested |= kept & rights
        self.allow(path, rights & ~contested)
        if contested and os.access(path, os.R_OK):
            for name in os.listdir(path):
                self.allow_except(prefix + name, contested, inside)

    def enforce(self) -> None:
        _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        _call("syscall", _RESTRICT_SELF, self._fd, 0)
        # Root's capabilities reach past file rules, to kernel modules and raw sockets.
        _call("capset", _pack(4, _CAPABILITY_VERSION_3, 0), bytes(24))


def _original_environment() -> dict[bytes, bytes]:
    """Python may have added LC_CTYPE to its own."""
    with open("/proc/self/environ", "rb") as file:
        return dict(pair.partition(b"=")[::2] for pair in file.read().split(b"\0") if pair)


def _make_own_folder(path: str) -> bool:
    """False if another user was there first."""
    os.makedirs(path, 0o700, exist_ok=True)
    return sys.platform == "linux" and os.lstat(path).st_uid == os.getuid()


def main(network: str, *arguments: str) -> None:
    rules, command = arguments[: arguments.index("--")], arguments[arguments.index("--") + 1 :]
    kept_from = {"-": _READ | _RESOLVE_UNIX, "~": _RESOLVE_UNIX}
    excepted = {rule[1:]: kept_from[rule[0]] for rule in rules if rule[0] in kept_from}
    try:
        environment = _original_environment()
        ruleset = _Ruleset(offline=network == "offline")
        ruleset.allow("/", _READ_DIR)
        for mark, path in ((rule[0], rule[1:]) for rule in ("=/", *rules)):
            if mark == "@" and _make_own_folder(path):
                environment[b"TMPDIR"] = os.fsencode(path)
            if mark not in kept_from:
                ruleset.allow_except(path, _READ | _RESOLVE_UNIX, excepted)
            if mark == "+":
                ruleset.allow(path, _WRITE)
        ruleset.enforce()
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.execvpe(command[0], list(command), environment)
    except OSError as error:
        print(f"landlock: cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(_CANNOT_RUN)
