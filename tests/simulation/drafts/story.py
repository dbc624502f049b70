"""A story of one user and two conversations, each with its own draft."""

from random import Random

from tests.simulation.editor import EDITORS
from tests.simulation.story import Step, Story, pick
from tests.support.stages import STAGES

STEPS = 10
#: One story in this many runs real commands, on each of the stages in turn.
REAL_EVERY = 20

TYPING = {"type": 10, "undo_typing": 2}
USER = TYPING | {"save": 4, "reload": 0.7, "remove": 0.5, "create": 0.7}
AGENT = {"replace": 10, "write": 4, "read": 3, "move": 2.5, "delete": 1, "command": 6}
REVIEW = {"apply": 9, "discard": 4, "undo": 3, "rewind": 7, "undo_rewind": 3, "new_turn": 3, "restart": 2}
MISHAPS = {"": 70, "reject": 2, "read": 2, "write": 3, "kill": 12, "cancel": 5}


class DraftStory(Story):
    """`blocks` is the number of settings in a file. A step's `in_dialog` comes while the step is under way."""

    @classmethod
    def of(cls, seed):
        random = Random(f"drafts {seed}")
        weights = USER | AGENT | REVIEW | ({"command": 24} if seed % REAL_EVERY == 0 else {})
        steps = [_step(random, AGENT if at < 2 else weights) for at in range(STEPS)]
        if random.random() < 0.5:  # or few stories would take an apply back
            steps += [_step(random, each) for each in ({"apply": 1}, weights, {"rewind": 1})]
        elif random.random() < 0.5:  # or a turn that builds on another
            ending = ({"new_turn": 1}, AGENT | {"move": 20}, USER, AGENT, {"undo": 1}, {"undo": 1, "undo_rewind": 1})
            steps += [_step(random, each) for each in ending]
        editor = random.choice(list(EDITORS))
        return cls(seed, editor, False, random.choice([1, 2, 2]), random.randint(3, 6), tuple(steps))

    @property
    def stage(self):
        """Where its commands run, or None if a function stands in for them."""
        return None if self.seed % REAL_EVERY else STAGES[self.seed // REAL_EVERY % len(STAGES)]


def _step(random, weights):
    action, seed = pick(random, weights), random.getrandbits(32)
    if action in USER:
        return Step(action, seed)
    in_dialog = tuple(_step(random, USER) for _ in range(random.choice([0, 0, 0, 1, 2])))
    after_write = (_step(random, TYPING),) if random.random() < 0.2 else ()
    mishap = "kill" if action in ("apply", "command") and random.random() < 0.2 else pick(random, MISHAPS)
    return Step(action, seed, in_dialog, after_write, mishap)
