"""Rewinds: each file loses exactly the agent's changes, or stays whole and is reported."""

import re
from dataclasses import replace
from random import Random

from tests.simulation import oracle, user
from tests.simulation.oracle import FaultError
from tests.simulation.texts import text_of
from tests.simulation.world import Change

_NOT_BACK = "stay as they are|went back only in part"


async def rewind(world, step):
    await world.server.end_turn()
    if not world.turns:
        return
    random = Random(step.seed)
    turn = random.choice(sorted(world.turns))
    row = re.search(rf"(\d+) *\| *`turn {turn}`", await world.server.slash("/rewind"))
    if not row:
        raise FaultError("A prompt is missing from the list")
    choice = random.choice(["both", "files"])
    world.tell(f"user: /rewind to before turn {turn}, {choice}")
    beliefs = world.turns[turn]
    undone = [change for change in world.changes if change.turn >= turn]
    made, chosen = await _go_back(world, step, f"/rewind {row[1]}", choice, undone)
    if chosen is None:
        return
    # A later point would bring back some of what this rewind took out. That is left to `/rewind undo`.
    world.turns = {number: held for number, held in world.turns.items() if number < turn}
    world.beliefs = beliefs if chosen in ("both", "conversation") else {}
    world.last_write = None
    world.last_rewind = made if chosen == "files" and not any(change.source for change in undone) else None


async def undo_rewind(world, step):
    if made := world.last_rewind:
        await world.server.end_turn()
        world.tell("user: /rewind undo")
        _, chosen = await _go_back(world, step, "/rewind undo", "files", made)
        if chosen:
            world.beliefs, world.turns, world.last_rewind = {}, {}, None


async def _go_back(world, step, line, choice, changes):
    """Gives the changes that the rewind made, and the option that was chosen, or "unknown" if it was cut short."""
    editor, chosen = world.editor, []

    def answer(card, options):
        for each in step.in_dialog:
            user.act(world, each)
        _settle_conflicts(world)
        if step.mishap == "reject":
            return "cancel"
        chosen.append(choice if choice in options else options[0])
        world.approved(step)
        previews.append(card.blocks[0].text)
        return chosen[0]

    _settle_conflicts(world)
    world.server.answer, previews = answer, []
    before = {name: editor.versions(name) for name in editor.files}
    said = await world.attempt(step, world.server.slash(line))
    world.tell(f"  result: {said!r}")
    if chosen:
        world.hearing.rewound()
    if step.mishap == "reject" and not chosen and "Nothing was changed" in said:
        return [], None
    if chosen == ["conversation"]:  # nothing could go back when the preview was made
        said = said and previews[0]
    else:
        before = {name: editor.versions(name) for name in editor.files}
    reported = set(re.findall(r"`(\w\.\w+)`", "".join(re.split(_NOT_BACK, said)[1:]))) if said else None
    made = []
    for names, its_changes in _by_file(changes):
        present = {name: before.get(name, [None]) for name in names}
        if _check(world, its_changes, present, reported, made, went_wrong=bool(step.mishap)):
            world.changes = [change for change in world.changes if change not in its_changes]
    return made, (chosen[0] if said else "unknown") if chosen else None


def _settle_conflicts(world):
    """An editor makes its user choose between unsaved text and a newer disk."""
    for name in world.editor.existing():
        if world.editor.files[name].is_behind and world.editor.is_dirty(name):
            world.editor.save(name)
            world.tell(f"user saves {name} over the disk's version")


def _by_file(changes):
    """Names that a move has joined go together."""
    groups = []
    for change in changes:
        names = {change.name, change.source} - {None}
        groups = [group for group in groups if not group & names] + [names.union(*(g for g in groups if g & names))]
    return [(sorted(names), [change for change in changes if change.name in names]) for names in groups]


