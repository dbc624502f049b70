"""Plays a story."""

import shutil
from random import Random

from tests.simulation import edits, files, rewinds, user
from tests.simulation.oracle import FaultError
from tests.simulation.server import REFUSED
from tests.simulation.world import World


async def _new_turn(world, step):
    await world.server.end_turn()


async def _refused_prompt(world, step):
    if names := world.editor.existing():
        name = Random(step.seed).choice(names)
        await world.server.end_turn()
        world.tell(f"a hook refuses a prompt with @{name}")
        await world.server.slash(f"{REFUSED} @{name}")


async def _restart(world, step):
    await world.server.end_turn()
    world.tell("the conversation is loaded in a new server")
    await world.restart()


_ACTIONS = {
    action.__name__.lstrip("_"): action
    for action in (
        *(edits.read, edits.replace, edits.write, edits.write_again),
        *(files.command, files.move, files.delete),
        *(rewinds.rewind, rewinds.undo_rewind),
        *(_new_turn, _refused_prompt, _restart),
    )
}


async def play(story, folder):
    """The world as the story left it, and the fault that ended it, if any."""
    shutil.rmtree(folder / "state", ignore_errors=True)
    for path in (folder / "project").iterdir():
        path.unlink()
    world = World(story, folder)
    try:
        for step in story.steps:
            if step.action in _ACTIONS:
                await _ACTIONS[step.action](world, step)
            else:
                user.act(world, step)
            world.end_step()
    except FaultError as fault:
        return world, fault
    finally:
        await world.server.close()
    return world, None
