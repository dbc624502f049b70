"""The user's editor and pager, and what is pasted or dropped, through the real command in a pseudo-terminal."""

import base64

import pytest

from tests.support.chat import CTRL_C, CTRL_G, CTRL_O, ENTER
from tests.support.gemini import read, replace, say, write
from tests.support.waiting import until

pytestmark = pytest.mark.slow
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def program(project, variable, script):
    project.env.pop("VISUAL", None)
    project.env[variable] = f"sh '{project.write('~/my program', script)}'"


async def test_a_prompt_is_written_in_the_editor_which_gets_ctrl_c(open_chat, project):
    program(project, "EDITOR", 'trap "" INT; echo Editing; read words; echo " $words" >> "$1"')
    chat = await open_chat()
    chat.press("Begun", CTRL_G)
    await chat.shows("Editing")

    chat.press(CTRL_C, "and ended", ENTER)

    await until(lambda: chat.typed == "> Begun and ended")
    assert not list(project.home.rglob("editing-*"))


@pytest.mark.parametrize(("editor", "said"), [("sh -c 'echo x > $0; exit 3'", "code 3"), ("no-such", "not found")])
async def test_an_editor_that_fails_changes_nothing(open_chat, project, editor, said):
    project.env["VISUAL"] = editor
    chat = await open_chat()

    chat.press("Begun", CTRL_G)

    await until(lambda: said in chat.text and chat.typed == "> Begun")


async def test_a_proposal_is_altered_in_the_editor_and_still_needs_a_yes(open_chat, model, project):
    program(project, "EDITOR", 'printf "a = 7\\nb = 2\\n" > "$1"')
    file = project.path("app.py")
    file.write_bytes(b"a = 1\r\nb = 2\r\n")
    model.will(read("app.py"), replace("app.py", "a = 1", "a = 5"), say("Noted."))
    chat = await open_chat("-i", "Go", ready=False)
    await chat.asks("Ctrl+G alters")

    chat.press(CTRL_G)
    await chat.asks("1 + a = 7")
    assert file.read_bytes() == b"a = 1\r\nb = 2\r\n"
    chat.press("1", ENTER)

    await chat.idle("Noted.")
    assert file.read_bytes() == b"a = 7\r\nb = 2\r\n"
    assert "altered" in model.result


async def test_all_of_a_long_proposal_can_be_read_in_the_pager(open_chat, model, project):
    program(project, "PAGER", "cat > paged.part; mv paged.part paged")
    model.will(write("big.txt", "".join(f"row {number}.\n" for number in range(200))))
    chat = await open_chat("-i", "Go", ready=False)
    await chat.asks("Ctrl+O shows all 201 lines")

    chat.press(CTRL_O)

    await until(project.path("paged").exists)
    assert project.path("paged").read_text().count("row ") == 200
    await chat.asks("Reject")
    assert not project.path("big.txt").exists()


async def test_a_paste_answers_no_question(open_chat, model, project):
    model.will(write("new.txt", "x\n"))
    chat = await open_chat("-i", "Go", ready=False)
    await chat.asks("Reject")

    chat.paste("1\r")
    chat.press(ENTER)

    await chat.shows("That was pasted")
    assert not project.path("new.txt").exists()


@pytest.mark.parametrize("form", ["'{}/my shot.png' ", "{}/my\\ shot.png", "file://{}/my%20shot.png", "{}/my shot.png"])
async def test_a_dropped_image_is_attached(open_chat, model, project, form):
    project.path("my shot.png").write_bytes(base64.b64decode(PNG))
    model.will(say("A dot."))
    chat = await open_chat()

    chat.paste(form.format(project.root))
    chat.press("What is it?", ENTER)

    await chat.idle("A dot.")
    assert {"inlineData": {"mimeType": "image/png", "data": PNG}} in model.turns[-1].contents[-1]["parts"]
