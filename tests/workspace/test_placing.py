"""An edit is placed by what it quotes, and its result is true."""

import asyncio
import shutil

import pytest

from acp_server.workspace.errors import FileError
from acp_server.workspace.seen import digest
from tests.support.gemini import read, replace, say, shell, together, write
from tests.support.manners import BARE, HOLDING, ZED

FETCH = "import net\n\n\n@retry(3)\ndef fetch():\n    return net.get()\n"
PAY = "@retry(3)\ndef pay():\n    return net.post()\n\n\n"
WEB, DB = "- name: web\n  open: true\n", "- name: db\n  open: false\n"


@pytest.mark.parametrize("when", ["before the call", "during the dialog"])
@pytest.mark.parametrize(
    ("seen", "typed", "old", "new"),
    [
        (FETCH, FETCH.replace("@", PAY + "@"), "@retry(3)\ndef fetch", "@retry(9)\ndef fetch"),
        (WEB + DB, DB + WEB, WEB, WEB.replace("true", "maybe")),
        (WEB + DB, DB + WEB, "open: true", "open: maybe"),
        ("run(1)\n", "run(1)  # slow\n", "run(1)", "run(2)"),
    ],
)
async def test_a_quote_that_is_still_unique_is_where_the_edit_goes(desk, when, seen, typed, old, new):
    path = desk.put("a", seen)
    await desk.read(path)
    if when == "before the call":
        desk.type(path, typed)
    edit = await desk.plan_replace(path, old, new)
    desk.type(path, typed)

    await desk.apply(edit)

    assert desk.sees(path) == typed.replace(old, new)


@pytest.mark.parametrize(
    ("seen", "typed", "old"),
    [
        (WEB + DB, WEB.replace("true", "no") + DB.replace("false", "true"), "open: true"),
        ("rate = 1\n", "rate = 1.5\n", "rate = 1"),
        ("a\nx\nb\nx\n", "a\nb\nx\n", "x"),
    ],
)
async def test_a_quote_that_now_matches_something_else_is_refused_once(desk_with, seen, typed, old):
    desk = desk_with(ZED)
    path = desk.put("a", seen)
    await desk.read(path)
    desk.type(path, typed)

    with pytest.raises(FileError, match="same lines"):
        await desk.replace(path, old, "new")

    assert desk.sees(path) == typed
    await desk.replace(path, old, "new")


async def test_a_quote_that_runs_on_into_the_next_block_does_not_slip_to_another(desk):
    path = desk.put("a", "web:\n  port: 80\ndb:\n  port: 80\ncache:\n")
    await desk.read(path)
    desk.type(path, "web:\n  port: 80\ncache:\n")

    with pytest.raises(FileError, match="look the same"):
        await desk.replace(path, "  port: 80\ncache:", "  port: 81\ncache:")


async def test_a_whole_text_is_refused_among_look_alike_lines(desk):
    path = desk.put("a.py", FETCH)
    await desk.read(path)
    desk.type(path, typed := FETCH.replace("@", PAY + "@"))

    with pytest.raises(FileError, match="look the same") as refusal:
        await desk.write(path, FETCH.replace("(3)", "(9)"))

    assert desk.sees(path) == typed
    assert "def pay" in refusal.value.excerpt


@pytest.mark.parametrize("content", [FETCH, FETCH + "# more\n"])
async def test_a_write_that_would_keep_a_commands_damage_is_refused_and_then_restores(desk, content):
    path = desk.put("a.py", FETCH)
    await desk.read(path)
    await desk.command(lambda: path.write_text(FETCH.replace("import", "imprt")))

    with pytest.raises(FileError, match="a command has changed it"):
        await desk.write(path, content)
    await desk.write(path, content)

    assert desk.sees(path) == content


async def test_a_write_that_the_user_reverted_is_not_taken_as_done(desk):
    path = desk.put("a.py", FETCH)
    await desk.read(path)
    await desk.write(path, wanted := FETCH.replace("(3)", "(9)"))
    desk.type(path, FETCH)

    with pytest.raises(FileError, match="reverted"):
        await desk.write(path, wanted)
    await desk.write(path, wanted)

    assert desk.sees(path) == wanted


async def test_an_import_that_was_sorted_on_save_can_be_removed(desk_with):
    desk = desk_with(ZED)
    desk.buffers.format_on_save = lambda text: "".join(sorted(text.splitlines(keepends=True)))
    path = desk.put("a.py", "import b\nimport c\n")
    await desk.read(path)
    await desk.replace(path, "import c\n", "import c\nimport a\n")

    await desk.replace(path, "import a\n", "")

    assert desk.sees(path) == "import b\nimport c\n"


async def test_a_write_that_the_formatter_undoes_is_a_failure(desk_with):
    desk = desk_with(ZED)
    desk.buffers.format_on_save = lambda text: text.replace("import unused\n", "")
    path = desk.put("a.py", "x = 1\n")

    with pytest.raises(FileError, match="holds the old text"):
        await desk.replace(path, "x = 1", "import unused\nx = 1")


