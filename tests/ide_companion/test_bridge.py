"""The real bridge, client, workspace and loop together, in this process."""

import json

import httpx2
import pytest

from tests.editors.companion_peer import connected
from tests.support.buffers import Buffers
from tests.support.desk import Files
from tests.support.gemini import call, read, replace, say
from tests.support.language_client import bridge_in_process
from tests.support.manners import HOLDING
from tests.support.waiting import until

FRUIT = "apples\npears\nplums\n"


def grep(pattern):
    return call("grep_search", pattern=pattern)


async def test_search_finds_typing_nobody_mentioned_until_it_is_discarded(project, model, bridge, chat_with_companion):
    project.write("deep/a.txt", FRUIT)
    await bridge.open("deep/a.txt")
    await bridge.type("deep/a.txt", 1, "needle 1\n")
    link = project.scratch / "another-name"
    link.symlink_to(project.root)
    chat = chat_with_companion(root=link, env={"HTTP_PROXY": project.env["HTTPS_PROXY"]})
    model.will(grep("needle"), say("Found."), grep("needle"), say("Gone."))

    await chat.prompt("Find it.")
    assert "needle 1" in model.result
    await bridge.close("deep/a.txt")
    await chat.prompt("Again.")
    assert "needle 1" not in model.result


@pytest.mark.parametrize("own_client", [False, True])
async def test_an_edit_that_typing_overtakes_is_merged_again(project, model, bridge, chat_with_companion, own_client):
    file = project.write("a.txt", FRUIT.replace("\n", "\r\n"))
    await bridge.open("a.txt")
    keystrokes = ["figs\r\n", "dates\r\n"]
    bridge.before_edit = lambda: keystrokes and bridge.insert("a.txt", 3, keystrokes.pop())
    port = json.loads(bridge.discovery_files[0].read_text())["port"]
    ours = {"client": "vscode", "env": {"GEMINI_CLI_IDE_SERVER_PORT": str(port)}}
    chat = chat_with_companion(**(ours | {"files": Files(Buffers(HOLDING, project.root))} if own_client else {}))
    model.will(read("a.txt"), replace("a.txt", "apples", "limes"), say("Done."))

    await chat.prompt("Swap.")

    assert bridge.text("a.txt") == "limes\r\npears\r\nplums\r\nfigs\r\ndates\r\n"
    assert file.read_text() == FRUIT


async def test_an_edit_that_cannot_land_fails_and_spares_the_disk(project, model, bridge, chat_with_companion):
    file = project.write("a.txt", FRUIT)
    await bridge.open("a.txt")
    chat = chat_with_companion()
    model.will(*[replace("a.txt", "apples", "limes"), say("No.")] * 2)

    bridge.before_edit = lambda: bridge.insert("a.txt", 3, "more\n")
    await chat.prompt("Swap.")
    assert "keeps typing" in model.result
    bridge.before_edit, bridge.ignores_edits = lambda: None, True
    await chat.prompt("Swap.")
    assert "did not change the buffer" in model.result
    assert file.read_text() == FRUIT


async def test_a_buffer_behind_the_disk_is_told_from_an_undo(project, model, bridge, chat_with_companion):
    behind, undone = project.write("behind.txt", FRUIT), project.write("undone.txt", FRUIT)
    await bridge.open("behind.txt")
    await bridge.open("undone.txt")
    behind.write_text("from a checkout\n")
    await bridge.type("undone.txt", 0, "saved\n")
    await bridge.save("undone.txt")
    whole = {"uri": undone.as_uri(), "version": 9}
    bridge.tell("textDocument/didChange", textDocument=whole, contentChanges=[{"text": FRUIT}])
    await bridge.caught_up()
    model.will(read("undone.txt"), read("behind.txt"), replace("behind.txt", "checkout", "branch"), say("Done."))

    await chat_with_companion().prompt("Look.")

    assert "apples" in model.turns[1].results[0]
    assert "saved\n" not in model.turns[1].results[0]
    assert (behind.read_text(), bridge.text("behind.txt")) == ("from a branch\n", FRUIT)


