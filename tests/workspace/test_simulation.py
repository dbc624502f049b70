"""Random typing, saves, reloads, commands and agent edits on one file. Set SIMULATION_RUNS for more than a slice.

Everyone adds unique words, so a loss is a word that has gone. The model is careful but only knows what it was shown.
"""

import math
import os
import random
import re
from collections import Counter
from dataclasses import replace

import pytest

from acp_server.workspace.errors import FileError
from tests.support.desk import Desk
from tests.support.manners import BARE, HOLDING, JETBRAINS, ZED

RUNS = int(os.environ.get("SIMULATION_RUNS", "40"))
STEPS = 25
SLOW_ZED = replace(ZED, name="slow-zed", reload_lag=math.inf)


def words(text):
    return set(re.findall(r"<\w+>", text))


class Run:
    def __init__(self, root, manner, seed):
        self.random = random.Random(seed)
        self.desk = Desk(root, manner)
        self.count = 0
        lines = [self.random.choice([self.word("s"), self.word("s"), "", "}"]) for _ in range(12)]
        self.path = self.desk.put("a.txt", "\n".join([self.word("s"), *lines]) + "\n")
        self.desk.sees(self.path)  # the user has it open
        self.typed, self.deleted, self.shown = set(), set(), set()
        self.belief = ""
        self.tally = Counter()

    def word(self, author):
        self.count += 1
        return f"<{author}{self.count}>"

    def with_word(self, text, word):
        lines = text.split("\n")
        at = self.random.randrange(len(lines))
        lines[at : at + 1] = self.random.choice([[lines[at] + word], [word + lines[at]], [word, lines[at]]])
        return "\n".join(lines)

    async def type(self):
        word = self.word("u")
        self.typed.add(word)
        self.desk.type(self.path, self.with_word(self.desk.sees(self.path), word))

    async def delete_a_line(self):
        lines = self.desk.sees(self.path).split("\n")
        self.deleted |= words(lines.pop(self.random.randrange(len(lines))))
        self.desk.type(self.path, "\n".join(lines))

    async def save(self):
        if self.desk.buffers.is_dirty(self.path):
            self.desk.buffers.save(self.path)

    async def reload(self):
        if not self.desk.buffers.is_dirty(self.path):
            self.desk.buffers.open(self.path)

    async def command(self):
        text = self.with_word(self.path.read_text(), self.word("c"))
        await self.desk.command(lambda: self.path.write_text(text), "fix a.txt")

    async def search(self):
        await self.desk.workspace.unsaved([self.path])

    async def notice(self):
        await self.desk.view.changes(thorough=True)

    async def read(self):
        self.belief = (await self.desk.read(self.path)).text
        self.shown = words(self.belief)

    async def read_a_part(self):
        first = self.random.randrange(12)
        text = (await self.desk.read(self.path, range(first, first + 4))).text
        self.shown |= words("".join(text.split("\n")[first : first + 4]))

    async def replace(self):
        old, word = self.random.choice(sorted(self.shown) or ["<s1>"]), self.word("a")
        new = old + self.random.choice(["", "\n"]) + word
        if await self.edit(self.desk.plan_replace(self.path, old, new), word):
            self.belief = self.belief.replace(old, new, 1)

    async def write(self):
        word = self.word("a")
        content = self.with_word(self.belief + "".join(sorted(self.shown - words(self.belief))), word)
        if await self.edit(self.desk.view.plan_write(self.path, content), word):
            self.belief = content

    async def edit(self, planning, word):
        writes = len(self.desk.files.writes)
        try:
            edit = await planning
            for _ in range(self.random.randrange(3)):  # the dialog is open
                await self.random.choice([self.type, self.type, self.save, self.reload, self.search])()
            present = words(self.desk.sees(self.path)) | words(self.path.read_text())
            await edit.apply()
        except FileError as error:
            assert len(self.desk.files.writes) == writes
            self.shown |= words(error.excerpt)
            self.tally["refused"] += 1
            return False
        lost = (present | {word}) - self.deleted - words(self.desk.sees(self.path))
        assert not lost, f"the edit lost {lost}"
        self.shown.add(word)
        self.tally["applied"] += 1
        return True

    async def play(self):
        user = [self.type, self.type, self.delete_a_line, self.save, self.reload]
        agent = [self.read, self.read, self.read_a_part, self.replace, self.replace, self.write, self.write]
        for _ in range(STEPS):
            await self.random.choice([*user, *agent, self.command, self.search, self.notice])()
            lost = self.typed - self.deleted - words(self.desk.sees(self.path))
            assert not lost, f"the user's {lost} has gone"


@pytest.mark.parametrize("manner", [ZED, SLOW_ZED, HOLDING, JETBRAINS, BARE], ids=lambda manner: manner.name)
async def test_nothing_typed_is_lost_and_no_command_is_undone(tmp_path, manner):
    tally = Counter()
    for seed in range(RUNS):
        run = Run(tmp_path, manner, seed)
        try:
            await run.play()
        except AssertionError as failure:
            failure.add_note(f"seed {seed}")
            raise
        finally:
            run.desk.workspace.close()
        tally += run.tally
    print(manner.name, dict(tally))
    assert tally["applied"] > tally["refused"] > 0  # refusing every edit would lose nothing too
