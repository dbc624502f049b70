"""One running command, as the server sees it through its runner."""

import marshal
import os
import signal
from contextlib import suppress

import anyio
from anyio.abc import ByteStream
from anyio.streams.buffered import BufferedByteReceiveStream

from acp_server.agent.tool import ToolError
from acp_server.base.runner import frames
from acp_server.base.values import value_type
from acp_server.features.shell.output import Output

#: How long a runner gets to end its command and report, once asked.
_STOP_SECONDS = 3.0
_SIGNAL_BASE = 128
_LINE_LOST = (anyio.IncompleteRead, anyio.BrokenResourceError, anyio.ClosedResourceError, OSError)


@value_type
class Ending:
    status: int | None  # the exit code, minus the signal, or None if the runner vanished
    leftovers: int = 0
    cut_short: str = ""  # a sentence that says why

    @property
    def succeeded(self) -> bool:
        return self.status == 0 and not self.cut_short

    @property
    def ran_its_course(self) -> bool:
        """A shell or a sandbox reports a signal as 128 and its number."""
        return self.status is not None and 0 <= self.status <= _SIGNAL_BASE and not self.cut_short

    def __str__(self) -> str:
        if self.cut_short:
            return self.cut_short
        if self.status is None:
            return "The process that supervised the command was killed, so its exit code is unknown."
        if self.status - _SIGNAL_BASE in list(signal.Signals):
            return f"Exit code: {self.status}, which usually means {signal.Signals(self.status - _SIGNAL_BASE).name}."
        if self.status >= 0:
            return f"Exit code: {self.status}"
        try:
            return f"Killed by signal {-self.status} ({signal.Signals(-self.status).name})."
        except ValueError:
            return f"Killed by signal {-self.status}."


class Process:
    def __init__(self, stream: ByteStream, output: Output, terminal: str | None) -> None:
        self.output = output
        self.terminal = terminal
        self.pid = 0
        self.ending: Ending | None = None
        self.read_up_to = 0  # the size of the output when the model last asked for it
        self.is_end_told = False  # to the model
        self._stream = stream
        self._incoming = BufferedByteReceiveStream(stream)
        self._cut_short = ""
        self._patience = anyio.CancelScope()
        self._ended = anyio.Event()

    @property
    def left_runner_ready(self) -> bool:
        """Whether the runner reported an ordinary end, and so waits for another command."""
        return self.ending is not None and self.ending.status is not None and not self.ending.cut_short

    async def terminal_environment(self) -> dict[str, str]:
        _, body = await self._receive_at_start()
        pairs = (os.fsdecode(pair).partition("=") for pair in body.split(b"\0"))
        return {name: value for name, _, value in pairs}

    async def start(self, spec: frames.Spec) -> None:
        with suppress(*_LINE_LOST):  # reported by the read
            await self._stream.send(frames.pack(frames.SPEC, marshal.dumps(spec)))
        kind, body = await self._receive_at_start()
        if kind != frames.STARTED:
            raise ToolError(f"The command could not be started: {body.decode(errors='replace')}")
        self.pid = int(body)

    async def follow(self, silence_limit: float = 0) -> Ending:
        """Collect output until the command is over. It is stopped after `silence_limit` seconds without any."""
        ending = None
        try:
            with self._patience, suppress(*_LINE_LOST):
                while not ending:
                    ending = await self._step(silence_limit)
        finally:
            self.ending = ending or Ending(None, cut_short=self._cut_short)
            self._ended.set()
        return self.ending

    async def stop(self, why: str) -> None:
        """Ask the runner to end the whole tree. `follow` still gets the last output."""
        if not self._cut_short and not self.ending:
            self._cut_short = why
            self._patience.deadline = anyio.current_time() + _STOP_SECONDS
            with suppress(*_LINE_LOST):
                await self._stream.send_eof()

    async def wait(self, seconds: float | None = None) -> None:
        """Wait, at most so long, for `follow` to end."""
        with anyio.move_on_after(seconds):
            await self._ended.wait()

    async def _step(self, silence_limit: float) -> Ending | None:
        with anyio.move_on_after(silence_limit if silence_limit > 0 else None) as silence:
            header = await self._incoming.receive_exactly(frames.HEADER_SIZE)
        if silence.cancelled_caught:
            await self.stop(
                f"Timed out: stopped after {silence_limit:g} s without output (tools.shell.inactivityTimeout). "
                "If it needs longer, run it with is_background."
            )
            return None
        body = await self._incoming.receive_exactly(frames.body_size(header))
        if header.startswith(frames.OUTPUT):
            await self.output.add(body)
            return None
        status, leftovers, by_user = map(int, body.split())
        return Ending(status, leftovers, self._cut_short or ("Stopped by the user." if by_user else ""))

    async def _receive_at_start(self) -> tuple[bytes, bytes]:
        try:
            header = await self._incoming.receive_exactly(frames.HEADER_SIZE)
            return header[:1], await self._incoming.receive_exactly(frames.body_size(header))
        except _LINE_LOST:
            raise ToolError("The command was stopped as it started. Check what it did before you repeat it.") from None
