"""What the server and the runner say to each other: a kind byte, a four-byte length and a body."""

import marshal
import os

ENVIRONMENT = b"e"  # from a runner in the editor's terminal: its NAME=value pairs, separated by NUL
SPEC = b"s"  # from the server: a Spec, marshalled, since json is slow to import
STARTED = b"p"  # the process id
FAILED = b"f"  # why the command could not start
OUTPUT = b"o"
ENDED = b"x"  # three integers: the exit code or minus the signal, leftover processes, and 1 if the user stopped it

HEADER_SIZE = 5
CHUNK_SIZE = 65536

#: argv, cwd, env, banner, is_background, and a command that cleans up after it.
Spec = tuple[list[str], str, dict[str, str], bytes, bool, list[str] | None]


def pack(kind: bytes, body: bytes) -> bytes:
    return kind + len(body).to_bytes(4) + body


def body_size(header: bytes) -> int:
    return int.from_bytes(header[1:])


def write_all(fd: int, data: bytes) -> None:
    while data:
        data = data[os.write(fd, data) :]


def read_spec(fd: int) -> Spec:
    """Raises `EOFError` if the server hangs up first."""
    spec: Spec = marshal.loads(_read_exactly(fd, body_size(_read_exactly(fd, HEADER_SIZE))))
    return spec


def _read_exactly(fd: int, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (more := os.read(fd, size - len(data))):
            raise EOFError
        data += more
    return data
