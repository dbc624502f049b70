"""Turns, questions and typing, through the real command in a pseudo-terminal."""

import signal

import pytest

from tests.support.chat import CTRL_C, CTRL_D, CTRL_O, DOWN, ENTER, ESC, TAB, UP
from tests.support.gemini import call, fail, held, read, replace, say, shell, write
from tests.support.waiting import until

slow = pytest.mark.slow


def sent(model):
    """The words of the last request's conversation."""
    return [part["text"] for content in model.turns[-1].contents for part in content["parts"] if "text" in part]


async def test_a_prompt_is_answered_and_the_terminal_is_left_as_it_was(open_chat, model):
    model.will(say("It is **four**."))
    chat = await open_chat("-i", "Two and two?", ready=False)

    await chat.idle("It is four.")
    assert chat.cell("four").bold
    assert "Ask · gemini-3.8-flash · 0% of context" in chat.text
    chat.press(CTRL_D)

    assert await chat.ended() == 0
    assert "To go on: acp-server -r " in chat.text
    assert chat.is_restored
    assert b"\x1b[?1049h" not in chat.raw  # the full screen


@slow
async def test_a_turn_with_an_edit_and_a_command(open_chat, model, project):
    file = project.write("app.py", "a = 1\nb = 2\n")
    line = "echo early$((1+1)); until [ -e go ]; do sleep 0.05; done; echo late; exit 3"
    model.will(read("app.py"), replace("app.py", "a = 1", "a = 5"), shell(line), say("All done."))
    chat = await open_chat()

    chat.press("Set a to 5", ENTER)
    await chat.asks("1 + a = 5")
    assert (chat.cell("a = 1").fg, chat.cell("a = 5").fg) == ("d75f5f", "00875f")
    chat.press("1", ENTER)
    await chat.asks("? echo early")
    assert file.read_text() == "a = 5\nb = 2\n"
    chat.press(DOWN, ENTER)
    await chat.shows("early2")
    project.write("go", "")

    await chat.idle("All done.")
    assert chat.text.count("early2") == chat.text.count("a = 5") == 1
    assert "  late\n  Exit code: 3" in chat.text


@slow
async def test_a_rejection_changes_nothing(open_chat, model, project):
    model.will(write("new.txt", "x\n"), say("As you wish."))
    chat = await open_chat("-i", "Write it", ready=False)
    await chat.asks("Reject")

    chat.press(UP, ENTER)

    await chat.idle("As you wish.")
    assert "rejected" in model.result
    assert not project.path("new.txt").exists()


@slow
async def test_keys_typed_ahead_answer_nothing_and_a_half_written_message_stays(open_chat, model, project):
    reply = held(then=write("new.txt", "x\n"))
    model.will(reply, say("Written."))
    chat = await open_chat("-i", "Write it", ready=False)
    await until(lambda: reply.waiting)

    chat.press("1")
    await until(lambda: chat.typed == "> 1")
    reply.release()
    await chat.shows("keep your message")
    chat.press(ENTER)
    await chat.shows("typed before the question")
    chat.press(ENTER, "1 more thing")
    await until(lambda: chat.typed == "> 1 more thing")
    assert not project.path("new.txt").exists()

    chat.press(DOWN, ENTER)
    await chat.shows("Written.")
    await until(lambda: chat.typed == "> 1 more thing")


@slow
async def test_an_answer_given_twice_does_not_answer_the_next_question(open_chat, model, project):
    model.will(write("one.txt", "x\n"), write("two.txt", "x\n"))
    chat = await open_chat("-i", "Write them", ready=False)
    await chat.asks("one.txt")

    chat.press("1", ENTER)
    await chat.shows("two.txt")
    chat.press("1", ENTER, DOWN, ENTER)
    await chat.asks("two.txt")
    chat.press(ESC)

    await chat.idle("Stopped.")
    assert project.path("one.txt").exists()
    assert not project.path("two.txt").exists()


@slow
async def test_esc_stops_a_streaming_answer_and_gives_back_what_waited(open_chat, model):
    reply = held(say("# Plan\n\nFirst of"))
    model.will(reply)
    chat = await open_chat("-i", "Go", ready=False)
    await chat.shows("First of")
    chat.press("/stats", ENTER)
    await chat.shows("Next: /stats")

    chat.press(ESC)

    await until(lambda: reply.abandoned and "Stopped." in chat.text and chat.typed == "> /stats")
    assert chat.text.count("First of") == 1


@slow
async def test_typing_steers_the_turn(open_chat, model):
    reply = held(say("Using tabs."))
    model.will(reply, say("Spaces, then."))
    chat = await open_chat("-i", "Go", ready=False)
    await chat.shows("Using tabs.")

    chat.press("No, spaces", ENTER)
    await chat.shows("Next: No, spaces")
    reply.release()

    await chat.idle("Spaces, then.")
    assert "  Using tabs.\n\n> No, spaces\n\n  Spaces, then." in chat.text
    assert sent(model)[-1] == "No, spaces"


