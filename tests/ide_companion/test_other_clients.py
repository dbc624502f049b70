"""Clients whose `fs/*` is not what ACP describes, alone and beside a companion."""

import dataclasses

import pytest

from tests.support.buffers import Buffers
from tests.support.desk import Files
from tests.support.gemini import call, read, replace, say, write
from tests.support.language_client import bridge_in_process
from tests.support.manners import AVANTE, CODECOMPANION, ZED

FRUIT = "apples\npears\nplums\n"
UNKNOWN_DISK_READER = dataclasses.replace(CODECOMPANION, name="unknown")


@pytest.mark.parametrize("manner", [CODECOMPANION, UNKNOWN_DISK_READER, AVANTE], ids=lambda it: it.name or "avante")
async def test_a_companion_s_typing_is_read_and_edited_whatever_the_client_says(
    project, model, bridge, chat_with_companion, manner
):
    file = project.write("a.txt", FRUIT)
    await bridge.open("a.txt")
    await bridge.type("a.txt", 3, "figs\n")
    files = Files(Buffers(manner, project.root))
    files.buffers.type(file, bridge.text("a.txt"))
    model.will(read("a.txt"), replace("a.txt", "apples", "limes"), say("Done."))

    await chat_with_companion(files=files).prompt("Swap.")

    assert "figs" in model.turns[1].results[0]
    assert bridge.text("a.txt") == "limes\npears\nplums\nfigs\n"
    assert (files.writes, file.read_text()) == ([], FRUIT)


async def test_a_client_s_typing_counts_where_the_companion_has_none(project, model, bridge, chat_with_companion):
    file = project.write("a.txt", FRUIT)
    await bridge.open("a.txt")
    files = Files(Buffers(ZED, project.root))
    files.buffers.type(file, f"{FRUIT}figs\n")
    model.will(replace("a.txt", "apples", "limes"), say("Done."))

    await chat_with_companion(files=files).prompt("Swap.")

    assert file.read_text() == "limes\npears\nplums\nfigs\n"


async def test_codecompanion_alone_is_never_given_a_buffer_to_replace(project, model, launch):
    editor = await launch(CODECOMPANION)
    editor.open("clean.txt", FRUIT)
    editor.open("typed.txt", FRUIT)
    editor.append("typed.txt", "figs\n")
    model.will(replace("clean.txt", "apples", "limes"), replace("typed.txt", "apples", "limes"), say("Done."))

    await editor.prompt("Swap.")

    assert editor.text("clean.txt") == "limes\npears\nplums\n"
    assert editor.text("typed.txt") == f"{FRUIT}figs\n"
    model.will(call("grep_search", pattern="figs"), say("None."))
    await editor.prompt("Search.")
    assert "Unsaved text in the editor was not seen" in model.result
    assert editor.said.count("setup neovim --write") == 1


async def test_codecompanion_s_first_sign_in_method_takes_whatever_is_set_up(project, launch):
    del project.env["GEMINI_API_KEY"]
    editor = await launch(CODECOMPANION, session=False)
    first, *_ = (await editor.initialize())["authMethods"]

    assert await editor.request("authenticate", methodId=first["id"]) == {}


@pytest.mark.slow
async def test_avante_alone_keeps_each_file_s_format_and_reports_what_it_could_not_write(project, model, launch):
    editor = await launch(AVANTE)
    files = {"lf": "a\nb\n", "blank": "a\n\n", "none": "a\nb", "crlf": "a\r\nb\r\n", "bom": "\ufeffa\nb\n"}
    for name, text in files.items():
        editor.open(f"open-{name}", text)
        project.write(f"closed-{name}", text)
    names = {f"{state}-{name}": text for name, text in files.items() for state in ("open", "closed")}
    model.will(*(replace(name, "a", "z") for name in names), write("new/folder/file", "x\n"), say("Done."))
    await editor.prompt("Swap.")
    for name, text in names.items():
        assert project.path(name).read_bytes().decode() == text.replace("a", "z"), name
    assert project.path("new/folder/file").read_text() == "x\n"

    for name in ("first", "second"):
        editor.open(name, FRUIT)
        editor.append(name, "figs\n")
        model.will(replace(name, "apples", "limes"), say("No."))
        await editor.prompt("Swap.")
        assert "cannot write to a buffer that has unsaved changes" in model.result
        assert editor.text(name) == f"{FRUIT}figs\n"
    assert project.path("second").read_text() == FRUIT

    editor.save("second")
    model.will(replace("second", "apples", "limes"), say("Done."))
    await editor.prompt("Again.")
    assert editor.text("second") == "limes\npears\nplums\nfigs\n"


async def test_with_no_companion_a_turn_s_first_search_says_what_it_did_not_see(project, model, chat_with_companion):
    chat = chat_with_companion(files=Files(Buffers(ZED, project.root)))

    async def warnings():
        model.will(call("grep_search", pattern="a"), call("grep_search", pattern="b"), say("None."))
        await chat.prompt("Search.")
        return ["nobody has mentioned was not seen" in turn.results[-1] for turn in model.turns[-2:]]

    assert await warnings() == [True, False]
    assert await warnings() == [True, False]
    async with bridge_in_process(project):
        assert await warnings() == [False, False]


async def test_zed_s_bridges_are_all_asked_and_zed_itself_has_the_last_word(project, model, chat_with_companion):
    """Zed starts one for each Python environment, and may leave an old copy of a buffer in the others."""
    files = Files(Buffers(ZED, project.root))
    async with bridge_in_process(project, name="Zed") as first, bridge_in_process(project, name="Zed") as second:
        for bridge, name in [(first, "a.py"), (second, "b.py"), (second, "discarded.py")]:
            project.write(name, "")
            await bridge.open(name)
            await bridge.type(name, 0, "needle\n")
        for name in ("a.py", "b.py"):
            files.buffers.type(project.path(name), "needle\n")
        model.will(call("grep_search", pattern="needle"), say("Found."))

        await chat_with_companion(client="zed", files=files).prompt("Search.")

    assert "2 matches in 2 files" in model.result
    assert "discarded.py" not in model.result
