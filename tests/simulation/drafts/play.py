"""Plays a story of two drafts. At its end both are applied, and what is left in them is read."""

import atexit
import functools

import anyio
import pytest

from acp_server.features.shell.drafting.entries import remove
from tests.simulation.drafts import commands, review, tools
from tests.simulation.drafts.oracle import NAMES
from tests.simulation.drafts.world import World
from tests.simulation.oracle import FaultError
from tests.simulation.story import Step
from tests.support.project import Project
from tests.support.stages import set_stage


async def _new_turn(world, chat, step):
    for each in world.chats:
        await each.server.end_turn()


async def _restart(world, chat, step):
    await chat.server.end_turn()
    world.tell(f"{chat.name} is loaded in a new server")
    await world.restart(chat)


_ACTIONS = {
    action.__name__.lstrip("_"): action
    for action in (
        *(tools.read, tools.replace, tools.write, tools.move, tools.delete, commands.command),
        *(review.apply, review.discard, review.undo, review.rewind, review.undo_rewind, _new_turn, _restart),
    )
}


async def play(story, folder):
    """The world as the story left it, and the fault that ended it, if any."""
    env = None
    if story.stage and (project := _project_on(story.stage)):
        folder, env = project.scratch, project.env
    for name in ("state", "project"):
        remove(folder / name)
    (folder / "project").mkdir()
    async with anyio.create_task_group() as tasks:
        world = World(story, folder, env, tasks)
        try:
            await _play(world, story)
        except FaultError as fault:
            return world, fault
        finally:
            for chat in world.chats:
                await chat.server.close()
            tasks.cancel_scope.cancel()
    return world, None


async def _play(world, story):
    for step in story.steps:
        if step.action in _ACTIONS:
            await _ACTIONS[step.action](world, _chat_for(world, step), step)
        else:
            world.user_acts(step)
        for name in NAMES if step.mishap in ("kill", "cancel") else ():
            if world.desk.live[name] and not world.desk.saved[name]:
                world.desk.save(name)  # a new buffer that never got its file, which a new server would not look for
        world.follow()
        world.desk.check()
    for chat in world.chats:
        await review.apply(world, chat, Step("apply", 0), whole=True)
        for name in (name for name in NAMES if chat.draft.changes(name) != {None}):
            await tools.read(world, chat, None, name)
        world.desk.check()


def _chat_for(world, step):
    """Either, unless the step would do more in the other."""

    def work_in(chat):
        match step.action:
            case "undo" if chat.last_turn and chat.last_rewind:
                return 2
            case "apply" | "discard" | "undo":
                return any(None not in chat.draft.changes(name) for name in NAMES)
            case "rewind":
                return any(point.writes for point in chat.points)
        return step.action == "undo_rewind" and bool(chat.last_rewind)

    return max(world.chats[:: 1 if step.seed % 3 else -1], key=work_in)


@functools.cache
def _project_on(stage):
    """One on a real disk, as layers need. None if this machine lacks the stage, unless `ACP_TESTS_REQUIRE` names it."""
    project = Project(api_url="")  # no model is called
    atexit.register(project.remove)
    try:
        set_stage(project, stage)
    except pytest.skip.Exception as reason:
        print(f"A function stands in for the stage {stage!r}: {reason}")
        return None
    return project
