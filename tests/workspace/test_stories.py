"""The workspace view in whole conversations with the real server."""

from tests.support.editor import HOLDING
from tests.support.gemini import read, replace, say, shell, write

POEM = "one\ntwo\nthree\nfour\nfive\n"


async def test_typing_outlasts_a_rewrite_an_overlap_and_a_revert(editor, model):
    editor.open("a.txt", POEM)
    editor.on_dialog(lambda: editor.append("a.txt", "typed\n"))
    model.will(read("a.txt"), write("a.txt", POEM.replace("one", "1")), say("Done."))
    await editor.prompt("Use a digit.")
    assert editor.text("a.txt") == "1\ntwo\nthree\nfour\nfive\ntyped\n"

    editor.type("a.txt", POEM + "typed\n")
    editor.on_dialog(lambda: editor.type("a.txt", editor.text("a.txt").replace("four", "fourteen")))
    model.will(replace("a.txt", "four", "4"), say("You were typing there."))
    await editor.prompt("And another.")

    assert "your change was rejected @@\n-1\n+one\n" in model.turns[-1].text
    assert "fourteen" in model.result
    assert editor.text("a.txt") == "one\ntwo\nthree\nfourteen\nfive\ntyped\n"
    assert len(editor.calls("fs/write_text_file")) == 1


async def test_an_editor_that_never_reloads_undoes_no_command(launch, model):
    editor = await launch(HOLDING, mode="yolo")
    editor.open("a.txt", POEM)
    editor.open("old.txt", POEM)
    model.will(shell("echo six >> a.txt; rm old.txt"), replace("a.txt", "one", "1"), replace("old.txt", "one", "1"))

    await editor.prompt("Tidy up.")

    assert editor.text("a.txt") == "1\ntwo\nthree\nfour\nfive\nsix\n"
    assert "does not exist" in model.result
    assert len(editor.calls("fs/write_text_file")) == 1
