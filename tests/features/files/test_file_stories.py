"""The tools that read and edit files, through the real server and an editor."""

import base64

from tests.support.gemini import call, read, replace, write
from tests.support.manners import HOLDING


async def test_a_missed_edit_is_retried_from_the_nearest_lines_and_typing_is_kept(editor, model):
    editor.open("app.py", "def f():\n\ta = 1\n\tb = 2\n")
    editor.type("app.py", "def f():\n\ta = 10\n\tb = 2\n")
    model.will(replace("app.py", "a = 11", "a = 5"), replace("app.py", "    a = 10", "    a = 5"))
    editor.on_dialog(lambda: editor.type("app.py", "def f():\n\ta = 10\n\tb = 22\n"))

    await editor.prompt("Set a to 5")

    assert "2: \ta = 10" in model.turns[1].results[0]
    assert [card["status"] for card in editor.cards] == ["failed", "completed"]
    assert len(editor.dialogs) == 1
    assert editor.cards[1]["locations"][0]["line"] == 2
    assert editor.text("app.py") == "def f():\n\ta = 5\n\tb = 22\n"


async def test_reads_cover_unsaved_text_files_not_yet_on_disk_and_images(launch, project, model):
    image = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
    project.write("logo.png", image)
    editor = await launch(HOLDING, mode="yolo")
    editor.open("notes.txt", "saved\n")
    editor.type("notes.txt", "typed\n")
    model.will(write("new/a.txt", "fresh\n"), read("logo.png"), call("read_many_files", include=["*.txt", "new"]))

    await editor.prompt("Look around")

    assert "unsaved changes.]\ntyped\n" in model.result
    assert "fresh\n" in model.result
    assert base64.b64encode(image) in model.turns[-1].data
