"""Whatever the agent and the user do in turns, the user's lines are never shown as the agent's, nor lost to an undo."""

import itertools
import random
import re

import pytest

from acp_server.features.review.attribution import Attribution, taken_back
from tests.support.gemini import read, write
from tests.support.manners import HOLDING, ZED

LOOK_ALIKES = ["", "}", "pass"]


def edited(chance, text, author, numbers, spare=""):
    lines = text.splitlines()
    for _ in range(chance.randint(1, 3)):
        at = chance.randint(0, len(lines))
        new = [chance.choice([f"{author} {next(numbers)}"] * 7 + LOOK_ALIKES) for _ in range(chance.randint(0, 3))]
        old = lines[at : at + chance.randint(0, 2)]
        lines[at : at + len(old)] = [*new, *(line for line in old if spare and line.startswith(spare))]
    return "".join(f"{line}\n" for line in lines)


def by(author, text):
    return re.findall(rf"(?m)^{author} \d+$", text)


def test_hunks_hold_the_agents_lines_and_lead_back_to_the_users():
    for seed in range(300):
        chance, numbers = random.Random(seed), itertools.count()
        lines = Attribution(edited(chance, "}\n\npass\n}\n", "user", numbers))
        typed = by("user", lines.text)
        for place in range(8):
            if chance.random() < 0.5:
                lines.agent_wrote(edited(chance, lines.text, "agent", numbers), place)
            else:
                old, new = by("user", lines.text), edited(chance, lines.text, "user", numbers)
                typed = [*(line for line in typed if line not in old), *by("user", new)]
                lines.user_wrote(new)
            assert taken_back(lines.text, lines.hunks()) == lines.without_the_agent(), seed
            assert set(by("user", lines.without_the_agent())) == set(typed), seed
            assert not by("user", "\n".join(line for hunk in lines.hunks() for line in hunk.added)), seed


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 20))])
async def test_diff_never_shows_a_users_line_and_undo_never_loses_one(reviewing, seed):
    chance, numbers = random.Random(seed), itertools.count()
    story = reviewing({"a": "".join(f"start {number}\n" for number in range(30))}, [ZED, HOLDING][seed % 2])
    undone = 0
    for _ in range(12):
        if chance.random() < 0.7:
            await story.turn("Edit", read("a"), write("a", edited(chance, story.sees("a"), "agent", numbers, "user")))
        changes = await story.changes()
        story.type("a", typed := edited(chance, story.sees("a"), "user", numbers))
        assert not re.search(r"(?m)^\+user", await story.answer("/diff"))

        action = chance.choice(["/undo", "/undo a", "keep", "undo", "undo"])
        if action.startswith("/"):
            await story.answer(action)
        elif changes.files:
            picks = changes.find(chance.choices(changes.files[0].hunk_ids, k=2))
            await (changes.keep if action == "keep" else changes.undo)(picks)
        assert by("user", story.sees("a")) == by("user", typed)
        undone += story.sees("a") != typed
    assert undone
