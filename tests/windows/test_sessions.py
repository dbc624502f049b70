"""Whole sessions on Windows, through each way in."""

import asyncio
import itertools
import json
import subprocess
import sys

from tests.support.editor import BARE
from tests.support.gemini import call, read, replace, say, shell, write
from tests.support.language_client import LanguageClient
from tests.support.language_servers import TOY, configure
from tests.support.waiting import PATIENCE, until


async def test_an_edit_and_a_command_go_back_after_a_kill_and_typing_stays(launch, model, project):
    editor = await launch(mode="yolo")
    editor.append("Src/App.py", "unsaved = 4\n")
    model.will(replace(r"Src\App.py", "a = 1", "a = 5"), shell("Move-Item README.md READ.md"), say("Done."))
    await editor.prompt("Tidy up.")
    editor.append("Src/App.py", "typed = 5\n")
    assert project.path("READ.md").exists()

    await editor.kill()
    editor = await editor.reloaded(launch)
    assert editor.said.endswith("Done.")
    listed = await editor.request("session/list", cwd=str(project.root).lower())
    assert [each["sessionId"] for each in listed["sessions"]] == [editor.session_id]
    await editor.prompt("/rewind 1")

    assert editor.text("Src/App.py") == "a = 1\nb = 2\nc = 3\nunsaved = 4\ntyped = 5\n"
    assert project.path("README.md").read_bytes() == "# Café\r\n".encode()
    assert not project.path("READ.md").exists()


async def test_a_draft_changes_nothing_until_it_is_applied(launch, model, project):
    editor = await launch(BARE, mode="draft")
    model.will(
        replace(r"src\app.py", "a = 1", "a = 5"),
        write(r"Src\New.py", "new = 1\n"),
        shell(r"Copy-Item Src\App.py Src\Copy.py"),
        call("grep_search", pattern="a = 5|new = 1"),
        say("Done."),
    )
    await editor.prompt("Draft it")
    assert [name in model.result for name in ("App.py", "Copy.py", "New.py")] == [True] * 3, model.turns[-2].results
    assert not project.path("Src/Copy.py").exists()
    assert project.path("Src/App.py").read_bytes().startswith(b"a = 1")

    await editor.prompt("/apply")

    assert project.path("Src/App.py").read_bytes() == b"a = 5\r\nb = 2\r\nc = 3\r\n"
    assert sorted(each.name for each in project.path("Src").iterdir()) == ["App.py", "Copy.py", "New.py", "my notes"]


async def test_a_headless_run_speaks_utf_8_on_pipes_and_resumes(run_cli, model, project):
    model.will(read("readme.md"), replace("README.md", "Café", "Café ☕"), say("Prêt ☕"))
    done = await run_cli("--yolo", "-p", "Ajoute ☕", stdin="чай\r\n")
    assert (done.returncode, done.stdout.strip()) == (0, "Prêt ☕"), done.stderr
    assert "чай" in model.turns[0].text
    assert project.path("README.md").read_bytes() == "# Café ☕\r\n".encode()

    model.will(say("Encore ☕"))
    done = await run_cli("--resume", "latest", "-p", "Encore", "-o", "json")
    assert json.loads(done.stdout)["response"] == "Encore ☕"
    assert "Ajoute ☕" in model.turns[-1].text
    assert "Ajoute ☕" in (await run_cli("--list-sessions")).stdout


async def test_the_bridge_shows_typing_and_a_language_server_checks_an_edit(launch, model, project):
    configure(project, toy=TOY)
    project.env["GEMINI_SANDBOX"] = "false"
    project.write("a.toy", "good\r\n")
    bridge = await project.start(*project.command, "lsp", "--stdio")
    try:
        client = LanguageClient(project, bridge.stdout, bridge.stdin.write)
        await client.introduce()
        await client.open("Src/App.py")
        await client.type("Src/App.py", 0, "needle = 0\r\n")
        editor = await launch(mode="yolo")
        editor.type("Src/App.py", "needle = 0\na = 1\nb = 2\nc = 3\n")
        async with asyncio.timeout(PATIENCE):  # each of the two connects in its own time
            for attempt in itertools.count():
                model.will(write(f"{attempt}.toy", "BAD luck"), call("grep_search", pattern="needle"), say("Done."))
                await editor.prompt("Go on")
                if "needle = 0" in model.result and ".toy:1: BAD luck" in model.turns[-1].text:
                    break
    finally:
        bridge.stdin.close()
        await bridge.wait()


async def test_the_chat_runs_in_a_console(model, project):
    model.will(read("README.md"), say("Prêt ☕"))
    # With no stream redirected, it gets those of its own hidden console.
    hidden = {"cwd": project.root, "env": project.env, "creationflags": subprocess.CREATE_NO_WINDOW}
    with subprocess.Popen([*project.command, "-i", "Lis ☕"], **hidden) as chat:
        try:
            await until(lambda: len(model.turns) == 2 or chat.poll() is not None)
            assert chat.poll() is None
        finally:
            chat.kill()

    assert "# Café" in model.result
    assert "Traceback" not in next(project.home.rglob("acp-server.log")).read_text(errors="replace")


def test_every_module_can_be_imported(project):
    """Those for Unix alone say so in their first lines."""
    script = """if True:
        import importlib, pkgutil
        for package in map(importlib.import_module, ("acp_server", "ide_companion", "sandbox")):
            for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
                try:
                    module.name.endswith("__main__") or importlib.import_module(module.name)
                except Exception as error:
                    print(module.name, type(error).__name__)
    """
    done = subprocess.run(
        [sys.executable, "-P", "-c", script], env=project.env, input="", capture_output=True, text=True
    )

    failed = [line for line in done.stdout.splitlines() if not line.endswith("AssertionError")]
    assert (done.returncode, failed) == (0, []), done.stderr
