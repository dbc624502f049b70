import base64

import pytest

from tests.support.editor import BARE, HOLDING, ZED, RpcError
from tests.support.gemini import call, held, read, replace, say, shell, think, together, write
from tests.support.project import API_KEY

PICTURE = base64.b64encode(b"\x89PNG and so on").decode()


async def test_a_change_is_shown_asked_for_and_made_through_the_editor(launch, project, model):
    editor = await launch(HOLDING)
    project.write("AGENTS.md", "Use tabs.\n")
    editor.open("GEMINI.md", "Saved rule.\n")
    editor.type("GEMINI.md", "Unsaved rule.\n")
    editor.open("app.py", "a = 1\nb = 2\nc = 3\n")
    editor.on_dialog(lambda: editor.append("app.py", "d = 4\n"))
    model.will(together(think("Hm."), read("app.py")), replace("app.py", "a = 1", "a = 5"), say("Grüße, ", "世界"))

    assert await editor.prompt("Set a to 5") == "end_turn"

    assert editor.text("app.py") == "a = 5\nb = 2\nc = 3\nd = 4\n"
    assert project.path("app.py").read_text() == "a = 1\nb = 2\nc = 3\n"
    assert (editor.thought, editor.said) == ("Hm.", "Grüße, 世界")
    assert [(card["kind"], card["status"]) for card in editor.cards] == [("read", "completed"), ("edit", "completed")]
    announced = editor.updates("tool_call")[1]
    assert announced["status"] == "pending"
    assert announced["locations"][0]["path"] == str(project.path("app.py"))
    assert announced["content"][0]["newText"] == "a = 5\nb = 2\nc = 3\n"
    assert "Use tabs." in model.turns[0].system
    assert "Unsaved rule." in model.turns[0].system


async def test_each_call_gets_one_result_whatever_is_wrong_with_it(editor, project, model):
    project.write("a.txt", "alpha\n")
    editor.answer = "reject_once"
    model.gives_call_ids = False
    model.will(together(read("a.txt"), call("read_flie"), call("read_file", path=7), write("b.txt", "x"), read("no")))

    await editor.prompt("Do five things.")

    good, unknown, invalid, rejected, missing = model.results
    assert "alpha" in good
    assert "Did you mean read_file" in unknown
    assert "file_path" in invalid
    assert "rejected" in rejected
    assert "no" in missing
    assert sorted(card["status"] for card in editor.cards) == ["completed", *["failed"] * 4]
    [refused] = (card for card in editor.cards if card["kind"] == "edit")
    assert [block["content"]["text"] for block in refused["content"]] == ["You rejected this."]
    assert not project.path("b.txt").exists()

    editor.fail("session/request_permission")
    model.will(write("b.txt", "x"))
    await editor.prompt("Try again.")
    assert "could not be asked" in model.result
    assert "```" not in str(editor.cards[-1]["content"])  # a code block would not wrap
    assert not project.path("b.txt").exists()


async def test_modes_decide_what_is_asked(launch, project, model):
    editor = await launch(BARE, "--approval-mode", "auto_edit")
    assert editor.session["modes"]["currentModeId"] == "autoEdit"
    for mode, dialogs, made in [("autoEdit", 1, 2), ("default", 2, 2), ("yolo", 0, 2), ("plan", 0, 0)]:
        before = len(editor.dialogs)
        await editor.set_mode(mode)
        model.will(write(f"{mode}.a", "x"), shell(f"touch {mode}.b"))
        await editor.prompt("Make two files.")
        assert (len(editor.dialogs) - before, len(list(project.root.glob(f"{mode}.*")))) == (dialogs, made), mode
    assert "run_shell_command" in model.turns[-1].text.partition("denied until it ends")[2]
    assert "Plan mode is on" in model.turns[-1].text


