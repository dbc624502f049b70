"""`/apply`, `/discard`, `/undo` and `/rewind` of a draft, and what must be true of each."""

import re
from random import Random

from tests.simulation.drafts.oracle import (
    CONFLICT,
    NAMES,
    PAIRS,
    Change,
    brief,
    conflicts,
    merged,
    pair_of,
    shown,
    twin_of,
)
from tests.simulation.drafts.world import Point
from tests.simulation.oracle import FaultError

_NAME = r"`((?:lib/)?\w\.ini)`"


async def apply(world, chat, step, *, whole=False):
    """Each chosen file gets both sides' changes and leaves the draft, or else stays in both places and is named."""
    names = NAMES if whole else _some_names(chat, Random(step.seed))
    line = " ".join(["/apply", *(names if names != NAMES else ())])
    await chat.server.end_turn()
    world.tell(f"user to {chat.name}: {line}")
    desk, chosen, lives = world.desk, [], [dict(world.desk.live)]
    undone = set()  # the user took these back as soon as they were written, so the write seems to have failed

    def answer(card, options):
        desk.check()
        for each in step.in_dialog:
            world.user_acts(each)
        if step.mishap == "reject":
            return "cancel"
        chosen.append(chat.mark(line))
        desk.may_write, world.on_written = True, type_between_writes if step.after_write else None
        world.arm(step, 12)
        return "apply"

    def type_between_writes():
        world.on_written = None
        _check_apply(world, chat, names, lives, None)
        written = dict(desk.live)
        world.user_acts(step.after_write[0])
        undone.update(name for name in NAMES if desk.live[name] == lives[-1][name] != written[name])

    chat.server.answer = answer
    said = await world.attempt(chat, step, chat.server.slash(line))
    desk.may_write = False
    world.tell(f"  result: {said!r}")
    if chosen and not said and chosen[0].number not in await _numbers(chat, line):
        chat.points.pop()  # it was cut short before it began
        chat.prompts -= 1
    if said and "The draft has no change to" in said:
        _check_undrafted(world, chat, re.search(_NAME, said)[1])
    elif chosen or "The draft is as it was" not in said:
        left = set(re.findall(f"- {_NAME}", said)) if said else None
        may_fail = NAMES if chosen and step.mishap in ("read", "write") else undone
        _check_apply(world, chat, names, lives, left, may_fail)
        world.tally["apply: a conflict was reported"] += len(left or ()) * (not step.mishap)


def _check_apply(world, chat, names, lives, left, may_fail=()):
    """`left` are the names that the reply says are left in the draft, or None if there is no reply yet."""
    before = dict(world.desk.live)
    lives.append(before)
    writes = _take_writes(world, chat)

    def successors(name, state):
        change, now = state[name], world.desk.live[name]
        is_chosen = name in names
        goes_along = twin_of(name) in names and pair_of(name) in chat.moved
        is_merged = not conflicts(change, before[name]) and shown(change, before[name]).now == now
        if is_merged and (is_chosen or goes_along) and name not in (left or ()):
            yield None
        if left is None or (name in may_fail and name in left):
            yield from [change] * (now == before[name] or (is_merged and (is_chosen or goes_along)))
        elif now == before[name] and name in left:
            has_cause = any(conflicts(change, live[name]) for live in lives)
            yield from [change] * (has_cause or (twin_of(name) in left and pair_of(name) in chat.moved))
        elif now == before[name] and not is_chosen:
            yield change
        elif now == before[name] and change and not conflicts(change, lives[0][name]):
            # The preview could not show it, since the user had the same change then.
            yield from [change] * (shown(change, lives[0][name]).now == lives[0][name])

    for pair in PAIRS:
        detail = ", ".join(f"{name} went from {brief(before[name])} to {brief(world.desk.live[name])}" for name in pair)
        chat.draft.advance_each(pair, successors, "An apply lost a change, or left one unreported", detail)
    world.tally["apply: a file was written"] += len(writes)
    world.follow()


async def discard(world, chat, step):
    names = _some_names(chat, Random(step.seed))
    line = " ".join(["/discard", *(names if names != NAMES else ())])
    if "has no change to" in (said := await _unasked(world, chat, line)):
        _check_undrafted(world, chat, re.search(_NAME, said)[1])
        return
    if "Discarded" in said:
        chat.mark(line)
    _drop(chat, names)
    world.tally["discard: done"] += 1


async def undo(world, chat, step):
    """Of a file that is surely drafted, or of a turn that surely changed the draft."""
    random, live, turn = Random(step.seed), world.desk.live, chat.last_turn

    def views(draft, name):
        return {shown(change, live[name]).now for change in draft.changes(name)}

    earlier = None
    changed = [name for name in NAMES if turn and views(turn.draft, name).isdisjoint(views(chat.draft, name))]
    # After a rewind or another undo, a turn is passed over if all it did was to take files out of the draft.
    if any(not chat.last_rewind or None not in chat.draft.changes(name) for name in changed):
        point = Point(chat.draft.copy())
        said = await _unasked(world, chat, "/undo")
        stayed = _stayed(said)
        earlier = None if stayed else turn.previous
        for pair in PAIRS:
            if stayed.isdisjoint(pair):
                chat.draft.put(pair, turn.draft.of(pair))
            else:
                old, new = turn.draft.of(pair), chat.draft.of(pair)
                mixed = (one | {name: other[name] for name in stayed & {*pair}} for one in old for other in new)
                chat.draft.put(pair, [*new, *mixed])
    elif names := [name for name in NAMES if live[name] not in views(chat.draft, name)]:
        point, stayed = Point(chat.draft.copy()), ()
        said = await _unasked(world, chat, f"/undo {(name := random.choice(names))}")
        _drop(chat, [name])
    else:
        return
    chat.last_turn, chat.last_rewind = earlier, point if "`/rewind undo`" in said else None
    world.tally["undo: a file stayed, and was reported" if stayed else "undo: done"] += 1
    world.follow()


