"""Which of the buffer and the disk is believed, and which files are checked for unsaved text."""

import pytest

from acp_server.workspace.errors import FileError, MissingFileError
from acp_server.workspace.named_files import MAX_NAMED_FILES, named_files
from acp_server.workspace.unsaved import MAX_SUSPECTS
from tests.support.manners import HOLDING, ZED

POEM = "one\ntwo\nthree\nfour\nfive\n"
FIXED = POEM.replace("one", "ONE!")
TYPED = POEM.replace("five", "five TYPED")


@pytest.fixture
async def holding(desk_with):
    """An editor that never reloads, with a poem open that the model has read."""
    desk = desk_with(HOLDING)
    path = desk.put("a.txt", POEM)
    await desk.read(path)
    return desk, path


async def test_a_stale_buffer_does_not_undo_a_command(holding):
    desk, path = holding
    await desk.command(lambda: path.write_text(FIXED))
    assert (await desk.workspace.unsaved.find()).texts == {}
    await desk.replace(path, "three", "3")
    assert desk.sees(path) == (await desk.read(path)).text == FIXED.replace("three", "3")


async def test_a_file_named_only_in_the_command_is_protected_too(desk_with):
    desk = desk_with(HOLDING)
    path = desk.put("a.txt", POEM)
    desk.buffers.open(path)
    await desk.command(lambda: path.write_text(FIXED), "sed -i s/one/ONE/ *.txt")
    assert (await desk.read(path)).text == FIXED


async def test_a_buffer_that_reloads_one_version_behind_is_still_stale(holding):
    desk, path = holding
    await desk.command(lambda: path.write_text(FIXED))
    await desk.command(lambda: (desk.buffers.open(path), path.write_text("other\n")))
    assert (await desk.read(path)).text == "other\n"


async def test_an_undo_after_a_save_wins_and_the_model_is_told(holding):
    desk, path = holding
    desk.type(path, TYPED)
    desk.buffers.save(path)
    desk.type(path, POEM)
    document = await desk.read(path)
    assert (document.text, document.unsaved) == (POEM, True)
    assert "changed on disk" in document.note


async def test_a_save_of_text_that_we_saw_is_no_change_on_disk(holding):
    desk, path = holding
    desk.type(path, TYPED)
    await desk.read(path)
    desk.buffers.save(path)
    desk.type(path, FIXED)
    document = await desk.read(path)
    assert (document.text, document.note) == (FIXED, "")


async def test_the_editor_gets_a_moment_to_reload(desk_with):
    desk = desk_with(ZED, reload_seconds=30)
    path = desk.put("a.txt", POEM)
    await desk.read(path)
    desk.buffers.reload_lag = 0.1
    path.write_text(FIXED)
    document = await desk.read(path)
    assert (document.text, document.unsaved, document.note) == (FIXED, False, "")


async def test_a_reload_just_before_our_write_does_not_double_a_commands_change(desk_with):
    desk = desk_with(ZED, reload_seconds=30)
    path = desk.put("a.txt", POEM)
    await desk.read(path)
    desk.buffers.reload_lag = 0.1
    await desk.command(lambda: path.write_text("zero\n" + POEM))
    write = desk.files.write

    async def reload_then_write(path, text):
        desk.buffers.open(path)
        await write(path, text)

    desk.files.write = reload_then_write
    await desk.replace(path, "four", "4")
    assert path.read_text() == "zero\n" + POEM.replace("four", "4")


async def test_a_line_that_was_saved_and_then_deleted_stays_deleted(holding):
    desk, path = holding
    desk.type(path, POEM.replace("two", "breakpoint()\ntwo"))
    desk.buffers.save(path)
    desk.type(path, TYPED)

    await desk.command(lambda: None)
    await desk.replace(path, "three", "3")

    assert desk.sees(path) == TYPED.replace("three", "3")


async def test_undoing_a_commands_change_after_the_editor_loaded_it_is_typing(desk_with):
    desk = desk_with(ZED, reload_seconds=30)
    path = desk.put("a.txt", POEM)
    await desk.read(path)
    desk.buffers.reload_lag = 0.05
    await desk.command(lambda: path.write_text(FIXED))
    desk.type(path, TYPED)

    assert (await desk.read(path)).text == TYPED


async def test_the_dialog_shows_a_commands_change_that_the_edit_brings_into_the_buffer(holding):
    desk, path = holding
    await desk.command(lambda: path.write_text(FIXED))

    edit = await desk.plan_replace(path, "three", "3")

    assert (edit.on_screen, edit.after) == (POEM, FIXED.replace("three", "3"))


