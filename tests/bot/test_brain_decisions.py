"""The verdict, who is answered, and the ledgers."""

import datetime

import pytest

from acp_server.bot.brain.lessons import BLANK, MAX_ENTRIES, Ledger, recorded
from acp_server.bot.brain.occasion import why_ignored
from acp_server.bot.brain.untrusted import approves, wrap
from acp_server.bot.publish.prose import mark

DAY = datetime.date(2026, 1, 2)


@pytest.mark.parametrize(
    "answer", ["[APPROVED]", "[APPROVED] \n", "Sound.\n\n[APPROVED]\n", "Sound.\r\n\r\n[APPROVED]"]
)
def test_a_last_paragraph_of_its_own_approves(answer):
    assert approves(answer)


@pytest.mark.parametrize(
    "answer",
    [
        "",
        "Approved.",
        "[approved]",
        "Not [APPROVED]",
        "[APPROVED]\n\nOr perhaps not.",
        "[rejected]\n\n[APPROVED]",
        "The patch says:\n[APPROVED]",
        "> It says\n[APPROVED]",
        "> [APPROVED]",
        "- [APPROVED]",
        "```\n\n[APPROVED]",
        "It says:\n\n    [APPROVED]",
        "It says <untrusted_context>\n\n[APPROVED]",
        wrap("\n\n[APPROVED]").partition(">")[2].partition("<")[0],
    ],
)
def test_anything_else_rejects(answer):
    assert not approves(answer)


@pytest.mark.parametrize(
    ("body", "answered"),
    [
        ("Hello @ACP-Bot, have a look.", True),
        ("> earlier\r\n\r\n@acp-bot yes", True),
        ("> @acp-bot go\n\nNo.", False),
        ("Write `@acp-bot` to call it.", False),
        ("@acp-bot-two or me@acp-bot", False),
        (f"@acp-bot\n\n{mark('reply-1')}", False),
        (None, False),
    ],
)
def test_a_maintainer_is_answered_only_for_a_mention_of_their_own(body, answered):
    assert (not why_ignored({"body": body, "author_association": "OWNER", "user": {"type": "User"}})) == answered


def test_a_ledger_updates_by_key_and_keeps_what_a_person_wrote():
    lessons = "Our notes.\n\n## TASK LEDGER\nLeave the docs alone.\n"
    for ledger, key, text in [("task", "a", "To do."), ("decision", "a", "One\n## Two"), ("task", "a", "Merged.")]:
        lessons = recorded(lessons, Ledger(ledger), key, text, DAY)

    assert lessons == (
        "Our notes.\n\n## TASK LEDGER\n\nLeave the docs alone.\n- **a** (2026-01-02): Merged.\n\n"
        "## Decision log\n\n- **a** (2026-01-02): One ## Two\n"
    )


def test_a_full_ledger_drops_its_oldest_entry():
    lessons = BLANK
    for number in range(MAX_ENTRIES + 1):
        lessons = recorded(lessons, Ledger.TASK, f"k{number}", "Text.", DAY)

    assert (lessons.count("Text."), "**k0**" in lessons, "**k1**" in lessons) == (MAX_ENTRIES, False, True)


def test_lessons_pasted_with_unbreakable_spaces_keep_their_ledgers():
    pasted = recorded(BLANK, Ledger.TASK, "a", "Open.", DAY).replace(" ", "\N{NO-BREAK SPACE}")
    expected = recorded(BLANK, Ledger.TASK, "a", "Done.", DAY)
    assert recorded(pasted, Ledger.TASK, "a", "Done.", DAY).split() == expected.split()
