"""What a draft may hold, worked out with none of the product's code. Pure.

A text has one setting, or none, under each of some headings that never change, and no value is written twice. So a
merge has one right result, and two changes conflict just when they differ under one heading.

The product may take the user's typing into a draft at any moment, and a kill leaves more than one outcome. So the
oracle keeps every state that would be right, and what the product shows rules some out. None left is a fault.

The checks that use it excuse these:

- A save during a command that changes that file may conflict, if the server is killed or the client shows no buffers.
- `/rewind` or `/undo` may leave a file whole if it names it. One that is cut short may leave it part of the way back.
- A change that the user has made too may leave the draft, and typing in a moved file may conflict instead of following.
- A file that the user takes back the moment it is applied may stay in the draft, and be named.
- A second `/undo` may pass over a turn that only took files out of the draft. `/rewind` reaches it.
- After a kill just as a command's creation or deletion of a file is logged, the user's file of that name may conflict.
- If a kill leaves a new file only in a buffer, the user saves it.
- An edit may be refused if the user has just changed its line, or deleted or created its file.
"""

import re
from itertools import product
from typing import NamedTuple

from tests.simulation.oracle import FaultError

#: A file only moves between the names of a pair, so each pair is judged alone.
PAIRS = (("a.ini", "lib/d.ini"), ("lib/b.ini", "e.ini"))
NAMES = tuple(name for pair in PAIRS for name in pair)
CONFLICT = "conflict"
UNKNOWN = "unknown"  # in the place of a base that the product could not know, with which nothing merges


class Change(NamedTuple):
    """A text is a tuple of values, with "" for none. The first names the file, and stays. None is no file."""

    base: tuple | None
    now: tuple | None


def render(text):
    return text and "".join(section(at, value) for at, value in enumerate(text)) + "[end]\n"


def section(at, value):
    return f"[part{at}]\n" + f"key{at} = {value}\n" * bool(value)


def parse(name, content):
    text = content and tuple(re.findall(r"\[part\d\]\n(?:key\d = (\w+)\n)?", content))
    if content is not None and (not text or render(text) != content):
        raise FaultError("A text is one that nobody wrote", f"{name} is {content!r}")
    return text


def brief(text):
    return "(no file)" if text is None else " ".join(value or "-" for value in text)


def pair_of(name):
    return next(pair for pair in PAIRS if name in pair)


def twin_of(name):
    return next(other for other in pair_of(name) if other != name)


def merged(base, ours, theirs):
    if theirs in (base, ours):
        return ours
    if ours == base:
        return theirs
    if not all(isinstance(text, tuple) for text in (base, ours, theirs)):
        return CONFLICT
    values = tuple(map(merged, base, ours, theirs))
    return CONFLICT if CONFLICT in values else values


def shown(change, live):
    """The file as the agent is to see it. In a conflict that is the draft's own text."""
    if change is None:
        return Change(live, live)
    now = merged(change.base, change.now, live)
    return change if now == CONFLICT else Change(live, now)


def conflicts(change, live):
    return change is not None and merged(change.base, change.now, live) == CONFLICT


def held(base, now):
    return None if base == now else Change(base, now)


class Possible:
    """The states in which one draft may rightly be. A state maps the names of a pair to a `Change` or None."""

    def __init__(self, states=None):
        self._states = dict(states or {pair: {(None, None)} for pair in PAIRS})

    def copy(self):
        return Possible(self._states)

    def of(self, pair):
        return [dict(zip(pair, state, strict=True)) for state in self._states[pair]]

    def changes(self, name):
        return {state[name] for state in self.of(pair_of(name))}

    def put(self, pair, states):
        self._states[pair] = {tuple(state[name] for name in pair) for state in states}

    def advance(self, pair, successors, kind, detail=""):
        """`successors` gives the states that can follow one, given what the product has just shown."""
        if not (states := [new for state in self.of(pair) for new in successors(state)]):
            raise FaultError(kind, f"{detail}. The draft could hold: {self._describe(pair)}")
        self.put(pair, states)

    def advance_each(self, pair, successors, kind, detail=""):
        """The same, name by name: `successors` takes a name and a state, and gives the name's next changes."""

        def both(state):
            return (dict(zip(pair, new, strict=True)) for new in product(*(successors(name, state) for name in pair)))

        self.advance(pair, both, kind, detail)

    def follow(self, live, applied=()):
        """Add the states that have caught up with the user's files.

        A change that the user has too may leave the draft, unless they have it from the `applied` names.
        """
        for pair in PAIRS:
            count = 0
            while count < (count := len(self._states[pair])):
                states = self.of(pair)
                later = (new for state in states for name in pair for new in _caught_up(state, name, live, applied))
                self.put(pair, [*states, *later])

    def _describe(self, pair):
        def one(change):
            return f"{UNKNOWN if change.base == UNKNOWN else brief(change.base)} -> {brief(change.now)}"

        states = (", ".join(f"{name}: {one(each)}" for name, each in state.items() if each) for state in self.of(pair))
        return " OR ".join(sorted(state or "nothing" for state in states))


def _caught_up(state, name, live, applied):
    if not (change := state[name]):
        return
    if not conflicts(change, live[name]):
        new = shown(change, live[name])
        if name not in applied or _differences(new) == _differences(change):
            yield state | {name: held(*new)}
    elif _is_move(state, name) and live[name]:  # typing follows the file to its new name
        heir = state[twin_of(name)]
        if (now := merged(change.base, heir.now, live[name])) != CONFLICT:
            yield {name: Change(live[name], None), twin_of(name): held(heir.base, now)}


def _is_move(state, source):
    """Whether the draft has deleted this name, and has the same file under the other."""
    gone, heir = state[source], state[twin_of(source)]
    return bool(gone and heir and gone.now is None and heir.now and gone.base[0] == heir.now[0])


def _differences(change):
    if isinstance(change.base, tuple) and change.now:
        return [at for at, (old, new) in enumerate(zip(*change, strict=True)) if old != new]
    return change.base == change.now