async def rewind(world, chat, step):
    if not chat.points:
        return
    random = Random(step.seed)
    places = range(len(chat.points))
    at = random.choice([at for at in places if chat.points[at].writes or random.random() < 0.3] or places)
    await chat.server.end_turn()
    point = chat.points[at]
    if point.number not in await _numbers(chat, point.label):
        raise FaultError("A prompt is missing from the list", point.label)
    world.tell(f"user to {chat.name}: /rewind {point.number}, to before {point.label}")
    await _go_back(world, chat, step, f"/rewind {point.number}", point, random.choice(["both", "both", "files"]))


async def undo_rewind(world, chat, step):
    if point := chat.last_rewind:
        await chat.server.end_turn()
        world.tell(f"user to {chat.name}: /rewind undo")
        if await _go_back(world, chat, step, "/rewind undo", point, "files"):
            chat.points, chat.last_rewind = [], None


async def _go_back(world, chat, step, line, point, choice):
    """The draft is as it was, and each file loses what was applied since, or else stays whole and is named."""
    desk, chosen, previews = world.desk, [], []

    def answer(card, options):
        for each in step.in_dialog:
            world.user_acts(each)
        if step.mishap == "reject":
            return "cancel"
        chosen.append(choice if choice in options else options[0])
        previews.append(card.blocks[0].text)
        desk.may_write = True
        world.arm(step, 10)
        return chosen[0]

    chat.server.answer = answer
    said = await world.attempt(chat, step, chat.server.slash(line))
    desk.may_write = False
    world.tell(f"  result, for {chosen}: {said!r}")
    if not chosen:
        return False
    stayed = _stayed(previews[0] if chosen == ["conversation"] else said) if said else None
    is_cut_short = stayed is None or step.mishap in ("read", "write")
    before, undone = dict(desk.live), list(point.writes)
    chat.last_turn, chat.last_rewind = None, Point(chat.draft.copy())
    _take_writes(world, chat)
    for name in NAMES:
        way = _way_back(before[name], [change for each, change in undone if each == name])
        is_named = stayed is None or name in stayed
        right = way if is_named and is_cut_short else [way[-1], *[way[0]] * is_named]
        if desk.live[name] not in right:
            raise FaultError(
                "A rewind changed a file wrongly, or left it unreported", f"{name}: {brief(desk.live[name])}"
            )
        world.tally["rewind: an applied file went back"] += desk.live[name] != way[0]
        world.tally["rewind: an applied file stayed, and was reported"] += is_named and not is_cut_short
    for pair in PAIRS:
        is_unsure = stayed is None and all(desk.live[name] == before[name] for name in NAMES)
        chat.draft.put(pair, point.draft.of(pair) + chat.draft.of(pair) * is_unsure)
    # A later point is gone, or would bring back some of what this rewind took out.
    chat.points = chat.points[: next((at for at, each in enumerate(chat.points) if each is point), 0)]
    if stayed is None:
        chat.points, chat.last_rewind = [], None
    if chosen != ["files"]:
        chat.prompts = (await _numbers(chat, "[^`]*") or [0])[-1]
    world.tally["rewind: done"] += 1
    world.follow()
    return True


async def _numbers(chat, label):
    """Under which `/rewind` lists this prompt."""
    return list(map(int, re.findall(rf"(\d+) *\| *`{label}`", await chat.server.slash("/rewind"))))


def _way_back(text, changes):
    """The texts from this one to the one without the changes, which may be `CONFLICT`."""
    net = []
    for change in changes:  # one that only took back the last has left nothing to undo
        net = net[:-1] if net and _undoes(change, net[-1]) else [*net, change]
    way = [text]
    for change in reversed(net):
        way.append(CONFLICT if way[-1] == CONFLICT else merged(change.now, change.base, way[-1]))
    return way


def _undoes(later, earlier):
    return merged(earlier.now, earlier.base, later.base) == later.now


def _take_writes(world, chat):
    before = dict(world.desk.live)
    world.desk.take_writes()
    writes = {name: Change(before[name], text) for name, text in world.desk.live.items() if text != before[name]}
    for name, change in writes.items():
        world.tell(f"  {name} becomes {brief(change.now)}")
        chat.wrote(name, change)
    return writes


def _stayed(said):
    return set(re.findall(_NAME, "".join(re.split("stay as they are|went back only in part", said)[1:])))


async def _unasked(world, chat, line):
    await chat.server.end_turn()
    world.tell(f"user to {chat.name}: {line}")
    said = await chat.server.slash(line)
    world.tell(f"  result: {said!r}")
    return said


def _some_names(chat, random):
    drafted = [name for name in NAMES if None not in chat.draft.changes(name)]
    return (random.choice(drafted),) if random.random() < 0.35 * len(drafted) else NAMES


def _drop(chat, names):
    def successors(name, state):
        if name in names:
            return [None]
        return [state[name], *[None] * (twin_of(name) in names and pair_of(name) in chat.moved)]

    for pair in PAIRS:
        chat.draft.advance_each(pair, successors, "")


def _check_undrafted(world, chat, name):
    chat.draft.advance(pair_of(name), lambda state: [state] * (not state[name]), "A drafted change is gone", name)
