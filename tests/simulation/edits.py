"""The model's reads and edits, and what must be true of each. It is careful, but knows only what it was shown."""

import re
from random import Random

from acp_server.base.display import Diff
from tests.simulation import oracle, user
from tests.simulation.oracle import FaultError
from tests.simulation.texts import text_of
from tests.simulation.world import SPARE_NAMES, Change, author
from tests.support.gemini.request import without_numbers

WAYS = ["change_line"] * 4 + ["add_line"] * 3 + ["delete_line", "add_block", "delete_block"]
_NOTES = re.compile(r"\A(\[.*\]\n?)*")


async def read(world, step, name=None):
    name = name or Random(step.seed).choice(sorted(world.editor.files))
    await world.in_turn()
    ended = await world.server.call("read_file", file_path=name)
    text = None if ended.failed else without_numbers(_NOTES.sub("", ended.text))
    world.tell(f"agent reads {name}")
    world.beliefs.pop(name, None)
    if lines := version(world, name, text, "A read gave other text than the user's"):
        world.beliefs[name] = lines
        world.known.add(name)


async def replace(world, step):
    random = Random(step.seed)
    if not (name := await _known_file(world, step, random)):
        return
    seen = world.beliefs[name]
    wanted = getattr(author(random, name), random.choice(WAYS))(seen)
    if quotation := _quotation(seen, wanted, random):
        old, new = quotation
        world.tell(f"agent: replace in {name} {text_of(old)!r} with {text_of(new)!r}")
        arguments = {"old_string": text_of(old), "new_string": text_of(new)}
        await _Edit(world, step, name, seen, old, new, wanted).make("replace", arguments)


async def write(world, step):
    """Mostly of a file that the model has read. Otherwise it takes the name to be free."""
    random = Random(step.seed)
    if random.random() < 0.2:
        name = random.choice(SPARE_NAMES)
        if name not in world.known or (name not in world.beliefs and world.editor.sees(name) is None):
            await _write(world, step, name, author(random, name).new_file(2))
    elif name := await _known_file(world, step, random):
        wanted = world.beliefs[name]
        for _ in range(random.randint(1, 2)):
            wanted = getattr(author(random, name), random.choice(WAYS))(wanted)
        await _write(world, step, name, wanted)


async def write_again(world, step):
    """Repeat a rejected write, or put a file back as the model knew it."""
    name, seen, wanted = world.last_write or (None, None, None)
    if name and world.beliefs.get(name) == seen and (seen or name not in world.known):
        await _write(world, step, name, wanted)
    elif world.beliefs:
        name = Random(step.seed).choice(sorted(world.beliefs))
        await _write(world, step, name, world.beliefs[name])


def version(world, name, text, kind):
    for lines in world.editor.versions(name):
        if text_of(lines) == text:
            return lines
    raise FaultError(kind, repr(text))


async def _known_file(world, step, random):
    if not (names := sorted({*world.editor.existing(), *world.beliefs})):
        return None
    if (name := random.choice(names)) not in world.beliefs:
        await read(world, step, name)
    return name if name in world.beliefs else None


async def _write(world, step, name, wanted):
    seen = world.beliefs.get(name)
    world.tell(f"agent: write_file {name}, meaning", seen, wanted)
    world.last_write = name, seen, wanted
    await _Edit(world, step, name, seen, seen, wanted, wanted).make("write_file", {"content": text_of(wanted)})


def _quotation(seen, wanted, random):
    """The changed lines with enough around them to be found once, and what they become."""
    shortest = min(len(seen), len(wanted))
    start = next((at for at in range(shortest) if seen[at] != wanted[at]), shortest)
    tail = next((n for n in range(shortest - start) if seen[-1 - n] != wanted[-1 - n]), shortest - start)
    spare = random.choice([0, 0, 1, 2])
    while True:
        old = seen[start : len(seen) - tail]
        is_unique = old and old[0].text and len(re.findall(f"(?={re.escape(text_of(old))})", text_of(seen))) == 1
        if is_unique and ((spare := spare - 1) < 0 or not (start or tail)):
            new = wanted[start : len(wanted) - tail]
            return (old, new) if text_of(old) != text_of(new) else None
        if start and (not tail or (old and not old[0].text) or random.random() < 0.5):
            start -= 1
        elif tail:
            tail -= 1
        else:
            return None


