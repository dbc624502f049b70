"""In a draft, tools see disk, then unsaved text, then the draft, and nothing of the user's changes."""

import json

import pytest

from tests.support.gemini import call, read, replace, write
from tests.support.rules import USER, rule

APP = "a = 1\nb = 2\nc = 3\n"


def files_of(project):
    return {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file()}


async def test_changes_stay_in_the_draft_and_typing_shows_through(drafting, project, model, turn):
    for name, text in {"app.py": APP, "old/x.py": "x = 1\n", "old/logo.png": b"\0png", "gone.py": "g = 1\n"}.items():
        project.write(name, text)
    before, editor = files_of(project), await drafting()
    editor.type("app.py", APP + "d = 4\n")
    await turn(
        editor,
        replace("app.py", "a = 1", "a = 5"),
        write("new/b.py", "e = 6\n"),
        call("move_file", source="old", destination="pkg/moved"),
        call("delete_file", file_path="gone.py"),
    )
    editor.append("app.py", "later = 0\n")
    editor.type("old/x.py", "x = 1\ny = 2\n")

    text, found, named, listed, moved, gone = await turn(
        editor,
        read("app.py"),
        call("grep_search", pattern="[aegx] = "),
        call("glob", pattern="**/*"),
        call("list_directory", dir_path="."),
        read("pkg/moved/x.py"),
        read("gone.py"),
    )

    assert all(line in text for line in ("a = 5", "d = 4", "later = 0"))
    assert [line in found for line in ("a = 5", "e = 6", "moved/x.py", "a = 1", "g = 1", "old/")] == [1, 1, 1, 0, 0, 0]
    assert [name in named for name in ("new/b.py", "pkg/moved/logo.png", "gone.py", "old/")] == [1, 1, 0, 0]
    assert [name in listed for name in ("new/", "pkg/", "gone.py", "old/")] == [1, 1, 0, 0]
    assert "y = 2" in moved
    assert "does not exist" in gone
    assert "+later = 0" in model.requests[-1].text  # as the user's change
    assert (files_of(project), editor.text("app.py")) == (before, APP + "d = 4\nlater = 0\n")
    assert not editor.dialogs
    assert not editor.calls("fs/write_text_file")
    drafted = [card for card in editor.cards if card["title"].startswith("Draft: ")]
    assert [(card["kind"], card.get("locations") or None) for card in drafted] == [("other", None)] * 4
    assert not any(block["type"] == "diff" for card in editor.cards for block in card.get("content", ()))
    assert "The draft changes 5 files (+2 -2)" in editor.said


@pytest.mark.slow
async def test_rules_secrets_and_the_outside_still_ask_but_settings_wait_for_the_apply(drafting, project, turn):
    project.write(USER, rule("deny", toolName="write_file", argsPattern="locked"))
    editor = await drafting()
    editor.answer = "reject_once"

    denied, *_ = await turn(
        editor,
        write("locked.txt", "x"),
        write(".env", "A=1\n"),
        write("../out.txt", "x"),
        write(".zed/tasks.json", "[]"),
    )
    asked = [dialog["toolCall"]["title"] for dialog in editor.dialogs]
    await editor.prompt("/apply")

    assert "Denied" in denied
    assert [title.rpartition("/")[2] for title in asked] == ["Draft: Create .env", "out.txt"]
    assert "It can grant permissions or run commands" in str(editor.cards[-1])
    assert not files_of(project)


@pytest.mark.slow
async def test_two_conversations_have_a_draft_each(drafting, project, turn):
    project.write("app.py", APP)
    editor = await drafting()
    first = editor.session_id
    await turn(editor, replace("app.py", "a = 1", "a = 5"))
    await editor.new_session()
    _, second_sees = await turn(editor, replace("app.py", "c = 3", "c = 7"), read("app.py"))

    await editor.prompt("/apply")
    await editor.prompt("/apply", session=first)

    assert "a = 1" in second_sees
    assert editor.text("app.py") == "a = 5\nb = 2\nc = 7\n"


