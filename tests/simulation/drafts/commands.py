"""The model's commands in a draft. Each copies out every file as it sees it, and then changes some."""

import asyncio
import os
import shlex
import shutil
from random import Random

from acp_server.workspace.errors import MissingFileError
from acp_server.workspace.versions import Saved
from tests.simulation.drafts.oracle import (
    NAMES,
    PAIRS,
    UNKNOWN,
    Change,
    brief,
    held,
    pair_of,
    parse,
    render,
    shown,
    twin_of,
)
from tests.simulation.drafts.tools import saw, some_name
from tests.simulation.drafts.world import with_setting
from tests.simulation.oracle import FaultError
from tests.simulation.story import pick

WAYS = {"look": 2, "sed": 5, "overwrite": 3, "create": 1.5, "mv": 2, "rm": 1, "rm -r": 0.7}


def _plan(world, chat, random):
    """A name, a line for the shell, and a function that gives the line's changes from the files that it finds."""
    name, way = some_name(world, chat, random), pick(random, WAYS)
    at, value = world.new_setting(random, chat.name)
    script = f"-e '/^key{at} /d'" + f" -e '/^.part{at}.$/a key{at} = {value}'" * bool(value)
    twin, new = twin_of(name), world.new_text(random, chat.name)

    def edited(files):
        return {name: with_setting(files[name], at, value)}

    def moved(files):
        return {name: None, twin: files[name]} if files[name] and not files[twin] else {}

    if way == "mv":
        chat.moved.add(pair_of(name))
    return name, *{
        "look": (":", lambda files: {}),
        "sed": (f"sed -i {script} {name}", edited),
        "overwrite": (f'text=$(sed {script} {name}) && echo "$text" > {name}', edited),
        "create": (
            f"mkdir -p lib; [ -e {name} ] || printf {render(new)!r} > {name}",
            lambda files: {name: files[name] or new},
        ),
        "mv": (f"mkdir -p lib; [ -e {twin} ] || mv {name} {twin}", moved),
        "rm": (f"rm {name}", lambda files: {name: None}),
        "rm -r": ("rm -r lib", lambda files: {each: None for each in NAMES if each.startswith("lib/")}),
    }[way]


async def command(world, chat, step):
    name, line, effect = _plan(world, chat, Random(step.seed))
    await world.in_turn(chat)
    world.tell(f"{chat.name} runs, on {world.stage or 'a stand-in'}: {line}")
    run = _Run(world, chat, step, name, effect)
    ended = await world.attempt(chat, step, run.in_a_sandbox(line) if world.stage else run.as_a_function())
    world.tell(f"  result: {ended.text!r}" if ended else "  result: none")
    if ended and ended.failed and step.mishap != "cancel":
        raise FaultError("A command failed", ended.text)
    run.end(is_sure=bool(world.stage or (ended and not ended.failed)))
    world.tally[f"commands on {world.stage or 'a stand-in'}"] += 1
    if world.stage and not ended:
        await world.in_turn(chat)  # which is when the server takes in what the command left


class _Run:
    def __init__(self, world, chat, step, name, effect):
        self._world, self._chat, self._step, self._name, self._effect = world, chat, step, name, effect
        self._before, self._fault = chat.draft.copy(), None

    async def as_a_function(self):
        async def action(workspace):
            await workspace.draft.files()
            files = {name: parse(name, await _text(workspace, name)) for name in NAMES}
            try:
                changes = self._has_run(files)
            except FaultError as fault:  # which the product would take for the tool's failure
                self._fault = fault
                return
            await workspace.draft.record_all(
                {workspace.root / name: (_saved(text), _saved(files[name])) for name, text in changes.items()}
            )

        self._chat.server.action = action
        return await self._chat.server.call("run", command="")

    async def in_a_sandbox(self, line):
        """The command writes to one pipe when it has done its work, and waits on another while the user acts."""
        outbox = self._world.outbox
        shutil.rmtree(outbox, ignore_errors=True)
        outbox.mkdir()
        done, go = (_pipe(outbox / name) for name in ("done", "go"))
        out = shlex.quote(str(outbox))
        line = f"cp --parents {' '.join(NAMES)} {out} 2>/dev/null; {line}; echo > {out}/done && read < {out}/go"
        loop, has_run = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(done, has_run.set)
        call = asyncio.ensure_future(self._chat.server.call("run_shell_command", command=line))
        call.add_done_callback(lambda _: has_run.set())
        try:
            await has_run.wait()
            loop.remove_reader(done)
            if not call.done():
                paths = {name: outbox / name for name in NAMES}
                self._has_run(
                    {name: parse(name, at.read_text() if at.exists() else None) for name, at in paths.items()}
                )
                os.write(go, b"\n")
            return await call
        finally:
            call.cancel()
            os.close(done)
            os.close(go)

    def _has_run(self, files):
        """Gives the changes, which the product has yet to take in."""
        world, chat, live = self._world, self._chat, dict(self._world.desk.live)
        world.tell(f"  it sees {', '.join(f'{name}: {brief(text)}' for name, text in files.items() if text)}")
        for name, text in files.items():
            saw(world, chat, name, text, "A command saw other text than the user's and the draft's")
        touched = self._effect(files)
        changes = {name: text for name, text in touched.items() if text != files[name]}
        self._before, writes = chat.draft.copy(), world.desk.disk_writes.copy()
        self._advance(lambda name, change: [held(shown(change, live[name]).base, changes[name])], changes)
        if world.stage and self._step.mishap == "kill":  # what was taken in can be found a second time
            deleted = [name for name, text in changes.items() if text is None]
            self._advance(lambda name, change: [change, change or Change(files[name], None)], deleted)
            created = [name for name in changes if files[name] is None]
            self._advance(lambda name, change: [change, change or Change(None, changes[name])], created)
        for each in self._step.in_dialog:
            world.user_acts(each, self._name)
            self._before.follow(world.desk.live)
        manner = world.desk.buffers.manner
        if world.stage and (self._step.mishap == "kill" or not manner.files or manner.reads_the_disk):
            # The text that the command saw is gone from the disk, and the server has no copy.
            overtaken = [name for name in touched if world.desk.disk_writes[name] != writes[name]]
            self._advance(lambda name, change: [change, *self._blind(name, touched[name])], overtaken)
            world.tally["excused: a save during a command may conflict"] += len(overtaken)
        if self._step.mishap in ("kill", "cancel"):
            world.arm(self._step, 2)
        return changes

    def end(self, *, is_sure):
        if self._fault:
            raise self._fault
        for pair in () if is_sure else PAIRS:
            self._chat.draft.put(pair, self._chat.draft.of(pair) + self._before.of(pair))

    def _blind(self, name, text):
        """What the command's text may be kept as, with no base. Over a deleted file, that is as a new one."""
        return [Change(UNKNOWN, text), *[held(None, text)] * (self._world.desk.saved[name] is None)]

    def _advance(self, successors, names):
        def each(name, state):
            return successors(name, state[name]) if name in names else [state[name]]

        for pair in PAIRS:
            self._chat.draft.advance_each(pair, each, "")


def _pipe(path):
    os.mkfifo(path)
    return os.open(path, os.O_RDWR)


def _saved(text):
    return text and Saved(render(text).encode(), 0o644)


async def _text(workspace, name):
    try:
        return (await workspace.read(workspace.root / name)).text
    except MissingFileError:
        return None
