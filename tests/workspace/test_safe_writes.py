"""Edits land on whatever the user has typed, or write nothing."""

import asyncio

import pytest

from acp_server.workspace.errors import FileError, MissingFileError
from acp_server.workspace.view import Quote, View
from acp_server.workspace.workspace import Workspace
from tests.support.desk import Desk
from tests.support.manners import HOLDING, ZED

POEM = "one\ntwo\nthree\nfour\nfive\nsix\nseven\neight\nnine\nten\n"
TYPED = POEM.replace("nine", "nine TYPED")


async def test_typing_between_turns_and_during_the_dialog_survives_two_rewrites(desk):
    path = desk.put("a.txt", POEM)
    await desk.read(path)
    desk.type(path, TYPED)
    edit = await desk.view.plan_write(path, POEM.replace("two", "2"))
    assert (edit.before, edit.after) == (TYPED, TYPED.replace("two", "2"))
    desk.type(path, TYPED.replace("five\n", ""))

    applied = await desk.apply(edit)
    await desk.write(path, POEM.replace("two", "II"))

    assert "were kept" in applied.note
    assert desk.sees(path) == TYPED.replace("five\n", "").replace("two", "II")


async def test_an_overlap_writes_nothing_and_shows_the_region_so_that_a_retry_works(desk):
    path = desk.put("a.txt", POEM)
    await desk.read(path)
    edit = await desk.plan_replace(path, "nine\n", "9\n")
    desk.type(path, TYPED)

    with pytest.raises(FileError, match="same lines") as refusal:
        await desk.apply(edit)

    assert desk.sees(path) == TYPED
    assert refusal.value.excerpt == "Lines 6-10 are now:\nsix\nseven\neight\nnine TYPED\nten"
    assert "TYPED" not in str(refusal.value)
    await desk.replace(path, "nine", "9")
    assert desk.sees(path) == TYPED.replace("nine", "9")


async def test_a_match_that_the_user_has_extended_is_not_replaced(desk):
    path = desk.put("a.py", "x = 1\n")
    await desk.read(path)
    desk.type(path, "x = 10\n")
    with pytest.raises(FileError, match="same lines"):
        await desk.replace(path, "x = 1", "x = 5")


async def test_text_that_only_the_present_file_has_can_be_replaced(desk):
    path = desk.put("a.txt", POEM)
    await desk.read(path)
    desk.type(path, TYPED.replace("two\n", ""))

    await desk.replace(path, "TYPED", "typed")
    with pytest.raises(FileError, match="not read"):
        await desk.write(path, POEM.replace("nine", "nine typed"))

    assert desk.sees(path) == POEM.replace("nine", "nine typed").replace("two\n", "")


async def test_a_file_that_the_user_creates_during_the_dialog_is_kept(desk):
    path = desk.root / "new.txt"
    edit = await desk.view.plan_write(path, "agent\n")
    desk.type(path, "user\n")
    with pytest.raises(FileError, match="just created"):
        await desk.apply(edit)
    assert desk.sees(path) == "user\n"


async def test_unseen_lines_are_never_discarded(desk):
    path = desk.put("a.txt", POEM)
    with pytest.raises(FileError, match="10 line"):
        await desk.write(path, "guess\n")
    await desk.read(path, range(4))
    await desk.replace(path, "ten", "10")
    with pytest.raises(FileError, match=r"6 line.*line 5"):
        await desk.write(path, "guess\n")

    await desk.read(path, range(4, 10))
    await desk.write(path, "known\n")
    assert desk.sees(path) == "known\n"

    desk.seen.clear()
    with pytest.raises(FileError, match="not read"):
        await desk.write(path, "guess\n")


async def test_only_lines_shown_to_this_model_move_its_base(desk):
    path = desk.put("a.txt", POEM)
    await desk.read(path)
    typed = TYPED.replace("six\n", "")
    desk.type(path, typed)
    await desk.read(path, range(2))
    await View.knowing(desk.workspace, path, typed)

    await desk.write(path, POEM.replace("one", "1"))

    assert desk.sees(path) == typed.replace("one", "1")


@pytest.mark.parametrize(
    ("excerpt", "first_line", "unseen"),
    [("two\r\nthree\r\n", 1, 8), ("wo\nthree\nfo", 1, 9), ("five\nsix", None, 8), ("two\nthree", 5, 10)],
)
async def test_a_quotation_counts_for_the_whole_lines_in_it(desk_with, excerpt, first_line, unseen):
    desk = desk_with(ZED)
    path = desk.put("a.txt", POEM)
    desk.show(await desk.view.shown_excerpt(path, excerpt, first_line))
    with pytest.raises(FileError, match=f" {unseen} line"):
        await desk.write(path, "guess\n")


async def test_typing_after_a_file_was_attached_survives(desk):
    path = desk.put("a.txt", POEM)
    desk.type(path, TYPED)
    desk.show(await desk.view.shown_excerpt(path, POEM, None))
    await desk.write(path, POEM.replace("one", "1"))
    assert desk.sees(path) == TYPED.replace("one", "1")


async def test_sessions_that_edit_and_read_at_once_all_land(desk):
    path = desk.put("a.txt", POEM)
    other = Workspace(desk.root, desk.files)
    theirs = await View(other).plan_replace(path, Quote("ten", "10"))
    edits = [await desk.plan_replace(path, word, word.upper()) for word in ("one", "four")]

    await asyncio.gather(edits[0].apply(), other.read(path), theirs.apply(), edits[1].apply())

    other.close()
    assert desk.sees(path) == POEM.replace("one", "ONE").replace("four", "FOUR").replace("ten", "10")


