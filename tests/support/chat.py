"""The real command in a real pseudo-terminal, whose screen an emulator keeps."""

import asyncio
import fcntl
import os
import pty
import struct
import termios

import pyte

from tests.support.project import kill_group
from tests.support.waiting import PATIENCE, until

ENTER, ESC, UP, DOWN, TAB, SHIFT_TAB = "\r", "\x1b", "\x1b[A", "\x1b[B", "\t", "\x1b[Z"
CTRL_C, CTRL_D, CTRL_G, CTRL_O = "\x03", "\x04", "\x07", "\x0f"


class TerminalChat:
    def __init__(self, columns=80, rows=30):
        self._ours, self._theirs = pty.openpty()
        self.screen = pyte.HistoryScreen(columns, rows, history=10_000)
        self._stream = pyte.ByteStream(self.screen)
        self.raw = b""
        self.process = None
        self.resize(columns, rows)
        self._modes_before = termios.tcgetattr(self._theirs)

    async def start(self, project, *flags):
        self.process = await project.start(
            *project.command,
            *flags,
            env={"TERM": "xterm-256color"} | project.env,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            **dict.fromkeys(("stdin", "stdout", "stderr"), self._theirs),
        )
        asyncio.get_running_loop().add_reader(self._ours, self._read)

    def _read(self):
        data = os.read(self._ours, 65536)
        self.raw += data
        self._stream.feed(data)

    @property
    def lines(self):
        """Those that have scrolled away, and those in sight."""
        screen = self.screen
        rows = [*screen.history.top, *(screen.buffer[y] for y in range(screen.lines))]
        return ["".join(row[x].data for x in range(screen.columns)).rstrip() for row in rows]

    @property
    def text(self):
        return "\n".join(self.lines).rstrip()

    @property
    def typed(self):
        """The line that the cursor is on."""
        return self.screen.display[self.screen.cursor.y].rstrip()

    @property
    def is_restored(self):
        pastes_are_plain = self.raw.rfind(b"\x1b[?2004l") >= self.raw.rfind(b"\x1b[?2004h")
        return (
            termios.tcgetattr(self._theirs) == self._modes_before and pastes_are_plain and not self.screen.cursor.hidden
        )

    def cell(self, words):
        """The first character of these words, with its colours."""
        y, line = next((y, line) for y, line in enumerate(self.screen.display) if words in line)
        return self.screen.buffer[y][line.index(words)]

    def press(self, *keys):
        os.write(self._ours, "".join(keys).encode())

    def paste(self, text):
        self.press("\x1b[200~", text, "\x1b[201~")

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self._ours, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def hang_up(self):
        """As when the terminal's window is closed."""
        asyncio.get_running_loop().remove_reader(self._ours)
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), self._ours)

    async def shows(self, words):
        await until(lambda: words in self.text)

    async def idle(self, after=""):
        await until(lambda: after in self.text and self.typed in (">", "You:") and "Esc stops" not in self.text)

    async def asks(self, words):
        await until(lambda: words in self.text and "then Enter" in self.text)

    async def ended(self):
        code = await asyncio.wait_for(self.process.wait(), PATIENCE)
        os.write(self._theirs, b"[ended]")  # so that all before it has been read
        await until(lambda: self.raw.endswith(b"[ended]"))
        return code

    async def close(self):
        print(self.text)  # pytest shows it if the test failed
        asyncio.get_running_loop().remove_reader(self._ours)
        kill_group(self.process)
        await self.process.wait()
        os.close(self._ours)
        os.close(self._theirs)
