"""How things look, and what is shortened, through the real command in a pseudo-terminal."""

import pytest

from tests.support.chat import CTRL_O, ENTER, TAB
from tests.support.gemini import fail, held, say, shell, write
from tests.support.waiting import until

pytestmark = pytest.mark.slow


async def test_retries_share_one_line(open_chat, model):
    busy, reply = fail(503, "UNAVAILABLE", "Busy."), held(then=say("At last."))
    model.will(busy, busy, reply)
    chat = await open_chat("-i", "Go", ready=False, columns=120)
    await chat.shows("attempt 3")

    reply.release()

    await chat.idle("At last.")
    assert chat.text.count("Trying again") == 1
    assert "(attempt 3 of 5).\n\n  At last." in chat.text


async def test_a_narrow_terminal_breaks_no_word_of_a_table_and_keeps_lines(open_chat, model):
    fits = "| Purpose | Text |\n|-|-|\n| 日本語 | " + "several words " * 5 + "|"
    wide = "|Requests|Thoughts|Failures|Warnings|Seconds|\n|-|-|-|-|-|\n|1|2|3|4|5|"
    model.will(say(f"{fits}\n\n{wide}\n\nOne line\nAnother"))
    chat = await open_chat("-i", "Go", ready=False, columns=40)

    await chat.idle("Another")

    assert (chat.text.count("Purpose"), chat.text.count("日本語"), chat.text.count("several")) == (1, 1, 5)
    assert "  Requests: 1\n  Thoughts: 2\n" in chat.text
    assert "  One line\n  Another" in chat.text


async def test_a_new_file_and_a_long_line_are_shortened_unless_asked_about(open_chat, model):
    model.will(write("new.txt", "row\n" * 50), shell("seq -s, 1 1000"), say("Done."))
    chat = await open_chat("-y", "-i", "Go", ready=False)
    await chat.idle("Done.")
    assert chat.text.count("+ row") == 14
    assert "999" not in chat.text

    chat.press(CTRL_O)

    await until(lambda: "999,1000" in "".join(chat.text.split()))


async def test_resume_shows_the_conversation_and_what_was_typed_ahead_is_answered(open_chat, model, run_cli):
    model.will(say("Earlier words."), say("Later words."))
    await run_cli("-p", "An old question")
    chat = await open_chat()

    chat.press("/resume", ENTER, "/resume 1", ENTER, "A new question", ENTER)

    await chat.idle("Later words.")
    assert "> An old question\n\n  Earlier words.\n\n  Going on from" in chat.text


async def test_a_model_is_chosen_from_a_menu(open_chat):
    chat = await open_chat()
    chat.press("/model ")
    await chat.shows("Chooses Pro or Flash")

    chat.press(TAB, ENTER, ENTER)

    await chat.idle("Ask · auto")
