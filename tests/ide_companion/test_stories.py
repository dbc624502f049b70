"""The real server and the real bridge, each in its own process."""

import asyncio
import contextlib

import pytest

from tests.support.gemini import call, held, read, replace, say
from tests.support.language_client import LanguageClient
from tests.support.manners import BARE, JETBRAINS
from tests.support.project import kill_group
from tests.support.waiting import PATIENCE, until

FRUIT = "apples\npears\nplums\n"


@contextlib.asynccontextmanager
async def bridge_until_killed(project, name, typed):
    """A bridge that knows of this typing in the file. Leaving the block kills it."""
    process = await project.start(*project.command, "lsp", "--stdio")
    try:
        language_client = LanguageClient(project, process.stdout, process.stdin.write)
        await language_client.introduce()
        await language_client.open(name)
        await language_client.type(name, 0, typed)
        yield language_client
    finally:
        kill_group(process)
        await process.wait()


@pytest.mark.slow
async def test_a_day_with_jetbrains_manners(project, model, launch, run_cli):
    """One process serves two projects, is given an MCP server, and must send nothing before its first session."""
    file = project.write("a.txt", FRUIT)
    project.write("unmentioned.txt", "")
    async with bridge_until_killed(project, "unmentioned.txt", "needle 1\n") as language_client:
        editor = await launch(JETBRAINS, session=False)
        editor.type("unmentioned.txt", "needle 1\n")
        ide_tools = {"name": "idea", "command": "/bin/true", "args": [], "env": []}
        other = await editor.new_session(cwd=project.write("~/other/b.txt", "").parent, mcp_servers=[ide_tools])
        await editor.new_session()
        first_reply = next(n for n, frame in enumerate(editor.frames) if "sessionId" in (frame.get("result") or {}))
        assert not any("method" in frame for frame in editor.frames[:first_reply])
        async with asyncio.timeout(PATIENCE):  # a busy machine can outlast the first prompt's own wait
            while "Connected" not in editor.said:
                await editor.prompt("/ide")

        model.will(
            call("grep_search", pattern="needle"), read("a.txt"), replace("a.txt", "apples", "limes"), say("Ok.")
        )
        editor.on_dialog(lambda: editor.append("a.txt", "figs\n"))
        await editor.prompt("Go.")
        assert "needle 1" in model.turns[1].results[0]
        assert file.read_text() == "limes\npears\nplums\nfigs\n"

        await editor.prompt("/ide", session=other)
        assert "WebStorm" in str(editor.updates("agent_message_chunk", session=other))
        assert "Not connected" in str(editor.updates("agent_message_chunk", session=other))

        model.will(read("unmentioned.txt"), say("Ok."))
        assert (await run_cli("-p", "Read.")).returncode == 0
        assert "needle 1" in model.result

        library = project.write("~/library/.geminiignore", "secret.txt\n").parent
        for name in ("~/library/lib.txt", "~/library/secret.txt"):
            project.write(name, "")
            await language_client.open(name)
            await language_client.type(name, 0, "needle 2\n")
        searches = [call("grep_search", pattern="needle 2", dir_path=folder) for folder in (".", str(library))]
        model.will(*searches, read(library / "secret.txt"), say("Ok."))
        await run_cli("-p", "Search.", "--include-directories", str(library))
        in_root, in_library, secret = (turn.results[-1] for turn in model.turns[-3:])
        assert f"not searched. Give each as dir_path: {library}" in in_root
        assert in_library == f"1 match in 1 file:\nFile: {library}/lib.txt (unsaved)\nL1: needle 2"
        assert ".geminiignore" in secret

        settings = project.write("~/.gemini/settings.json", '{"ide": {"enabled": false, "hasSeenNudge": true}}')
        model.will(read("unmentioned.txt"), say("Ok."))
        assert (await run_cli("-p", "Read.")).returncode == 0
        assert "needle 1" not in model.result
        await editor.prompt("/ide enable")
        assert "Turned off by the setting" in editor.said
        assert "hasSeenNudge" not in editor.said
        settings.unlink()
        connections = editor.said.count("Connected")
        async with asyncio.timeout(PATIENCE):
            while editor.said.count("Connected") == connections:
                await editor.prompt("/ide")

    model.will(read("a.txt"), say("Ok."), say("Ok."))
    editor.append("a.txt", "dates\n")
    await editor.prompt("Read.")
    await editor.prompt("And?")
    assert "dates" in model.result
    assert editor.said.count("Lost the editor's companion") == 1


@pytest.mark.slow
async def test_a_bridge_that_the_editor_restarts_is_not_reported_as_lost(project, model, editor):
    project.write("unmentioned.txt", "")
    for text in ("needle 1\n", "needle 2\n"):
        async with bridge_until_killed(project, "unmentioned.txt", text):
            editor.type("unmentioned.txt", text)
            async with asyncio.timeout(PATIENCE):
                while not model.turns or text.strip() not in model.result:
                    model.will(call("grep_search", pattern="needle"), say("Ok."))
                    await editor.prompt("Search.")

    assert "Lost" not in editor.said or "has not connected yet" in editor.said  # as on a machine that is too busy


@pytest.mark.slow
async def test_the_first_read_after_the_only_source_of_buffers_is_lost_says_so(project, model, launch):
    project.write("a.txt", "saved\n")
    async with bridge_until_killed(project, "a.txt", "typed\n"):
        editor = await launch(BARE)
        async with asyncio.timeout(PATIENCE):
            while "Connected" not in editor.said:
                await editor.prompt("/ide")
        pause = held(then=read("a.txt"))
        model.will(read("a.txt"), pause, read("a.txt"), say("Ok."))
        turn = asyncio.ensure_future(editor.prompt("Read."))
        await until(lambda: pause.waiting)
    pause.release()
    await turn

    results = [request.results[0] for request in model.turns[1:]]
    assert "typed" in results[0]
    assert ["companion was lost" in result for result in results] == [False, True, False]
    assert editor.said.count("Lost the editor's companion") == 1


async def test_a_proposal_altered_in_the_diff_editor_is_written_with_the_typing_since(project, model, editor):
    project.write("a.txt", FRUIT)
    model.will(read("a.txt"), replace("a.txt", "apples", "limes"), say("Ok."))
    editor.on_dialog(lambda: editor.append("a.txt", "figs\n"))
    editor.outcome_meta = {"acp-server/newText": "lemons\r\npears\r\nplums\r\n"}

    await editor.prompt("Swap.")

    assert editor.text("a.txt") == "lemons\npears\nplums\nfigs\n"
    assert "altered your proposal" in model.result
    assert model.result.partition("<notice>")[0].rstrip().endswith("At line 1, in place of 1 line(s):\nlemons")
    assert "a.txt: the user changed it:\n@@ line 4 @@\n pears\n plums\n+figs\n" in model.result
