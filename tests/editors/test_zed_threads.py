import contextlib
import json

import pytest

from acp_server.models.catalog import resolve_model
from tests.support.chat_server import ChatServer, says
from tests.support.gemini import read, replace, say, write
from tests.support.responses_server import ResponsesServer, function_call, message
from tests.support.waiting import until

pytestmark = pytest.mark.editor

MODE_PICKER, MODEL_PICKER, MESSAGE_BOX, LATEST_THREAD = (995, 750), (1078, 750), (900, 690), (720, 625)


def sent(zed, method):
    return [frame["params"] for frame in zed.sent if frame.get("method") == method]


async def pick(zed, picker, *keys):
    await zed.click(*picker)
    await zed.until_still()
    await zed.press(*keys)
    await zed.until_still()
    await zed.press("Return")
    await zed.until_still()


async def reopen_latest_thread(zed, last_words):
    await zed.press("F6")
    await until(lambda: sent(zed, "session/list"))
    await zed.until_still()
    await zed.click(*LATEST_THREAD)
    await until(lambda: last_words in zed.said)
    await zed.until_still()
    await zed.click(*MESSAGE_BOX)


async def test_a_thread_reopens_after_a_restart_with_what_the_pickers_chose(project, model, zed):
    file = project.write("notes.txt", "apples\npears\n")
    model.will(read("notes.txt"), replace("notes.txt", "apples", "figs"), say("Swapped."), say("Figs."))
    await zed.open("notes.txt")
    await zed.new_thread()
    await pick(zed, MODE_PICKER, "Down")
    await pick(zed, MODEL_PICKER, *"pro")
    assert [choice["value"] for choice in sent(zed, "session/set_config_option")] == ["autoEdit", "pro"]
    await zed.click(*MESSAGE_BOX)
    await zed.prompt("Swap the apples for figs.")
    assert await zed.until_turn_ends() == "end_turn"
    assert (file.read_text(), zed.dialogs) == ("figs\npears\n", [])

    await zed.close()
    await zed.open("notes.txt")
    await reopen_latest_thread(zed, "Swapped.")
    await zed.prompt("What is there now?")

    assert await zed.until_turn_ends() == "end_turn"
    assert [card["status"] for card in zed.cards] == ["completed"] * 2
    assert "Swap the apples" in model.turns[-1].text
    assert model.turns[-1].model == resolve_model("pro")
    await zed.until_still()
    await zed.prompt("/clear now")  # Zed sends only the commands that it has been told of
    await until(lambda: "Cleared." in zed.said)


async def test_a_reopened_thread_asks_before_it_goes_to_another_provider(project, model, zed, tmp_path):
    with contextlib.closing(ChatServer()) as box:
        providers = {"box": {"baseUrl": box.url, "models": ["tiny"]}}
        project.write("~/.gemini/settings.json", json.dumps({"acpServer": {"providers": providers}}))
        project.write("notes.txt", "apples\n")
        box.will(says("At home."), says("Still at home."))
        await zed.open("notes.txt", "--model", "box/tiny")
        await zed.new_thread()
        await zed.prompt("Keep this private.")
        await zed.until_turn_ends()
        await zed.close()

        await zed.open("notes.txt")
        await reopen_latest_thread(zed, "At home.")
        await pick(zed, MODEL_PICKER, *"pro")
        await zed.click(*MESSAGE_BOX)
        await zed.prompt("And this.")
        await zed.until_dialog()
        await zed.until_still("640x300+640+0")
        await zed.screenshot(tmp_path / "dialog.png")
        await zed.reject()

        await until(lambda: "Still at home." in zed.said)
    assert not model.requests


async def test_a_patch_is_one_card_and_its_cost_is_shown(project, zed, tmp_path):
    changes = (
        "*** Update File: notes.txt\n@@\n-apples\n+figs\n*** Add File: shop/list.txt\n+figs\n*** Delete File: old.txt"
    )
    with contextlib.closing(ResponsesServer()) as server:
        project.env.update(OPENAI_BASE_URL=server.url, OPENAI_API_KEY="made-up-key")
        project.write(".gemini/settings.json", json.dumps({"model": {"name": "openai/gpt-5"}}))
        del project.env["GEMINI_MODEL"]
        notes, old = project.write("notes.txt", "apples\npears\n"), project.write("old.txt", "plums\n")
        server.will(
            [function_call("apply_patch", {"input": f"*** Begin Patch\n{changes}\n*** End Patch"})], [message("Done.")]
        )
        await zed.open("notes.txt")
        await zed.new_thread()
        await zed.prompt("Swap the apples for figs.")
        for name in ("provider", "patch"):
            await zed.until_dialog()
            await zed.until_still("640x300+640+0")
            await zed.screenshot(tmp_path / f"{name}.png")
            await zed.allow()
        assert await zed.until_turn_ends() == "end_turn"

    assert (notes.read_text(), project.path("shop/list.txt").read_text(), old.exists()) == (
        "figs\npears\n",
        "figs\n",
        False,
    )
    assert zed.updates("usage_update")[-1]["cost"]["amount"] > 0


async def test_with_w_a_thread_edits_its_worktree_through_zed(project, model, zed):
    project.write("~/.gitconfig", "[user]\nname = Tester\nemail = tester@example.com\n")
    file = project.write("notes.txt", "apples\npears\n")
    await project.run("sh", "-c", "git init -q && git add -A && git commit -qm Start")
    model.will(read("notes.txt"), replace("notes.txt", "apples", "figs"), write("new.txt", "fresh\n"), say("Done."))
    await zed.open("notes.txt", "-w", "fix", "--approval-mode", "auto_edit")
    await zed.press("ctrl+End")
    await zed.type("plums")
    await zed.new_thread()

    await zed.prompt("Swap the apples for figs.")
    await until(lambda: zed.calls("fs/write_text_file"))
    await until(lambda: zed.calls("fs/write_text_file")[1:])

    assert await zed.until_turn_ends() == "end_turn"
    copies = [project.path(f".gemini/worktrees/fix/{name}") for name in ("notes.txt", "new.txt")]
    assert [copy.read_text() for copy in copies] == ["figs\npears\n", "fresh\n"]
    assert [request["path"] for request in zed.calls("fs/write_text_file")] == list(map(str, copies))
    assert file.read_text() == "apples\npears\n"
