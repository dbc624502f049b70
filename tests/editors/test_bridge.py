"""`acp-server lsp` with real editors, set up as `acp-server setup` would, and with Gemini CLI as its client."""

import asyncio
import json
from pathlib import Path

import pytest

from ide_companion.link import Link
from tests.editors.zed import EDITORS
from tests.support import requires
from tests.support.editor import Editor
from tests.support.gemini import call, replace, say
from tests.support.manners import BARE
from tests.support.project import kill_group
from tests.support.requirements import unavailable
from tests.support.waiting import PATIENCE, until

pytestmark = pytest.mark.editor

NVIM = EDITORS / "nvim/bin/nvim"
FRUIT = "apples 😀\npears\nplums\n"


def discovery_files(project):
    return list(Path(project.env["TMPDIR"]).glob("gemini-ide-*/*.json"))


class Neovim:
    def __init__(self, project):
        self._project, self._address = project, str(project.scratch / "nvim.socket")
        self.process = None

    async def open(self, name):
        self.process = await self._project.start(NVIM, "--headless", "-n", "--listen", self._address, name)
        await until(lambda: discovery_files(self._project))

    async def keys(self, keys):
        await self._project.run(NVIM, "--server", self._address, "--remote-send", keys)

    async def value(self, expression):
        answer = await self._project.run(NVIM, "--server", self._address, "--remote-expr", f"json_encode({expression})")
        return json.loads(answer.stdout)


@pytest.fixture
async def neovim(project, run_cli):
    if not NVIM.exists():
        unavailable("nvim", f"Neovim is not at {NVIM}; docs/editors.md says how to install it")
    assert (await run_cli("setup", "neovim", "--write")).returncode == 0
    neovim = Neovim(project)
    yield neovim
    if neovim.process:
        kill_group(neovim.process)
        await neovim.process.wait()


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
        buffer = await link.connection.read(file)
        assert buffer.text == shown + "\n"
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


@pytest.mark.parametrize("name", ["notes.md", "notes.py"])
async def test_in_zed_search_finds_typing_in_a_file_that_nobody_mentioned(project, model, zed, run_cli, name):
    file = project.write(name, "apples\n")
    settings = json.loads((await run_cli("setup", "zed", "--bridge")).stdout)
    model.will(call("grep_search", pattern="needle"), say("Found."))
    await zed.open(name, settings=settings | {"enable_language_server": True})
    await until(lambda: discovery_files(project))
    await zed.press("ctrl+End")
    await zed.type("a needle")
    await zed.press("ctrl+shift+Left")
    await zed.new_thread()

    await zed.prompt("Find it.")

    assert await zed.until_turn_ends() == "end_turn"
    assert "a needle" in model.result
    assert f'Active file: "{name}"' in model.turns[0].text
    assert "Selected text:\n```\nneedle\n```" in model.turns[0].text
    assert file.read_text() == "apples\n"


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