async def test_a_workspace_that_has_gone_is_not_made_again(desk):
    shutil.rmtree(desk.root)

    with pytest.raises(FileError, match="moved or deleted"):
        await desk.write(desk.root / "a.txt", "x\n")

    assert not desk.root.exists()


async def test_a_version_on_disk_that_the_buffer_replaces_is_kept(launch, project, model):
    editor = await launch(ZED, mode="yolo")
    editor.open("a.txt", "one\ntwo\nthree\n")
    model.will(read("a.txt"), say("Read."))
    await editor.prompt("Look.")
    editor.type("a.txt", "one\ntwo\nthree\ntyped\n")
    project.write("a.txt", "pulled\ntwo\nthree\n")
    model.will(replace("a.txt", "two", "2"), say("Done."))

    await editor.prompt("Go.")

    assert editor.text("a.txt") == "one\n2\nthree\ntyped\n"
    assert project.path(model.result.rpartition("kept in ")[2]).read_text() == "pulled\ntwo\nthree\n"


@pytest.mark.slow
async def test_a_loaded_conversation_knows_what_it_read_and_what_was_deleted(launch, project, model):
    first = await launch(HOLDING, mode="yolo")
    for name in ("a.txt", "old.txt"):
        first.open(name, "saved\n")
    model.will(read("a.txt"), read("old.txt"), shell("rm old.txt"), say("Done."))
    await first.prompt("Go.")
    await first.close()

    second = await first.reloaded(launch)
    model.will(together(write("a.txt", "new\n"), read("old.txt")), say("Done."))
    await second.prompt("Go on.")

    assert second.text("a.txt") == "new\n"
    assert "does not exist" in model.results[1]


@pytest.mark.slow
async def test_two_servers_keep_each_others_edits(launch, project, model):
    project.write("a.txt", "".join(f"line {number}.\n" for number in range(60)))
    editors = [await launch(BARE, mode="yolo") for _ in range(2)]
    edits = [replace("a.txt", f"line {number}.", f"EDIT {number}.") for number in range(60)]
    model.will(together(*edits[:30]), together(*edits[30:]), say("Done."), say("Done."))

    await asyncio.gather(*(editor.prompt("Edit.") for editor in editors))

    done = [
        update
        for editor in editors
        for update in editor.updates("tool_call_update")
        if update.get("status") == "completed"
    ]
    assert project.path("a.txt").read_text().count("EDIT") == len(done) > 0


async def test_a_whole_text_is_not_called_done_when_the_user_types_during_its_dialog(desk):
    path = desk.put("a", WEB)
    await desk.read(path)
    edit = await desk.view.plan_write(path, WEB)
    desk.type(path, WEB + DB)

    with pytest.raises(FileError, match="would undo that"):
        await desk.apply(edit)


@pytest.mark.parametrize(("seen", "typed"), [("a\nb\nc\n\n", "a\nb\nc\n"), ("a\nb\nc\n", "a\nb\nc\n\n")])
async def test_a_last_blank_line_that_the_model_has_not_seen_come_or_go_is_the_users(desk, seen, typed):
    path = desk.put("a", seen)
    await desk.read(path)
    desk.type(path, typed)
    await desk.replace(path, "a", "A")

    await desk.write(path, seen.replace("a\nb", "A\nB"))

    assert desk.sees(path) == typed.replace("a\nb", "A\nB")


async def test_a_file_that_is_deleted_after_a_conversation_is_loaded_stays_deleted(desk_with):
    desk = desk_with(ZED)
    path = desk.put("a", WEB)
    desk.sees(path)
    desk.workspace.recall(path, digest(WEB))
    path.unlink()

    with pytest.raises(FileError, match="does not exist"):
        await desk.read(path)


async def test_a_blank_line_cannot_be_added_to_the_end_of_an_unread_file(desk):
    with pytest.raises(FileError, match="have not read"):
        await desk.write(desk.put("a", WEB), WEB + "\n")


async def test_an_edit_beside_the_users_deletion_does_not_count_as_seeing_it(desk):
    web, db, cache, mail = (f"{name}:\n  on\n  fast\n" for name in ("web", "db", "cache", "mail"))
    path = desk.put("a", web + db + cache + mail)
    await desk.read(path)
    desk.type(path, web + cache + mail)
    await desk.replace(path, cache, "")

    with pytest.raises(FileError, match="not changed"):
        await desk.write(path, "top\n" + web + db.replace(":", ":\n  new") + mail)


async def test_an_edit_elsewhere_does_not_hide_that_a_quote_has_slipped(desk):
    path = desk.put("a", "web:\n  port: 80\ndb:\n  port: 80\ncache:\nlast:\nend:\n")
    await desk.read(path)
    desk.type(path, "web:\n  port: 80\ncache:\nlast:\nend:\n")
    await desk.replace(path, "end:", "stop:")

    with pytest.raises(FileError, match="look the same"):
        await desk.replace(path, "  port: 80\ncache:", "  port: 81\ncache:")