@pytest.mark.slow
async def test_a_draft_survives_a_kill_and_goes_along_to_a_fork(drafting, launch, project, turn):
    project.write("app.py", APP)
    editor = await drafting()
    await turn(editor, replace("app.py", "a = 1", "a = 5"))
    await editor.kill()

    editor = await editor.reloaded(launch)
    original = editor.session_id
    fork = await editor.request("session/fork", sessionId=original, cwd=str(project.root), mcpServers=[])
    await editor.prompt("/discard")
    editor.session_id = fork["sessionId"]

    assert "a = 5" in (await turn(editor, read("app.py")))[0]
    assert editor.text("app.py") == APP


@pytest.mark.slow
@pytest.mark.parametrize(
    ("answer", "sees", "real"), [("stay", 5, 1), ("apply", 5, 5), ("keep", 1, 1), ("discard", 1, 1)]
)
async def test_leaving_the_mode_asks_once_what_becomes_of_the_draft(drafting, project, model, turn, answer, sees, real):
    project.write("app.py", APP)
    editor = await drafting()
    await turn(editor, replace("app.py", "a = 1", "a = 5"))
    await editor.set_mode("default")
    editor.answer = answer

    await turn(editor)
    (text,) = await turn(editor, read("app.py"))

    assert f"a = {sees}" in text
    assert editor.text("app.py").startswith(f"a = {real}")
    assert len(editor.dialogs) == 1 + (answer == "apply")
    first, last = model.requests[0], model.requests[-1]
    assert (last.system, last.tools, last.contents[0]) == (first.system, first.tools, first.contents[0])
    assert ("To the user's real files" in last.text) == (answer != "stay")
    editor.answer = "apply"
    await editor.prompt("/apply")
    assert editor.text("app.py").startswith("a = 1" if answer == "discard" else "a = 5")


@pytest.mark.slow
async def test_what_the_disk_would_refuse_the_draft_refuses_and_a_patch_goes_in_whole(drafting, project, turn):
    project.write("file.txt", "f\n")
    project.write("legacy.txt", "café\n".encode("latin-1"))
    project.write("~/outside.txt", "o\n")
    project.path("link").symlink_to(project.path("~/outside.txt"))
    editor = await drafting()
    patch = "*** Begin Patch\n*** Update File: new/a.txt\n*** Move to: b.txt\n@@\n-a\n+b\n*** Delete File: file.txt\n"

    _, under_a_file, over_a_folder, taken, *_ = await turn(
        editor,
        write("new/a.txt", "a\n"),
        write("file.txt/x", "x"),
        write("new", "x"),
        call("move_file", source="file.txt", destination="new/a.txt"),
        call("apply_patch", input=f"{patch}*** End Patch"),
        call("move_file", source="legacy.txt", destination="file.txt/legacy.txt"),
        call("delete_file", file_path="link"),
    )
    assert sorted(path.name for path in project.root.iterdir()) == ["file.txt", "legacy.txt", "link"]
    await editor.prompt("/apply")

    assert ("is a file" in under_a_file, "is a folder" in over_a_folder, "exists" in taken) == (True, True, True)
    assert files_of(project) == {project.path("b.txt"): b"b\n", project.path("file.txt/legacy.txt"): b"caf\xe9\n"}
    assert project.path("~/outside.txt").exists()


@pytest.mark.slow
async def test_a_drafted_context_file_counts_and_hooks_are_said_to_be_real(drafting, project, model, turn):
    hooks = {"AfterTool": [{"hooks": [{"type": "command", "command": "true"}]}]}
    project.write("~/.gemini/settings.json", json.dumps({"hooks": hooks}))
    editor = await drafting()

    await turn(editor, write("AGENTS.md", "Indent with tabs.\n"), read("AGENTS.md"))
    await editor.prompt("/memory show")

    assert "Indent with tabs." in editor.said.rpartition("/discard")[2]
    assert editor.said.count("Your hooks run on your real files") == 1
