"""A story: who does what, in order. Each step has its own seed, so a story with steps left out still plays."""

from dataclasses import dataclass, replace
from random import Random

from tests.simulation.editor import EDITORS

STEPS = 16
TYPING = {"change_line": 5, "add_line": 5, "delete_line": 2, "add_block": 2}
TYPING |= {"copy_block": 1, "swap_blocks": 1, "delete_block": 1, "undo": 3}
USER = TYPING | {"save": 6, "reload": 1, "remove": 0.4, "create": 0.6}
AGENT = {"replace": 14, "write": 8, "write_again": 2, "read": 4, "command": 4, "move": 1.5, "delete": 1}
CONVERSATION = {"new_turn": 4, "refused_prompt": 1, "restart": 2, "rewind": 4, "undo_rewind": 1.5}
MISHAPS = {"": 80, "reject": 3, "read": 2, "write": 3, "save": 3, "kill": 6, "cancel": 3}
_CAN_GO_WRONG = {"replace", "write", "write_again", "move", "delete", "rewind", "undo_rewind"}


@dataclass(frozen=True)
class Step:
    action: str
    seed: int
    in_dialog: tuple = ()  # the user's steps while the dialog is open
    after_write: tuple = ()  # and between the write and its read-back
    mishap: str = ""


@dataclass(frozen=True)
class Story:
    seed: int
    editor: str
    formats: bool
    files: int
    blocks: int
    steps: tuple

    @classmethod
    def of(cls, seed):
        random = Random(seed)
        steps = [_step(random, USER | AGENT | CONVERSATION) for _ in range(STEPS - 1)]
        shape = random.random() < 0.25, random.choice([1, 1, 2, 3]), random.randint(3, 6)
        return cls(seed, list(EDITORS)[seed % len(EDITORS)], *shape, (*steps, _step(random, {"rewind": 1})))

    def simpler(self):
        """Stories with one thing less."""
        for at, step in reversed(list(enumerate(self.steps))):
            for less in [(), *((other,) for other in _simpler(step))]:
                yield replace(self, steps=self.steps[:at] + less + self.steps[at + 1 :])
        yield from (replace(self, files=files) for files in range(1, self.files))
        yield from (replace(self, blocks=blocks) for blocks in range(1, self.blocks))
        if self.formats:
            yield replace(self, formats=False)


def _step(random, weights):
    step = Step(pick(random, weights), random.getrandbits(32))
    if step.action not in _CAN_GO_WRONG:
        return step
    in_dialog = tuple(_step(random, USER) for _ in range(random.choice([0, 0, 0, 0, 1, 2])))
    after_write = (_step(random, TYPING),) if random.random() < 0.15 else ()
    return replace(step, in_dialog=in_dialog, after_write=after_write, mishap=pick(random, MISHAPS))


def pick(random, weights):
    return random.choices(list(weights), list(weights.values()))[0]


def _simpler(step):
    for at in range(len(step.in_dialog)):
        yield replace(step, in_dialog=step.in_dialog[:at] + step.in_dialog[at + 1 :])
    if step.after_write:
        yield replace(step, after_write=())
    if step.mishap:
        yield replace(step, mishap="")