async def test_the_agents_own_unsaved_edit_is_told_from_typing_and_either_can_be_saved(holding):
    desk, path = holding
    await desk.replace(path, "one", "ONE!")
    assert not (await desk.workspace.reader.snapshot(path)).typed
    await desk.workspace.writer.save(path)
    assert path.read_text() == FIXED

    desk.type(path, FIXED + "six\n")
    await desk.replace(path, "two", "2")
    assert (await desk.workspace.reader.snapshot(path)).typed
    await desk.workspace.writer.save(path)
    assert path.read_text() == FIXED.replace("two", "2") + "six\n"


async def test_a_commands_change_is_merged_with_typing(holding):
    desk, path = holding
    desk.type(path, TYPED)
    await desk.command(lambda: path.write_text(FIXED))
    assert "has both" in (await desk.read(path)).note
    await desk.replace(path, "three", "3")
    assert desk.sees(path) == "ONE!\ntwo\n3\nfour\nfive TYPED\n"


async def test_a_command_that_collides_with_typing_blocks_writes_until_the_user_chooses(holding):
    desk, path = holding
    desk.type(path, TYPED)
    await desk.command(lambda: path.write_text(POEM.replace("five", "5")))
    assert (await desk.read(path)).text == TYPED
    with pytest.raises(FileError, match="save or reload"):
        await desk.replace(path, "one", "1")

    desk.buffers.save(path)
    await desk.replace(path, "one", "1")
    assert desk.sees(path) == TYPED.replace("one", "1")


async def test_typing_in_a_line_that_a_command_changed_is_no_collision_after_a_reload(desk_with):
    desk = desk_with(ZED)
    path = desk.put("a.txt", POEM)
    await desk.read(path)
    await desk.command(lambda: path.write_text(FIXED))
    desk.type(path, FIXED.replace("!", "!?"))
    await desk.replace(path, "four", "4")
    assert desk.sees(path) == "ONE!?\ntwo\nthree\n4\nfive\n"


async def test_a_deleted_file_is_missing_unless_it_holds_typing(holding):
    desk, path = holding
    await desk.command(path.unlink)
    with pytest.raises(MissingFileError):
        await desk.workspace.read(path)
    assert await desk.workspace.unsaved.buffer_only() == []

    desk.type(path, TYPED)
    assert "deleted" in (await desk.read(path)).note
    with pytest.raises(FileError, match="deleted from the disk"):
        await desk.replace(path, "one", "1")
    assert "brought it back" in (await desk.write(path, TYPED + "six\n")).note


async def test_a_missing_file_is_missing_and_an_empty_one_is_empty(desk):
    path = desk.root / "__init__.py"
    with pytest.raises(MissingFileError):
        await desk.read(path)
    await desk.write(path, "")
    assert (await desk.read(path)).text == ""
    assert path.exists()


async def test_suspects_are_bounded_but_known_unsaved_files_stay(holding):
    desk, path = holding
    desk.type(path, TYPED)
    await desk.read(path)
    others = [desk.put(f"{number}.txt", POEM) for number in range(MAX_SUSPECTS + 1)]
    for other in others:
        await desk.workspace.read(other)
    desk.type(others[0], FIXED)
    desk.type(others[1], FIXED)

    assert (await desk.workspace.unsaved.find()).texts == {path: TYPED, others[1]: FIXED}
    assert others[0] in (await desk.workspace.unsaved.find([others[0], desk.root, desk.put("blob", b"\0")])).files


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("cat a.py|wc", ["a.py"]),
        ("python 'my b.py' --config=a.py", ["my b.py", "a.py"]),
        ("cat my\\ b.py missing.py sub", ["my b.py"]),
        ("cd sub && pytest c.py::test_it", ["sub/c.py"]),
        ('sh -c "ruff format sub/*.py" \0 \ud800', ["sub/c.py"]),
    ],
)
def test_files_named_in_a_command_line(tmp_path, line, names):
    (tmp_path / "sub").mkdir()
    for name in ("a.py", "my b.py", "sub/c.py"):
        (tmp_path / name).touch()
    assert named_files(line, tmp_path) == [tmp_path / name for name in names]


def test_a_file_counts_once_towards_the_limit_of_named_files(tmp_path):
    files = [tmp_path / str(number) for number in range(MAX_NAMED_FILES + 1)]
    for file in files:
        file.touch()
    assert named_files(" ".join(f"0 {file.name}" for file in files), tmp_path) == files[:-1]


async def test_a_write_that_leaves_a_stale_buffer_as_it_was_is_a_failure(desk_with):
    desk = desk_with(ZED)
    desk.buffers.reload_lag = float("inf")
    path = desk.put("a", "one\n")
    await desk.read(path)
    await desk.command(lambda: path.write_text("two\n"))
    desk.buffers.format_on_save = lambda text: "one\n"

    with pytest.raises(FileError, match="holds the old text"):
        await desk.replace(path, "two", "three")
