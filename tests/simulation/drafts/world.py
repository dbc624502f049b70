"""What one run's actors share: the user's desk, two conversations, and what each one's draft may hold."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import count
from random import Random

from tests.simulation.drafts.desk import Desk
from tests.simulation.drafts.oracle import NAMES, PAIRS, Possible, brief
from tests.simulation.drafts.server import DraftServer
from tests.simulation.oracle import FaultError
from tests.simulation.server import Killed


@dataclass(eq=False)
class Point:
    """A moment that a rewind can go back to."""

    draft: Possible
    label: str = ""
    number: int = 0  # in the list of prompts
    previous: "Point | None" = None  # the turn before this one, with nothing else in between
    writes: list = field(default_factory=list)  # to the user's files since: each a name and a `Change`


class Chat:
    """One conversation."""

    def __init__(self, world, name):
        self.name, self.draft = name, Possible()
        self.points, self.prompts = [], 0
        self.last_turn = None  # its `Point`, until the user does something else to the draft
        self.last_rewind = None  # the same
        self.moved = set()  # the pairs in which it has ever moved a file
        self.server = DraftServer(world, name)

    def mark(self, label):
        self.prompts += 1
        self.points.append(Point(self.draft.copy(), label, self.prompts, self.last_turn))
        self.last_turn = self.last_rewind = None
        return self.points[-1]

    def wrote(self, name, change):
        for point in filter(None, [*self.points, self.last_rewind]):
            point.writes.append((name, change))

    def follow(self, live):
        self.draft.follow(live)
        for point in filter(None, [*self.points, self.last_rewind]):
            point.draft.follow(live, applied={name for name, _ in point.writes})


class World:
    def __init__(self, story, folder, command_env, tasks):
        self.desk = Desk(folder / "project", story.editor, self.moment)
        self.state, self.scratch = folder / "state", folder / "scratch"
        self.outbox = folder / "outbox"  # where commands leave what they saw
        self.stage, self.command_env, self.tasks = command_env and story.stage, command_env, tasks
        self.told, self.tally = [], Counter()
        self.on_written = None
        self._settings, self._numbers = story.blocks, count(1)
        self._undo = {name: [] for name in NAMES}
        self._mishap, self._moments_left, self._acting = "", 0, None
        for name, _ in PAIRS[: story.files]:
            self.desk.put(name, self.new_text(Random(f"{story.seed}{name}"), "user"))
            self.tell(f"{name} is {brief(self.desk.live[name])}")
        self.chats = [Chat(self, name) for name in ("one", "two")]

    def tell(self, words):
        self.told.append(words)

    def narration(self):
        return self.told

    def new_value(self, author):
        return f"{author}{next(self._numbers)}"

    def new_text(self, random, author):
        values = (self.new_value(author) * (random.random() < 0.7) for _ in range(self._settings))
        return (self.new_value("file"), *values)

    def new_setting(self, random, author):
        """A place in a text, and its new value, or none."""
        return random.randint(1, self._settings), self.new_value(author) * (random.random() < 0.8)

    def user_acts(self, step, name=None):
        """In the named file, or in any. A step that makes no sense there is passed over."""
        desk, random = self.desk, Random(step.seed)
        names = [each for each in NAMES if bool(desk.live[each]) != (step.action == "create")]
        if not names:
            return
        name = name if name in names else random.choice(names)
        before = desk.live[name]
        match step.action:
            case "type":
                self._undo[name].append(before)
                desk.type(name, with_setting(before, *self.new_setting(random, "user")))
            case "undo_typing" if self._undo[name] and self._undo[name][-1][0] == before[0]:
                desk.type(name, self._undo[name].pop())
            case "save":
                desk.save(name)
            case "reload":
                desk.put(name, desk.saved[name])
            case "remove":
                desk.put(name, None)
            case "create":
                desk.put(name, self.new_text(random, "user"))
        self.tell(f"user: {step.action} in {name}: {brief(desk.live[name])}")
        self.follow()

    def follow(self):
        for chat in self.chats:
            chat.follow(self.desk.live)

    async def in_turn(self, chat):
        def refuse(card, options):
            raise FaultError("A dialog came before the apply", card.title)

        chat.server.answer = refuse
        if not chat.server.is_in_turn:
            chat.last_turn = chat.mark(self.new_value("turn"))
            self.tell(f"{chat.name}: {chat.last_turn.label} begins")
            await chat.server.begin_turn(chat.last_turn.label)

    async def restart(self, chat):
        stored = await chat.server.close()
        self._mishap = ""
        chat.server = DraftServer(self, chat.name, stored)

    async def attempt(self, chat, step, work):
        """Await the work, under the step's mishap once that is armed. None if the server was killed."""
        self._acting = chat
        try:
            return await work
        except Killed:
            self.tally[f"{step.action}: killed"] += 1
            await self.restart(chat)
            return None
        finally:
            self._mishap, self.desk.failure, self.on_written = "", None, None

    def arm(self, step, moments):
        """From here on the step's mishap can come, within so many moments."""
        self._mishap, self._moments_left = step.mishap, Random(step.seed).randint(1, moments)
        if step.mishap in ("read", "write"):
            self.desk.failure = step.mishap
            self.tell(f"  (the editor will fail to {step.mishap})")

    def moment(self, name):
        if self._mishap in ("kill", "cancel"):
            self._moments_left -= 1
            if self._moments_left == 0:
                self.tell(f"  ({self._mishap} at the moment {name!r})")
                if self._mishap == "cancel":
                    self._acting.server.cancel()
            if self._moments_left <= 0 and self._mishap == "kill":
                raise Killed
        if name == "written" and self.on_written:
            self.on_written()


def with_setting(text, at, value):
    return text and (*text[:at], value, *text[at + 1 :])
