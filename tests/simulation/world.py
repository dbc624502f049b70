"""What one run's actors share: the editor, the server, what the model believes, and what the agent has changed."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from random import Random

from acp_server.conversations.entries import Reminded
from tests.simulation.editor import Editor
from tests.simulation.hearing import Hearing
from tests.simulation.oracle import FaultError
from tests.simulation.server import Killed, Server
from tests.simulation.texts import Author, difference, formatted, text_of

NAMES = ("a.py", "b.yaml", "c.js")
SPARE_NAMES = ("d.py", "e.yaml", "f.js")


@dataclass(frozen=True, eq=False)
class Change:
    """One of the agent's. None is no file."""

    turn: int
    name: str
    before: tuple | None
    after: tuple | None
    may_stay: bool = False  # the formatter's part of a write, which a rewind may take for either's
    in_doubt: bool = False  # it was never made, but the server was killed before it could know that
    by_command: bool = False
    source: str | None = None  # of a move


class World:
    def __init__(self, story, folder):
        self.editor = Editor(folder / "project", story.editor, story.formats, self._moment)
        self.told, self.tally = [], Counter()
        self.hearing = Hearing(self.tally)
        self.beliefs = {}  # by name: the lines as the model last read them, with its own edits since
        self.known = set()  # the names of all files that the model has read or written
        self.changes = []
        self.turns = {}  # by number: the beliefs at its start
        self.turn = 0
        self.last_write = self.last_rewind = None
        self.on_written = None
        self.was_killed = False  # during this step
        self._state, self._mishap, self._moments_left = folder / "state", "", 0
        for name in Random(f"{story.seed}").sample(NAMES, len(NAMES))[: story.files]:
            self.editor.put(name, author(Random(f"{story.seed}{name}"), name).new_file(story.blocks))
            self.tell(f"{name} is", None, self.editor.sees(name))
        self.server = Server(self.editor, self._state, self._moment, self._hear)

    def tell(self, words, *change):
        self.told.append((words, change))

    def narration(self):
        return [f"{words} {difference(*change)}" if change else words for words, change in self.told]

    async def restart(self):
        stored = await self.server.close()
        self._mishap = ""
        for file in self.editor.files.values():
            file.forgotten = file.shared if file.is_behind else None
        self.server = Server(self.editor, self._state, self._moment, self._hear, stored)
        self.hearing.restarted()

    async def in_turn(self):
        if not self.server.is_in_turn:
            self.turn += 1
            self.turns[self.turn] = dict(self.beliefs)
            self.tell(f"turn {self.turn} begins")
            await self.server.begin_turn(f"turn {self.turn}")

    async def attempt(self, step, work):
        """Await the work under the step's mishap. None if the server was killed, and has been started again."""
        self._mishap, self._moments_left = "", Random(step.seed).randint(1, 8)
        self.editor.failure = step.mishap if step.mishap in ("read", "write", "save") else None
        if self.editor.failure and self.editor.has_buffers:
            self.tell(f"  (the editor will fail to {step.mishap})")
        try:
            return await work
        except Killed:
            await self.restart()
            self.was_killed = True
            return None
        finally:
            self._mishap, self.editor.failure, self.on_written = "", None, None

    def end_step(self):
        self.editor.check()
        if self.was_killed:
            self.hearing.excuse("a kill hid the agent's change", *(change.name for change in self.changes[-1:]))
        self.hearing.settle(self.changes)
        if self.was_killed:  # or the tab that half a move has left would rightly count as unsaved text
            for name in set(self.editor.files).difference(self.editor.existing()):
                self.editor.close(name)
        self.was_killed = False

    def approved(self, step):
        """From here on, a kill or a cancel can come at any moment."""
        self._mishap = step.mishap

    def label(self, name, text, right, excusable, kind):
        """The lines of `text` as the product made them, before any formatting, and the lines as they are."""
        for count, candidates in (("", right), ("excused", excusable)):
            candidates = sorted(candidates(), key=lambda lines: lines or ())
            for tidy in (False, True)[: 1 + self.editor.formats]:
                for lines in candidates:
                    if text_of(shown := formatted(lines) if tidy and lines else lines) == text:
                        self.tally[count] += bool(count)
                        return lines, shown
        raise FaultError(kind, f"{name} is {'|'.join(text.splitlines()) if text is not None else '(no file)'}")

    def _hear(self, entry):
        self.hearing.note(entry)
        if isinstance(entry, Reminded):
            self.tell(f"  notice: {'|'.join(entry.text.splitlines()[2:-1])}")

    def _moment(self, name):
        if self._mishap in ("kill", "cancel"):
            self._moments_left -= 1
            if self._moments_left == 0:
                self.tell(f"  ({self._mishap} at the moment {name!r})")
                if self._mishap == "cancel":
                    self.server.cancel()
            if self._moments_left <= 0 and self._mishap == "kill":
                raise Killed
        if name == "written" and self.on_written:
            self.on_written()


def author(random, name):
    return Author(random, Path(name).suffix)
