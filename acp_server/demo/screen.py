"""How the demo looks on a terminal. Control characters are shown, never obeyed: the text may be a model's."""

import asyncio
import difflib
import enum
import os
import re
import shutil
import sys
import textwrap
import threading
from collections.abc import Mapping
from concurrent.futures import Future

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_LABEL_WIDTH = 8
_MARGIN = " " * _LABEL_WIDTH
_MAX_OUTPUT_LINES = 12


class Style(enum.Enum):
    PLAIN = ""
    BOLD = "1"
    DIM = "2"
    RED = "31"
    GREEN = "32"
    YELLOW = "33"
    CYAN = "36"


class Speaker(enum.Enum):
    EDITOR = ("Editor", Style.BOLD)
    YOU = ("You", Style.YELLOW)
    AGENT = ("Agent", Style.CYAN)


class Screen:
    def __init__(self) -> None:
        # Windows' old console prints colour codes as they are; Windows Terminal sets WT_SESSION.
        capable = "WT_SESSION" in os.environ if sys.platform == "win32" else os.environ.get("TERM") != "dumb"
        self._colour = capable and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        self._unicode = sys.stdout.encoding.lower().startswith("utf")
        self._width = max(40, min(shutil.get_terminal_size((100, 24)).columns, 100))
        self._speaker: Speaker | None = None

    def paragraph(self, text: str, style: Style = Style.PLAIN) -> None:
        for line in textwrap.wrap(text, self._width) or [""]:
            self._print(self._paint(line, style))

    def say(self, speaker: Speaker, text: str, style: Style = Style.PLAIN) -> None:
        label = _MARGIN
        if speaker is not self._speaker:
            self._speaker = speaker
            self._print("")
            label = self._paint(speaker.value[0].ljust(_LABEL_WIDTH), speaker.value[1])
        for paragraph in text.split("\n"):
            for line in textwrap.wrap(paragraph, self._width - _LABEL_WIDTH, replace_whitespace=False):
                self._print(label + self._paint(line, style))
                label = _MARGIN

    def listing(self, text: str, remarks: Mapping[str, str]) -> None:
        """Source text, with a remark beside each line that `remarks` names."""
        for line in text.splitlines():
            if remark := remarks.get(line):
                self._quote(self._paint(f"{line}   {'←' if self._unicode else '<-'} {remark}", Style.YELLOW))
            else:
                self._quote(self._paint(line, Style.PLAIN))

    def diff(self, old: str, new: str) -> None:
        styles = {"+": Style.GREEN, "-": Style.RED, " ": Style.DIM}
        for line in list(difflib.unified_diff(old.splitlines(), new.splitlines(), n=1))[2:]:
            if line[0] in styles:
                self._quote(self._paint(f"{line[0]} {line[1:]}", styles[line[0]]))

    def output(self, text: str) -> None:
        lines = text.strip().splitlines()
        for line in lines[:_MAX_OUTPUT_LINES]:
            self._quote(self._paint(line, Style.PLAIN))
        if len(lines) > _MAX_OUTPUT_LINES:
            self._quote(self._paint(f"({len(lines) - _MAX_OUTPUT_LINES} more lines)", Style.DIM))

    def verdict(self, claim: str, *, held: bool) -> None:
        mark = "✓" if self._unicode else "ok"
        self._print(self._paint(f"{mark} {claim}", Style.GREEN) if held else self._paint(f"FAILED: {claim}", Style.RED))

    async def ask(self, question: str) -> bool:
        """Waits for the person at the terminal. Anything but a yes is a no."""
        print(f"{_MARGIN}{self._paint(question, Style.BOLD)} [y/N] ", end="", flush=True)
        typed: Future[bytes] = Future()
        typed.set_running_or_notify_cancel()
        # After Ctrl-C, a pooled thread would hold up the exit, and one inside sys.stdin's lock would abort it.
        threading.Thread(target=lambda: typed.set_result(os.read(sys.stdin.fileno(), 1024)), daemon=True).start()
        answer = await asyncio.wrap_future(typed)
        return answer.strip().lower() in (b"y", b"yes")

    def _quote(self, painted: str) -> None:
        self._print(f"{_MARGIN}{self._paint('│' if self._unicode else '|', Style.DIM)} {painted}".rstrip())

    def _paint(self, text: str, style: Style) -> str:
        text = _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)
        return f"\x1b[{style.value}m{text}\x1b[0m" if self._colour and style.value else text

    def _print(self, line: str) -> None:
        print(line.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding), flush=True)