def _check(world, changes, present, reported, made, *, went_wrong):
    """Whether these files went back. `reported` is None if the rewind was cut short."""
    editor, names = world.editor, list(present)
    for name in editor.written.intersection(names):
        if editor.on_disk(name) is None and editor.sees(name) is None:
            editor.close(name)  # the file only passed through this name
    now = {name: editor.now(name) for name in names}
    is_reported = reported is None or not reported.isdisjoint(names)
    in_part = reported is None or (is_reported and (went_wrong or len(names) > 1))
    if is_reported and not any(is_changed for _, is_changed in now.values()):
        world.tally["rewind: a file stayed, and was reported"] += reported is not None
        return False
    # Unsaved text comes back after its file, so a failure in between leaves the saved text.
    saved = set(editor.once_saved.values()) - {None} if is_reported and went_wrong else set()
    for at, (name, (text, is_changed)) in enumerate(now.items()):
        loses_nothing = present[name] == [None] or (name not in editor.written and editor.is_dirty(name))

        def results(excuse, at=at, more=saved if loses_nothing else frozenset()):
            return lambda: {state[at] for state in _without(changes, present, excuse, in_part)} | more

        held = editor.arrived(name, text, results(False)) if is_changed else text_of(present[name][0])
        kind = "A rewind changed the wrong lines" if is_changed else "A rewind left a change unreported"
        _, lines = world.label(name, held, results(False), results(True), kind)
        if is_changed:
            made.append(Change(world.turn, name, present[name][0], lines))
            world.tell(f"  {name} goes back:", present[name][0], lines)
            editor.became(name, lines)
    world.tally["rewind: a file went back"] += any(is_changed for _, is_changed in now.values())
    if in_part:
        world.turns = {}  # which of the earlier changes remain is no longer known
    return True


def _without(changes, present, excuse, in_part):
    """The states that are right once the changes are taken out. A state has the lines of each name."""
    names, states = list(present), {()}
    for versions in present.values():
        states = {(*state, lines) for state in states for lines in versions}
    first = [
        next((change.before for change in changes if change.name == name and not change.in_doubt), ()) for name in names
    ]
    already = {state for state in states if list(map(text_of, state)) == list(map(text_of, first))}
    links = zip(changes, [*changes[1:], changes[0]], strict=True)
    if len(names) == 1 and all(text_of(one.after) == text_of(other.before) for one, other in links):
        already |= states & {(None,)}  # the changes cancel out, and the user has removed the file since
    run = []  # the changes that follow with no typing in between, each with the states before its undoing
    for change in reversed(changes):
        if run and (run[-1][0].name, text_of(run[-1][0].before)) != (change.name, text_of(change.after)):
            run = []
        run.append((change, states))
        # Where the user has undone a part of a run, that could as well be typing, so it may go back as one change.
        ways = [(replace(change, after=later.after), its) for later, its in (run if excuse else run[-1:])]
        undone = {
            new
            for each, its in ways
            for state in its
            for new in _undone(each, dict(zip(names, state, strict=True)), excuse)
        }
        states = undone | states if change.may_stay or in_part else undone
    return states | already


def _undone(change, state, excuse):
    present = state[change.name]
    if change.source:
        if present is None or state[change.source] is not None:
            return [tuple(state.values())] * (present is None) + _restored(change, state)
        return [tuple((state | {change.name: None, change.source: present}).values())]
    if change.in_doubt:
        results = {change.before} if excuse and change.before and text_of(present) == text_of(change.after) else set()
    elif None in (present, change.before, change.after):
        is_untouched = text_of(present) in (text_of(change.after), text_of(change.before))
        results = {change.before} if is_untouched else set()
    else:
        results = oracle.outcomes(change.after, change.after, change.before, present, undoing=True)
        if excuse:
            results |= oracle.excusable(change.after, change.after, change.before, present, undoing=True)
    return [tuple((state | {change.name: lines}).values()) for lines in results]


def _restored(change, state):
    """The user has removed the file since its move. Bringing it back under its old name loses nothing."""
    is_free = state[change.name] is None and state[change.source] is None
    return [tuple((state | {change.source: change.after}).values())] * is_free
