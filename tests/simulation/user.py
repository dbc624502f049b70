"""What the user does in the editor."""

from random import Random

from tests.simulation.texts import text_of
from tests.simulation.world import NAMES, SPARE_NAMES, author


def act(world, step, name=None):
    """In the named file, or in any. A step that makes no sense there is passed over."""
    random, names = Random(step.seed), world.editor.existing()
    if step.action == "create":
        if (name := name or random.choice(SPARE_NAMES + NAMES)) not in names:
            world.editor.close(name)
            world.editor.put(name, author(random, name).new_file(2))
            world.hearing.user_changed(name, None, world.editor.sees(name))
            world.tell(f"user creates {name}:", None, world.editor.sees(name))
    elif names and (name := name or random.choice(names)) in names:
        before, versions = world.editor.sees(name), world.editor.versions(name)
        was_behind = world.editor.files[name].is_behind
        if _change(world, step.action, name, random):
            _account_for(world, name, versions, world.editor.versions(name), was_behind)
            world.tell(f"user: {step.action} in {name}", before, world.editor.sees(name))


def _account_for(world, name, before, after, was_behind):
    """A buffer that is behind the disk has several versions."""
    excuse = "the buffer was behind a command's change" * was_behind
    for old in set(before):
        for new in set(after):
            world.hearing.user_changed(name, old, new, excuse)


def _change(world, action, name, random):
    editor, file = world.editor, world.editor.files[name]
    match action:
        case "save" if editor.is_dirty(name):
            editor.save(name)
        case "reload" if file.disk is not None and text_of(file.disk) != text_of(file.buffer):
            was_behind = file.is_behind
            editor.reload(name)
            if was_behind:
                file.undo.clear()  # or nobody could tell an undo from a buffer that never loaded the change
        case "remove" if file.disk is not None:
            editor.put(name, None)
            if not (text_of(file.buffer) == text_of(world.beliefs.get(name)) == file.last_read_as_saved):
                editor.close(name)  # or nobody could tell its tab from one with unsaved text
        case "undo" if file.undo:
            editor.type(name, file.undo.pop(), undoable=False)
        case "save" | "reload" | "remove" | "undo":
            return False
        case way:
            editor.type(name, getattr(author(random, name), way)(file.buffer))
    return True