class _Edit:
    """One call, from its dialog to its result. It is to make `new` of `old`, which is all or a part of `seen`."""

    def __init__(self, world, step, name, seen, old, new, wanted):
        self._world, self._step, self._name, self._editor = world, step, name, world.editor
        self._meant, self._wanted = (seen, old, new), wanted
        self._quote = () if old is seen else old
        self._is_approved = False
        self._landed = None  # the lines before the write, and after it
        self._old_texts = set()  # before the write, with the changes that the buffer had yet to load and without
        self._fault = None  # found where the product would catch it

    async def make(self, tool, arguments):
        world = self._world
        await world.in_turn()
        world.last_rewind = None
        world.server.answer = lambda card, options: self._guarded(self._answer, card)
        ended = await world.attempt(self._step, world.server.call(tool, file_path=self._name, **arguments))
        if self._fault:
            raise self._fault
        world.tell(f"  result: {ended.text.splitlines()[0] if ended else 'none'}")
        was_behind = self._name in self._editor.files and self._editor.files[self._name].is_behind
        self._note_the_write()
        if ended and (not ended.failed or "are now:" in ended.text):
            world.known.add(self._name)
        if ended and not ended.failed:
            self._check_success(tool, ended.text)
            world.beliefs[self._name] = self._wanted
            world.tally[f"{tool}: done"] += 1
            return
        if not ended and not self._landed:
            world.changes.append(Change(world.turn, self._name, *self._meant[1:], may_stay=True, in_doubt=True))
        if ended and self._has_changed() and re.search("not changed|[Nn]othing was|Not run", ended.text):
            raise FaultError("A result denied a write", ended.text)
        if ended and "internal error" in ended.text:
            raise FaultError("A call crashed")
        if self._step.mishap != "reject" or self._is_approved or not ended or "rejected" not in ended.text:
            world.beliefs.pop(self._name, None)
        if ended and not self._step.mishap:
            world.tally[f"{tool}: refused, {self._cause(tool, ended.text, was_behind)}"] += 1

    def _guarded(self, check, *arguments):
        try:
            return check(*arguments)
        except FaultError as fault:
            self._fault = self._fault or fault
            return None

    def _answer(self, card):
        world, name = self._world, self._name
        diff = next(block for block in card.blocks if isinstance(block, Diff))
        if diff.old != text_of(self._editor.sees(name)):
            version(world, name, diff.old, "A dialog showed other text than the user's")
        before, after, _ = self._placed(diff.new, "A dialog showed the edit on the wrong lines")
        self._meant = before, before, after
        if self._quote:
            runs = (before[at : at + len(self._quote)] for at in range(len(before)))
            self._quote = next((run for run in runs if text_of(run) == text_of(self._quote)), ())
        world.tell("  dialog:", before, after)
        for step in self._step.in_dialog:
            user.act(world, step, name)
        if self._step.mishap == "reject":
            return "reject"
        self._is_approved = True
        world.approved(self._step)
        world.on_written = lambda: self._guarded(self._type_after_write)
        return "allow"

    def _type_after_write(self):
        self._note_the_write()
        for step in self._step.after_write:
            self._world.tell("  just after the write:")
            user.act(self._world, step, self._name)

    def _note_the_write(self):
        world, name = self._world, self._name
        text, is_changed = self._editor.now(name)
        if not is_changed:
            return
        if self._landed and self._editor.files[name].disk is None and text == text_of(self._landed[1]):
            self._editor.created(name, self._landed[1])
            return
        if not self._is_approved or self._landed:
            raise FaultError("A file was written without a dialog", repr(text))
        before, made, shown = self._placed(text, "A write was not what its dialog showed")
        self._old_texts = {text_of(before), text_of(self._editor.sees(name))}
        self._editor.became(name, shown)
        self._landed = before, made
        world.changes.append(Change(world.turn, name, before, made))
        if shown != made:
            world.changes.append(Change(world.turn, name, made, shown, may_stay=True))
            world.tell("  the editor formats", made, shown)

    def _placed(self, text, kind):
        """The lines that the edit was made on, those that it made, and those after any formatting."""
        versions = self._editor.versions(self._name)

        def among(results):
            return lambda: {result for lines in versions for result in results(lines)}

        made, shown = self._world.label(self._name, text, among(self._right), among(self._excusable), kind)
        sources = (lines for results in (self._right, self._excusable) for lines in versions if made in results(lines))
        return next(sources, versions[0]), made, shown

    def _right(self, present):
        seen, old, new = self._meant
        if present is None:  # only a dialog for a new file may bring one into being
            return {new} if old is None or (old is seen and not self._is_approved) else set()
        if old is None:
            return {present} if text_of(present) == text_of(new) else set()
        # A whole text may also take back what the model's own commands did.
        undoes = old is seen and not self._is_approved and self._only_commands(old, present)
        return oracle.outcomes(seen, old, new, present) | ({new} if undoes else set())

    def _only_commands(self, lines, present):
        for change in self._world.changes:
            if change.by_command and change.name == self._name and text_of(change.before) == text_of(lines):
                lines = change.after
        return text_of(lines) == text_of(present)

    def _excusable(self, present):
        return (
            set() if None in (present, self._meant[1]) else oracle.excusable(*self._meant, present, quote=self._quote)
        )

    def _has_changed(self):
        """Not if the write was undone at once."""
        return self._landed and text_of(self._editor.sees(self._name)) not in self._old_texts

    def _check_success(self, tool, result):
        if self._landed:
            if "already has" in result and self._has_changed():
                raise FaultError("A result denied a write", result)
            if result.startswith("Created") != (self._landed[0] is None):
                raise FaultError("A result was wrong about creating the file", result)
            return
        holds = [lines for lines in self._editor.versions(self._name) if lines is not None]
        texts = {text_of(each) for lines in holds for each in self._right(lines) | self._excusable(lines)}
        texts &= {text_of(self._wanted)} if tool == "write_file" else texts
        if texts.isdisjoint(map(text_of, holds)):
            raise FaultError("A result claimed what the file does not hold", result)

    def _cause(self, tool, result, was_behind):
        present = self._editor.versions(self._name)[0]
        seen, old, new = self._meant
        if self._landed:
            return "the user or the formatter undid it at once"
        if "that you have not read" in result and old:
            return "the file had changed, and the text that the model knew went with a restart"
        if present is None or old is None:
            return "the file had been deleted or created"
        if was_behind and self._editor.is_dirty(self._name):
            return "a command had changed the disk under unsaved text"
        if tool == "replace" and text_of(present).count(text_of(self._quote or old)) != 1:
            return "the quote was no longer there once"
        if not oracle.outcomes(seen, old, new, present):
            return "its lines had been changed"
        if text_of(old) == text_of(new):
            return "it would only have undone the user's changes"
        if text_of(seen) == text_of(present):
            return "the file was as the model knew it"
        return "its lines were among look-alikes or beside a change"
