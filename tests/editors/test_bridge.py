"""`acp-server lsp` with real editors, set up as `acp-server setup` would, and with Gemini CLI as its client."""

import asyncio
import json
import sys

import pytest

from ide_companion.link import Link
from tests.editors.companion_peer import connected, discovery_files
from tests.support import requires
from tests.support.editor import Editor
from tests.support.gemini import call, replace, say, shell
from tests.support.manners import BARE
from tests.support.project import kill_group
from tests.support.waiting import PATIENCE, until

pytestmark = pytest.mark.editor

FRUIT = "apples 😀\npears\nplums\n"


async def test_neovim_shares_its_typing_and_takes_an_edit_as_one_undo_step(project, model, launch, neovim, run_cli):
    file = project.write("notes.txt", FRUIT)
    await neovim.open("notes.txt")
    await neovim.keys("A needle<Esc>")
    editor = await launch(BARE)
    model.will(call("grep_search", pattern="needle"), replace("notes.txt", "plums", "figs\ndates"), say("Done."))

    await editor.prompt("Go.")

    assert "apples 😀 needle" in model.turns[1].results[0]
    assert await neovim.value("getline(1, '$')") == ["apples 😀 needle", "pears", "figs", "dates"]
    assert file.read_text() == FRUIT
    await neovim.keys("u")
    assert await neovim.value("getline(1, '$')") == ["apples 😀 needle", "pears", "plums"]
    model.will(say("ok"))
    assert "Connected to Neovim" in (await run_cli("doctor")).stdout
    await neovim.keys(":qa!<CR>")
    await until(lambda: not discovery_files(project))


@pytest.mark.parametrize("overtaken", [False, True])
async def test_neovim_takes_an_edit_to_an_untouched_buffer(project, model, launch, neovim, overtaken):
    project.write("notes.txt", FRUIT)
    await neovim.open("notes.txt")
    typing = "vim.api.nvim_buf_set_lines(0, 0, 0, true, {'typed'})" if overtaken else ""
    await neovim.keys(
        ":lua local apply = vim.lsp.util.apply_workspace_edit; vim.lsp.util.apply_workspace_edit = function(...) "
        f"vim.lsp.util.apply_workspace_edit = apply; {typing} apply(...) end<CR>"
    )
    editor = await launch(BARE)
    model.will(replace("notes.txt", "plums", "figs"), say("Done."))

    await editor.prompt("Go.")

    assert await neovim.value("getline(1, '$')") == ["typed"] * overtaken + ["apples 😀", "pears", "figs"]


@pytest.mark.parametrize("saved", [FRUIT, FRUIT.rstrip(), FRUIT.replace("\n", "\r\n"), f"\ufeff{FRUIT}", ""])
async def test_the_bridge_keeps_step_with_neovim_at_the_ends_of_a_file(project, neovim, saved):
    file = str(project.write("notes.txt", saved))
    await neovim.open("notes.txt")
    link = Link(project.root, project.env, "0")
    linking = asyncio.create_task(link.run())
    await link.ready()

    async def agreed():
        shown = "\n".join(await neovim.value("getline(1, '$')"))
        async with asyncio.timeout(PATIENCE):  # the bridge hears of a keystroke a moment later
            while (buffer := await link.connection.read(file)).text != shown + "\n":
                await asyncio.sleep(0.01)
        return buffer

    try:
        for keys in ["Goé😀<Esc>", "ggOtop<Esc>", "Gdd", "ggJ", "u", "ggdG", "iagain<Esc>", "omore<Esc>"]:
            await neovim.keys(keys)
            await agreed()
        for text in ["again\nmore\nlast\n", "again\nno end", "😀\n\n", "", "new\n"]:
            assert await link.connection.edit(file, (await agreed()).version, text), text
            assert (await agreed()).text in (text, text + "\n")
    finally:
        linking.cancel()


