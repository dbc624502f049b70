"""The model's file tools in a draft, and what must be true of each. It reads a file before it changes it."""

import re
from random import Random

from tests.simulation.drafts.oracle import (
    CONFLICT,
    NAMES,
    brief,
    held,
    merged,
    pair_of,
    parse,
    render,
    section,
    shown,
    twin_of,
)
from tests.simulation.drafts.world import with_setting
from tests.simulation.oracle import FaultError
from tests.support.gemini.request import without_numbers

_NOTES = re.compile(r"\A(\[(?!part).*\]\n?)*")


def some_name(world, chat, random):
    """Mostly of a file that the model has."""
    live = world.desk.live
    found = [name for name in NAMES if all(shown(each, live[name]).now for each in chat.draft.changes(name))]
    return random.choice(found if found and random.random() < 0.85 else NAMES)


def saw(world, chat, name, text, kind):
    """The model was shown this text."""
    live = world.desk.live[name]
    detail = f"{name} is {brief(text)}, and the user has {brief(live)}"
    chat.draft.advance(pair_of(name), lambda state: [state] * (shown(state[name], live).now == text), kind, detail)


async def read(world, chat, step, name=None):
    name = name or some_name(world, chat, Random(step.seed))
    await world.in_turn(chat)
    ended = await chat.server.call("read_file", file_path=name)
    if ended.failed and "does not exist" not in ended.text:
        raise FaultError("A read failed", ended.text)
    text = None if ended.failed else parse(name, without_numbers(_NOTES.sub("", ended.text)))
    world.tell(f"{chat.name} reads {name}: {brief(text)}")
    saw(world, chat, name, text, "A read gave other text than the user's and the draft's")
    return text


async def replace(world, chat, step):
    await _edit(world, chat, step, "replace")


async def write(world, chat, step):
    await _edit(world, chat, step, "write_file")


async def _edit(world, chat, step, tool):
    random = Random(step.seed)
    seen = await read(world, chat, step, name := some_name(world, chat, random))
    at, value = world.new_setting(random, chat.name)
    wanted = with_setting(seen, at, value) or world.new_text(random, chat.name)
    if wanted == seen:
        return
    if seen and tool == "replace":
        arguments = {"old_string": f"{section(at, seen[at])}[", "new_string": f"{section(at, value)}["}
    else:
        tool, arguments = "write_file", {"content": render(wanted)}

    def done(state):
        file = shown(state[name], world.desk.live[name])
        now = merged(seen, wanted, file.now)
        if file.now is None and tool == "write_file":  # the model gives the whole text, and nothing is in its way
            now = wanted
        return [] if now == CONFLICT else [state | {name: held(file.base, now)}]

    def may_refuse(state):
        now = shown(state[name], world.desk.live[name]).now
        return now == wanted or not (now == seen or (now and seen and (now[0], now[at]) == (seen[0], seen[at])))

    words = f"{tool} {name}: {brief(wanted)}"
    await _call(world, chat, step, name, words, (tool, {"file_path": name, **arguments}), done, may_refuse)


async def move(world, chat, step):
    source = some_name(world, chat, Random(step.seed))
    destination = twin_of(source)
    chat.moved.add(pair_of(source))

    def done(state):
        old, new = (shown(state[name], world.desk.live[name]) for name in (source, destination))
        return [{source: held(old.base, None), destination: held(new.base, old.now)}] * bool(old.now and not new.now)

    call = "move_file", {"source": source, "destination": destination}
    await _call(world, chat, step, source, f"move_file {source}", call, done, lambda state: not done(state))


async def delete(world, chat, step):
    name = some_name(world, chat, Random(step.seed))

    def done(state):
        file = shown(state[name], world.desk.live[name])
        return [state | {name: held(file.base, None)}] * bool(file.now)

    call = "delete_file", {"file_path": name}
    await _call(world, chat, step, name, f"delete_file {name}", call, done, lambda state: not done(state))


async def _call(world, chat, step, name, words, call, done, may_refuse):
    """`done` gives the state after the change, if it can be made in this one."""
    await world.in_turn(chat)
    for each in step.in_dialog:
        world.user_acts(each, name)
    world.tell(f"{chat.name}: {words}")
    world.arm(step, 8)
    ended = await world.attempt(chat, step, chat.server.call(call[0], **call[1]))
    world.tell(f"  result: {ended.text.splitlines()[0] if ended else 'none'}")
    if ended and not ended.failed:
        chat.draft.advance(pair_of(name), done, "A change was made that had no place")
    elif not ended or step.mishap == "cancel":
        chat.draft.advance(pair_of(name), lambda state: [state, *done(state)], "")
    elif step.mishap != "read":
        chat.draft.advance(pair_of(name), lambda state: [state] * may_refuse(state), "A change was refused needlessly")
    if ended and not step.mishap:
        world.tally[f"{call[0]}: {'refused' if ended.failed else 'done'}"] += 1
