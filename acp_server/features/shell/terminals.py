"""The editor's terminals that a session has opened, and when they are given back."""

import logging
from contextlib import suppress
from pathlib import Path

import anyio
import anyio.lowlevel
from anyio.abc import ByteStream, TaskGroup

from acp_server.agent.terminal import EditorTerminal, TerminalError, TerminalExit
from acp_server.agent.tool import ToolError
from acp_server.features.shell.launch import terminal_runner

#: After this many terminals in a row fail to reach us, the editor's are taken to be on another machine.
_ATTEMPTS = 2
#: Releasing a terminal kills it, so it gets this long to show the last output and the exit code.
_EXIT_SECONDS = 1.0

logger = logging.getLogger(__name__)


class Terminals:
    """An editor forgets a released terminal, so release one only after its card's last update has gone out."""

    def __init__(self, editor: EditorTerminal | None, tasks: TaskGroup) -> None:
        self._editor, self._tasks = editor, tasks
        self._misses = 0
        self._finished: dict[str, anyio.Event] = {}  # set once the terminal has exited

    async def open(self, label: str, cwd: Path) -> tuple[str, ByteStream] | None:
        """The terminal's id and the stream to its runner, or None if the command has to run directly."""
        if self._editor is None or self._misses >= _ATTEMPTS:
            return None
        try:
            outcome = await terminal_runner(self._editor, label, cwd)
        except (TerminalError, OSError) as error:
            logger.warning("Running a command directly, since no terminal could be started: %s", error)
            return None
        match outcome:
            case tuple():
                self._misses = 0
                return outcome
            case TerminalExit(signal=str()):
                raise ToolError("The user stopped the terminal before the command began. Nothing was run.")
            case _:
                self._misses += 1
                logger.warning("Running a command directly, since the editor's terminal did not connect: %s", outcome)
                return None

    def finish(self, terminal: str) -> None:
        """Its command is over."""
        self._finished[terminal] = anyio.Event()
        self._tasks.start_soon(self._await_exit, terminal, self._finished[terminal])

    async def settle(self) -> None:
        """Wait for the finished ones to exit."""
        for exited in list(self._finished.values()):
            await exited.wait()

    def release(self, *, only_exited: bool = False) -> None:
        for terminal, exited in list(self._finished.items()):
            if self._editor and (exited.is_set() or not only_exited):
                del self._finished[terminal]
                self._editor.release(terminal)

    async def _await_exit(self, terminal: str, exited: anyio.Event) -> None:
        try:
            await anyio.lowlevel.checkpoint_if_cancelled()
            if self._editor and terminal in self._finished:
                with anyio.move_on_after(_EXIT_SECONDS), suppress(TerminalError):
                    await self._editor.wait(terminal)
        except anyio.get_cancelled_exc_class():  # the session is closing
            self.release()
            raise
        finally:
            exited.set()