async def test_cancel_ends_a_stream_a_dialog_and_a_command(launch, project, model):
    editor = await launch(ZED)

    async def cancelled(reply, ready, cancel=lambda turn: editor.cancel(close_dialogs=False)):
        model.will(reply)
        turn = editor.start_prompt("Go.")
        await editor.until(ready)
        cancel(turn)
        assert await turn == "cancelled"
        return len(editor.updates())

    stream = held(say("Half an answ"))
    shown = await cancelled(stream, lambda: editor.said)
    await editor.until(lambda: stream.abandoned)
    assert len(editor.updates()) == shown
    await cancelled(shell("touch started; sleep 600"), project.path("started").exists)
    editor.answer = None
    await cancelled(together(write("a", "x"), write("b", "x")), lambda: len(editor.dialogs) == 2)
    assert [card["status"] for card in editor.cards] == ["failed", "failed"]

    model.will(stream := held())
    turn = editor.start_prompt("Go.")
    await editor.until(lambda: stream.waiting)
    editor.notify("$/cancel_request", requestId=turn.request_id)
    with pytest.raises(RpcError, match="-32800"):
        await turn

    assert await editor.prompt("And now?") == "end_turn"
    assert "Half an answ" in model.turns[-1].text
    assert not project.path("a").exists()


async def test_a_prompt_carries_media_resources_links_and_mentions(launch, project, model):
    editor = await launch(HOLDING)
    for name in ("linked file.py", "named.py", "part.py", "embedded.py"):
        editor.open(name, "saved\n")
        editor.type(name, "".join(f"{name} line {number}\n" for number in (1, 2, 3)))
    project.write("lib/inner.py", "")
    embedded = {"uri": project.path("embedded.py").as_uri(), "text": editor.text("embedded.py")}
    model.will(together(write("embedded.py", "new\n"), write("named.py", "new\n"), write("part.py", "new\n")))

    await editor.prompt(
        "See @named.py, @part.py:2-2 and @lib. Ask @someone or a@b.c about \ud800",
        {"type": "resource_link", "uri": project.path("linked file.py").as_uri(), "name": "linked file.py"},
        {"type": "resource", "resource": embedded},
        {"type": "image", "mimeType": "image/png", "data": PICTURE},
        {"type": "audio", "mimeType": "audio/wav", "data": PICTURE},
    )

    request = model.turns[0]
    for text in ("named.py line 3", "part.py line 2", "inner.py", "linked file.py line 1", "embedded.py line 1"):
        assert text in request.text
    assert "part.py line 3" not in request.text
    assert request.text.count("<attached") == 5
    media = [part["inlineData"]["mimeType"] for part in request.contents[0]["parts"] if "inlineData" in part]
    assert media == ["image/png", "audio/wav"]
    assert [card["status"] for card in editor.cards] == ["completed", "completed", "failed"], (
        "shown lines count as seen"
    )


async def test_sessions_in_two_folders_run_at_once(editor, project, model):
    project.write("one/name.txt", "the first\n")
    project.write("two/name.txt", "the second\n")
    one, two = await editor.new_session("one"), await editor.new_session("two")
    model.will(slow := held(then=read("name.txt")), read("name.txt"))

    first = editor.start_prompt("Read.", session=one)
    await editor.until(lambda: slow.waiting)
    await editor.prompt("Read.", session=two)
    assert "the second" in model.result
    slow.release()
    await first
    assert "the first" in model.result


async def test_slash_commands_are_announced_and_answered_without_the_model(editor, model):
    [update] = await editor.until(lambda: editor.updates("available_commands_update"))
    assert {"help", "about", "tools"} <= {command["name"] for command in update["availableCommands"]}

    for command in ("/help", "/about", " /tools\n"):
        assert await editor.prompt(command) == "end_turn"
    assert all(text in editor.said for text in ("`/about`", "gemini-3.8-flash", "`grep_search`"))
    assert not model.requests

    await editor.prompt("/usr/bin/env is missing")
    assert model.turns[0].text == "/usr/bin/env is missing"


async def test_our_key_never_reaches_the_model_and_is_never_overwritten(launch, project, model):
    editor = await launch(BARE, "--yolo", "--debug")
    project.write("keys.txt", f"KEY={API_KEY}\n")
    model.will(read("keys.txt"), write("keys.txt", "KEY=[redacted]\nMORE=1\n"))

    await editor.prompt(f"My key is {API_KEY}.")

    assert not any(API_KEY.encode() in request.data for request in model.requests)
    assert API_KEY in project.path("keys.txt").read_text()
    assert API_KEY not in editor.stderr