async def test_neovim_saves_only_the_version_that_was_read_and_never_over_another_program_s(project, neovim):
    file = project.write("notes.txt", FRUIT)
    await neovim.open("notes.txt")
    await neovim.keys("ifigs<Esc>")
    async with connected(*discovery_files(project)) as companion:
        async with asyncio.timeout(PATIENCE):
            while "figs" not in (buffer := await companion.call("readBuffer", file))["text"]:
                await asyncio.sleep(0.01)
        version = buffer["version"]
        assert await companion.call("saveBuffer", file, version=version - 1) == {"saved": False}
        assert await companion.call("saveBuffer", file, version=version) == {"saved": True}
        assert (file.read_text(), await neovim.value("&modified")) == (f"figs{FRUIT}", 0)

        version = (await companion.call("applyEdit", file, version=version, text="mine\n"))["version"]
        await neovim.value("execute('set readonly')")
        assert "readonly" in str(await companion.call("saveBuffer", file, version=version))
        file.write_text("theirs\n")
        assert "changed on disk" in str(await companion.call("saveBuffer", file, version=version))
        assert file.read_text() == "theirs\n"


async def set_up_zed(project, run_cli):
    """The README's line, and what it wrote. Zed's own default is to start language servers."""
    assert (await run_cli("setup", "zed", "--write")).returncode == 0
    return json.loads(project.path("~/.config/zed/settings.json").read_text()) | {"enable_language_server": True}


async def test_zed_as_set_up_shows_search_and_tests_typing_that_nobody_mentioned(project, model, zed, run_cli):
    saved = {"api/lib.py": "answer = 41\n", "notes.md": "apples\n", "todo.txt": "pears\n"}
    for name, text in saved.items():
        project.write(name, text)
    project.write("check.py", "from api.lib import answer\nassert answer == 41, f'it is {answer}'\n")
    # A subproject with an environment of its own gets a bridge of its own.
    project.write("api/pyproject.toml", '[project]\nname = "api"\n')
    await project.run(sys.executable, "-m", "venv", "--without-pip", "api/.venv")
    model.will(call("grep_search", pattern="needle"), shell(f"{sys.executable} -B -m check"), say("Found."))
    await zed.open("api/lib.py", settings=await set_up_zed(project, run_cli))
    await zed.press("ctrl+End")
    await zed.type("answer += 1  # a needle")
    for name in ("todo.txt", "notes.md"):
        await zed.open_file(name)
        await zed.press("ctrl+End")
        await zed.type("a needle")
    await until(lambda: len(discovery_files(project)) > 1)
    await zed.press("ctrl+shift+Left")
    await zed.new_thread()

    await zed.prompt("Find what I typed, and run the tests.")
    await zed.allow()

    assert await zed.until_turn_ends() == "end_turn"
    assert "3 matches in 3 files" in model.turns[1].results[0]
    assert "AssertionError: it is 42" in model.result
    assert 'Active file: "notes.md"' in model.turns[0].text
    assert "Selected text:\n```\nneedle\n```" in model.turns[0].text
    assert {name: project.path(name).read_text() for name in saved} == saved


async def test_gemini_cli_takes_the_bridge_for_its_companion(project, model, neovim):
    requires("gemini")
    settings = {
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "ide": {"enabled": True},
    }
    project.write("~/.gemini/settings.json", json.dumps(settings))
    project.write("notes.txt", FRUIT)
    await neovim.open("notes.txt")
    project.env["REMOTE_CONTAINERS"] = "true"  # in a container it would otherwise look for the editor on the host
    project.command = ["gemini"]
    editor = await Editor.start(project, BARE)
    try:
        await editor.new_session()
        async with asyncio.timeout(PATIENCE):
            while not model.turns or "activeFile" not in model.turns[-1].text:  # it connects in the background
                model.will(say("Hello."))
                await editor.prompt("Hello.")
    finally:
        kill_group(editor.process)
        await editor.close()

    assert str(project.path("notes.txt")) in model.turns[-1].text