async def test_each_prompt_tells_what_changed_in_the_editor(project, model, bridge, chat_with_companion):
    project.write(".geminiignore", "private.txt\n")
    project.write("private.txt", "the combination\n")
    project.write("a.txt", FRUIT)
    await bridge.open("a.txt")
    await bridge.select("a.txt", 1, 2)
    chat = chat_with_companion()
    model.will(*[say("Yes.")] * 4)

    await chat.prompt("One.")
    assert 'Active file: "a.txt"\nCursor: line 3, column 1\nSelected text:\n```\npears\n```' in model.turns[-1].text
    await chat.prompt("Two.")
    assert model.turns[-1].text.endswith("Two.")
    await bridge.open("private.txt")
    await bridge.select("private.txt", 0, 1)
    await until(lambda: "combination" in str(chat.link.connection.open_files))
    await chat.prompt("Three.")
    assert 'Now also open: "private.txt"' in model.turns[-1].text
    assert "combination" not in model.turns[-1].text
    project.write(".env", "OWNER=somebody\n")
    await bridge.open(".env")
    await bridge.select(".env", 0, 1)
    await until(lambda: "somebody" in str(chat.link.connection.open_files))
    await chat.prompt("Four.")
    assert 'Active file: ".env"' in model.turns[-1].text
    assert "somebody" not in model.turns[-1].text


async def test_a_session_outlives_its_companion_and_finds_the_next(project, model, chat_with_companion):
    project.write("a.txt", FRUIT)
    chat = chat_with_companion()
    model.will(*[read("a.txt"), say("Read.")] * 3, replace("a.txt", "apples", "limes"), say("No."))
    async with bridge_in_process(project) as first:
        await first.open("a.txt")
        await first.type("a.txt", 0, "first\n")
        await chat.prompt("Read.")
        assert "first" in model.result
    assert not first.discovery_files

    await chat.prompt("Read.")
    assert "apples" in model.result
    assert "first" not in model.result

    async with bridge_in_process(project, capabilities={}) as second:
        await second.open("a.txt")
        await second.type("a.txt", 0, "second\n")
        await chat.prompt("Read.")
        assert "second" in model.result
        await chat.prompt("Edit.")
        assert "Ask the user to save it" in model.result
        await chat.prompt("/ide")
        assert "| Offers | open files, unsaved text |\n| Unsaved files | 1 |" in chat.user.said
        await chat.prompt("/ide disable")
        assert "Turned off" in chat.user.said


async def test_only_a_program_with_the_token_is_served(bridge):
    [file] = bridge.discovery_files
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    found = json.loads(file.read_text())
    token = {"Authorization": f"Bearer {found['authToken']}"}
    refused = [
        ({}, 401),
        ({"Authorization": "Bearer another"}, 401),
        (token | {"Host": "example.com"}, 403),
        (token | {"Origin": f"http://localhost:{found['port']}"}, 403),
    ]
    async with httpx2.AsyncClient(trust_env=False, verify=False) as http:
        for headers, status in refused:
            for method in ("POST", "GET", "DELETE"):
                answer = await http.request(method, f"http://127.0.0.1:{found['port']}/mcp", headers=headers)
                assert answer.status_code == status


async def test_a_buffer_over_mcp_s_default_limits_passes_both_ways(project, bridge, chat_with_companion):
    text = ("x" * 1023 + "\n") * 4200
    file = project.write("big.txt", text)
    await bridge.open("big.txt")
    link = chat_with_companion().link
    await link.ready()

    assert (await link.connection.read(str(file))).text == text
    assert await link.connection.edit(str(file), 1, "y" + text[1:])
    assert bridge.text("big.txt") == "y" + text[1:]


async def test_a_window_that_fits_better_takes_over(project, model, chat_with_companion):
    project.write("a.txt", FRUIT)
    chat = chat_with_companion(on_loss=pytest.fail)
    model.will(say("Hello."), read("a.txt"), say("Read."))
    async with bridge_in_process(project, root=project.scratch), bridge_in_process(project, root=project.home):
        await chat.prompt("Hello.")
        assert chat.link.listing.announcement.folders == [project.scratch]
        async with bridge_in_process(project) as closer:
            await closer.open("a.txt")
            await closer.type("a.txt", 0, "closer\n")
            await chat.prompt("Read.")
            await chat.prompt("/ide disable")

    assert "closer" in model.result


async def test_asking_again_about_an_unmoved_cursor_does_not_make_a_file_active(project, bridge):
    for name in ("a.txt", "b.txt", "c.txt"):
        project.write(name, FRUIT)
        await bridge.open(name)
    await bridge.type("a.txt", 0, "figs\n")
    await bridge.select("c.txt", 0, 1)

    await bridge.select("a.txt", 1, 1)
    await bridge.select("b.txt", 2, 2)

    async with connected(*bridge.discovery_files) as companion:
        first, *_ = companion.told("ide/contextUpdate")[-1]["workspaceState"]["openFiles"]
    assert (first["path"], first["selectedText"]) == (str(project.path("c.txt")), "apples\n")