@slow
async def test_a_pasted_block_is_one_message_and_waits_for_enter(open_chat, model):
    model.will(say("Seen."))
    chat = await open_chat()

    chat.paste("def f():\r\treturn 1\r\r/quit")
    await until(lambda: chat.typed == "  /quit")
    assert not model.turns
    chat.press(ENTER)

    await chat.idle("Seen.")
    assert sent(model)[-1] == "def f():\n\treturn 1\n\n/quit"


@slow
async def test_a_resize_keeps_the_line_and_later_text_fits(open_chat, model):
    model.will(say("word " * 20 + "end"))
    chat = await open_chat()
    chat.press("half a line")
    await until(lambda: chat.typed == "> half a line")

    chat.resize(40, 30)
    chat.press(ENTER)

    await chat.idle("end")
    assert [line.count("word") for line in chat.lines if "word" in line] == [7, 7, 6]
    assert chat.text.count("half a line") == chat.text.count("Ask ·") == 1


@slow
@pytest.mark.parametrize("flag", ["-r", "-c"])
async def test_a_resume_replays_the_conversation(open_chat, model, run_cli, flag):
    model.will(write("new.txt", "fresh\n"), say("Written."), say("Yes."))
    await run_cli("-y", "-p", "Write it")

    chat = await open_chat(flag)

    assert "> Write it" in chat.text
    assert "1 + fresh\n\n  Written." in chat.text
    chat.press("Sure?", ENTER)
    await chat.idle("Yes.")
    assert "Written." in sent(model)


@slow
async def test_a_bang_runs_a_command_unasked_and_the_model_hears_of_it(open_chat, model):
    model.will(say("I saw it."))
    chat = await open_chat()

    chat.press("!seq 1001 1030", ENTER, "And?", ENTER)

    await chat.idle("I saw it.")
    assert chat.lines.count("  1001") == chat.lines.count("  1030") == 1
    assert "1029\n1030" in "".join(sent(model))


@slow
async def test_long_output_is_shortened_until_asked_for(open_chat, model):
    model.will(shell("seq 1001 1030"), say("Done."))
    chat = await open_chat("-y", "-i", "Count", ready=False)
    await chat.idle("Done.")
    assert "20 earlier lines" in chat.text
    assert "  1002" not in chat.lines

    chat.press(CTRL_O)

    await until(lambda: "  1002" in chat.lines)


@slow
async def test_a_form_is_filled_in_and_stays_out_of_the_history(open_chat, model, project):
    options = [{"label": "Red", "description": "Warm"}, {"label": "Blue", "description": "Cold"}]
    questions = [
        {"question": "Which colour?", "header": "Colour", "type": "choice", "options": options},
        {"question": "Which others?", "header": "More", "type": "choice", "options": options, "multiSelect": True},
        {"question": "What is the word?", "header": "Word", "type": "text"},
    ]
    model.will(call("ask_user", questions=questions), say("Thanks."))
    chat = await open_chat("-i", "Ask me", ready=False)

    await chat.asks("Blue: Cold")
    chat.press("2", ENTER)
    await chat.shows("Enter answers")
    chat.press("1 2", ENTER, "a draft")
    await chat.shows("Tab goes to the answer")
    chat.press(TAB, "swordfish", ENTER)
    await until(lambda: "Thanks." in chat.text and chat.typed == "> a draft" and "Esc stops" not in chat.text)
    chat.press(CTRL_C, CTRL_D)
    await chat.ended()

    assert '{"0": "Blue", "1": "Red, Blue", "2": "swordfish"}' in model.result
    [history] = project.home.rglob("typed/*.jsonl")
    assert history.read_text() == '"Ask me"\n"a draft"\n'


@slow
async def test_a_failure_is_told_and_up_brings_the_prompt_back(open_chat, model):
    model.will(fail(403, "PERMISSION_DENIED", "No good."))
    chat = await open_chat()
    chat.press("Try this", ENTER)
    await chat.idle("Up brings")

    chat.press(UP)

    assert "403" in chat.text
    await until(lambda: chat.typed == "> Try this")
    model.will(say("Better."))
    chat.press(ENTER)
    await chat.idle("Better.")
    assert sent(model).count("Try this") == 1


@slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
async def test_a_signal_restores_the_terminal_and_keeps_the_line(open_chat, model, number):
    model.will(write("new.txt", "x\n"))
    chat = await open_chat("-i", "Write it", ready=False)
    await chat.asks("Reject")
    chat.press("not yet sent")
    await chat.shows("not yet sent")

    chat.process.send_signal(number)

    assert await chat.ended() == 128 + number
    assert chat.is_restored
    chat = await open_chat()
    chat.press(UP)
    await until(lambda: chat.typed == "> not yet sent")


@slow
async def test_closing_the_window_ends_the_chat_and_keeps_the_line(open_chat, model, project):
    model.will(held(say("Thinking")))
    chat = await open_chat("-i", "Go", ready=False)
    await chat.shows("Thinking")
    chat.press("not yet sent")
    await chat.shows("not yet sent")

    chat.hang_up()

    await until(lambda: chat.process.returncode == 128 + signal.SIGHUP)
    assert "not yet sent" in next(project.home.rglob("typed/*.jsonl")).read_text()
