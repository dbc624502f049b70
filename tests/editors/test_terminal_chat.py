"""The chat in a terminal, beside a real Neovim."""

import pytest

from tests.support.chat import ENTER
from tests.support.gemini import read, replace, say

pytestmark = pytest.mark.editor


async def test_the_chat_sees_and_keeps_neovims_unsaved_text(project, model, neovim, open_chat):
    file = project.write("notes.txt", "apples\npears\nplums\n")
    await neovim.open("notes.txt")
    await neovim.keys("A needle<Esc>")
    model.will(read("notes.txt"), replace("notes.txt", "plums", "figs"), say("Done."))
    chat = await open_chat("-i", "Go.", ready=False)

    await chat.asks("apples needle")
    await neovim.keys("ggOtyped meanwhile<Esc>")
    chat.press("1", ENTER)

    await chat.idle("Done.")
    assert "apples needle" in model.turns[1].results[0]
    assert await neovim.value("getline(1, '$')") == ["typed meanwhile", "apples needle", "pears", "figs"]
    assert file.read_text() == "apples\npears\nplums\n"
