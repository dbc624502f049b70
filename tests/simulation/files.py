"""The agent's commands, moves and deletes, and what must be true of each."""

from pathlib import Path
from random import Random

from tests.simulation import user
from tests.simulation.oracle import FaultError
from tests.simulation.texts import text_of
from tests.simulation.world import NAMES, SPARE_NAMES, Change, author


async def command(world, step):
    """It rewrites a file that has no unsaved text, since the shell tool would save first or bind a copy."""
    editor, random = world.editor, Random(step.seed)
    saved = (name for name in editor.existing() if editor.files[name].disk and not editor.is_dirty(name))
    if not (names := [name for name in saved if not editor.files[name].seems_typed]):
        return
    name = random.choice(names)
    before = editor.files[name].disk
    after = getattr(author(random, name), random.choice(["change_line", "add_line", "delete_line"]))(before)
    await world.in_turn()
    world.tell(f"agent: a command changes {name}", before, after)
    world.last_rewind = None
    world.hearing.command_begins()
    world.server.answer, world.server.action = lambda card, options: "allow", lambda: editor.put(name, after)
    ended = await world.server.call("run", command=f"./fix {name}")
    if ended.failed:
        raise FaultError("A command failed", ended.text)
    world.changes.append(Change(world.turn, name, before, after, by_command=True))


async def move(world, step):
    random = Random(step.seed)
    if names := world.editor.existing():
        source = random.choice(names)
        (destination,) = (name for name in NAMES + SPARE_NAMES if name != source and name.endswith(Path(source).suffix))
        world.tell(f"agent: move_file {source} to {destination}")
        await _remove(world, step, source, destination, "move_file", {"source": source, "destination": destination})


async def delete(world, step):
    if names := world.editor.existing():
        name = Random(step.seed).choice(names)
        world.tell(f"agent: delete_file {name}")
        await _remove(world, step, name, None, "delete_file", {"file_path": name})


async def _remove(world, step, source, destination, tool, arguments):
    editor, approved = world.editor, []

    def answer(card, options):
        for each in step.in_dialog:
            user.act(world, each, destination if each.action == "create" and destination else source)
        if step.mishap == "reject":
            return "reject"
        approved.append(card)
        world.approved(step)
        return "allow"

    await world.in_turn()
    world.server.answer, world.last_rewind = answer, None
    ended = await world.attempt(step, world.server.call(tool, **arguments))
    world.tell(f"  result: {ended.text.splitlines()[0] if ended else 'none'}")
    is_gone = editor.on_disk(source) is None and editor.files[source].disk is not None
    is_done = bool(ended and not ended.failed)
    if is_done and not is_gone:
        raise FaultError("A result claimed a move or a delete", ended.text)
    if is_gone and not approved:
        raise FaultError("A file was removed without a dialog")
    if ended and not step.mishap:
        cause = "the user changed it during the dialog" if approved else "the name was taken, or it was not on disk"
        world.tally[f"{tool}: done" if is_done else f"{tool}: refused, {cause}"] += 1
    if is_gone:
        _note_the_removal(world, source, destination, went_wrong=bool(step.mishap))
    for name in (source, destination):
        world.beliefs.pop(name, None)


def _note_the_removal(world, source, destination, *, went_wrong):
    editor = world.editor
    versions = editor.versions(source)
    if destination is None:
        world.changes.append(Change(world.turn, source, versions[0], None))
    else:
        if editor.sees(destination) is not None:
            raise FaultError("A move overwrote a file")
        text = editor.arrived(destination, editor.now(destination)[0], lambda: versions)
        if went_wrong and editor.in_buffer(source) == text_of(editor.files[source].buffer):
            versions = [*versions, editor.files[source].disk]  # the unsaved text is still in the old tab
        _, moved = world.label(destination, text, lambda: versions, set, "A move changed the text")
        editor.became(destination, moved)
        if source in world.known:
            world.known.add(destination)
        world.changes.append(Change(world.turn, destination, None, moved, source=source))
    editor.became(source, None)