async def test_formatting_on_save_is_read_back_and_told(desk_with):
    desk = desk_with(ZED)
    desk.buffers.format_on_save = str.upper
    applied = await desk.write(desk.root / "deep" / "a.txt", "quiet\n")
    assert (applied.before, applied.after) == (None, "QUIET\n")
    assert "formatting" in applied.note
    assert len(desk.files.writes) == 1
    assert await desk.notice() == ""


async def test_a_file_deleted_after_the_read_comes_back_only_when_asked_twice(desk):
    path = desk.put("a.txt", POEM)
    await desk.read(path)
    edit = await desk.plan_replace(path, "one", "1")
    path.unlink()
    with pytest.raises(MissingFileError, match="deleted"):
        await desk.apply(edit)
    assert not path.exists()

    other = desk.put("b.txt", POEM)
    await desk.read(other)
    other.unlink()
    with pytest.raises(MissingFileError, match="deleted"):
        await desk.write(other, "again\n")
    await desk.write(other, "again\n")
    assert desk.sees(other) == "again\n"


async def test_a_buffer_that_cannot_be_read_is_not_written(desk_with):
    desk = desk_with(ZED)
    path = desk.put("a.txt", POEM)
    edit = await desk.plan_replace(path, "one", "1")
    desk.files.failure = "busy"
    for attempt in (edit.apply(), desk.read(path), desk.write(desk.root / "new.txt", "x")):
        with pytest.raises(FileError, match=r"could not read.*busy"):
            await attempt
    assert not desk.files.writes
    assert path.read_text() == POEM

    legacy = desk.put("legacy.txt", b"caf\xe9\nx\n")
    assert (await desk.read(legacy)).text == "caf\udce9\nx\n"
    with pytest.raises(FileError, match="not UTF-8"):
        await desk.replace(legacy, "x", "y")


async def test_an_editor_that_only_reads_gets_disk_writes_unless_it_holds_typing(desk_with):
    desk = desk_with(HOLDING)
    desk.files.can_write = False
    path = desk.put("a.txt", POEM)
    await desk.replace(path, "one", "1")
    await desk.replace(path, "two", "2")
    assert path.read_text().startswith("1\n2\n")

    desk.type(path, TYPED)
    with pytest.raises(FileError, match="save it"):
        await desk.replace(path, "three", "3")


async def test_the_disk_is_written_outside_the_project_and_when_the_editor_only_writes(desk_with, tmp_path):
    desk = desk_with(ZED)
    await desk.write(tmp_path / "outside.txt", "a\n")
    await desk.replace(tmp_path / "outside.txt", "a", "b")
    desk.files.can_read = False
    await desk.write(desk.root / "inside.txt", "c\n")
    assert [(tmp_path / "outside.txt").read_text(), (desk.root / "inside.txt").read_text()] == ["b\n", "c\n"]
    assert not desk.files.writes


@pytest.mark.parametrize("manner", [ZED, HOLDING], ids=lambda manner: manner.name)
async def test_typing_under_a_files_real_name_is_seen_through_a_link(desk_with, manner):
    desk = desk_with(manner)
    real, link = desk.put("real.txt", POEM), desk.root / "link.txt"
    link.symlink_to(real)
    desk.type(real, TYPED)

    assert (await desk.read(link)).text == TYPED
    await desk.replace(link, "one", "1")

    assert desk.sees(real) == (await desk.read(link)).text == TYPED.replace("one", "1")


async def test_typing_in_a_linked_project_is_seen_by_the_real_path_that_commands_print(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "real")
    desk = Desk(tmp_path / "link", HOLDING)
    path, real = desk.put("a.txt", POEM), tmp_path / "real/a.txt"
    desk.type(path, TYPED)

    assert desk.workspace.resolve(str(real)) == path
    assert (await desk.read(real)).text == TYPED
    await desk.replace(real, "one", "1")

    assert (desk.sees(path), real.read_text()) == (TYPED.replace("one", "1"), POEM)
    async with desk.workspace.command(f"cat {real}", desk.root, [desk.root]) as unsaved:
        assert list(unsaved.files) == [path]


async def test_typing_that_was_read_through_a_link_is_seen_under_the_real_name(desk_with):
    desk = desk_with(HOLDING)
    real, link = desk.put("real.txt", POEM), desk.root / "link.txt"
    link.symlink_to(real)
    desk.type(link, TYPED)

    assert (await desk.read(link)).text == (await desk.read(real)).text == TYPED


async def test_a_write_lands_while_the_user_types_before_every_read(desk_with):
    desk = desk_with(HOLDING)
    path = desk.put("a.txt", POEM)
    edit = await desk.plan_replace(path, "one", "1")
    read, earlier = desk.buffers.read, len(desk.files.reads)

    def type_then_read(path):
        desk.type(path, desk.sees(path) + "x")
        return read(path)

    desk.buffers.read = type_then_read
    await desk.apply(edit)
    assert desk.sees(path) == POEM.replace("one", "1") + "x" * (len(desk.files.reads) - earlier)


async def test_a_partial_read_never_takes_in_half_of_a_change(desk_with):
    desk = desk_with(ZED)
    path = desk.put("a.txt", "one\n\ntwo\n\nthree\n")
    await desk.read(path)
    desk.type(path, "one\nnew\ntwo!\n\nthree\n")
    await desk.read(path, range(3))
    await desk.write(path, "1\nnew\ntwo!\n\nthree\n")
    assert desk.sees(path) == "1\nnew\ntwo!\n\nthree\n"
