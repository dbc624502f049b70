"""Bytes outside an edit never change, and what is not text gets a clear answer."""

import os
import random
from pathlib import Path

import pytest

from acp_server.workspace import encoding, matching
from acp_server.workspace.disk import MAX_TEXT_BYTES
from acp_server.workspace.errors import BinaryFileError, FileError
from tests.support.gemini import read, replace, say
from tests.support.manners import BARE, HOLDING, ZED

UNIFORM = {
    "crlf and bom": lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
    "utf-16-le": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode("utf-16-le"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "latin-1": lambda text: text.encode("latin-1"),
    "no final newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("manner", [ZED, BARE], ids=lambda manner: manner.name)
@pytest.mark.parametrize("stored", UNIFORM.values(), ids=UNIFORM)
async def test_a_file_keeps_its_format_and_does_not_look_unsaved(desk_with, manner, stored):
    desk = desk_with(manner)
    path = desk.put("a.txt", stored("café\nb\fb\nc\n"))
    assert not (await desk.read(path)).unsaved
    await desk.replace(path, "b\nc", "B\nnew\nc")
    assert path.read_bytes() == stored("café\nb\fB\nnew\nc\n")


@pytest.mark.parametrize(
    ("before", "content", "after"),
    [
        (b"a\r\nb\nc\rd", "a\nB\nnew\nc\nd", b"a\r\nB\nnew\nc\rd"),
        (b"a\rb\r", "a\r\nB\r\n", b"a\rB\r"),
        (b"a\nb\r\nc", "a\nb\nc\nd\n", b"a\nb\r\nc\r\nd\r\n"),
        (b"caf\xe9\nth\xe9\nx\n", "th\ufffd\ncaf\ufffd\ny\n", b"th\xe9\ncaf\xe9\ny\n"),
        (b"x\n", "\ud83d \udc80\n", "\ufffd \ufffd\n".encode()),
    ],
)
async def test_rewriting_a_file_on_disk_keeps_the_bytes_of_unchanged_lines(desk_with, before, content, after):
    desk = desk_with(BARE)
    path = desk.put("a.txt", before)
    await desk.read(path)
    await desk.write(path, content)
    assert path.read_bytes() == after


@pytest.mark.parametrize("stored", ["café\nb\n".encode("latin-1"), "日本語\nb\n".encode("shift-jis")])
async def test_a_file_on_disk_is_never_left_in_two_encodings(desk_with, stored):
    desk = desk_with(BARE)
    path = desk.put("a.txt", stored)
    await desk.read(path)
    for attempt in (desk.replace(path, "b", "naïve"), desk.write(path, "changed \ufffd\nb\n")):
        with pytest.raises(FileError, match="not UTF-8"):
            await attempt
    assert path.read_bytes() == stored


async def test_a_proposal_that_the_user_alters_cannot_mix_encodings_either(desk_with):
    desk = desk_with(BARE)
    path = desk.put("a.txt", b"caf\xe9\nb\n")
    edit = await desk.plan_replace(path, "b", "c")
    with pytest.raises(FileError, match="not UTF-8"):
        await edit.altered("caf\ufffd\nnaïve\n").apply()
    assert path.read_bytes() == b"caf\xe9\nb\n"


async def test_a_read_says_that_a_file_is_not_utf8(project, model, launch):
    project.path("a.txt").write_bytes(b"caf\xe9\n")
    editor = await launch(BARE)
    model.will(read("a.txt"), say("Ok."))

    await editor.prompt("Read it.")

    assert model.result.startswith("[The file is not UTF-8.")


@pytest.mark.parametrize(
    ("stored", "old", "new", "words"),
    [
        ("# 模式状态值为\nb\n的\n".encode("gbk"), "b", "中文", "can only be ASCII"),
        ("日本語\n".encode() + b"it\x92s\n", "it\ufffds", "old_it\ufffds", "would lose"),
        ("日本語\n".encode() + b"it\x92s\nb\n", "b", "é", "can only be ASCII"),
        (b"a\n\xe8\nb\n\xe9\n", "a\n\ufffd\nb\n\ufffd\n", "b\n\ufffd\n", "would lose"),
    ],
    ids=["GBK that is mostly valid UTF-8", "a changed line", "one stray byte", "lines that look alike"],
)
@pytest.mark.slow
async def test_an_edit_that_would_damage_foreign_bytes_is_refused(project, model, launch, stored, old, new, words):
    project.path("a.txt").write_bytes(stored)
    editor = await launch(BARE)
    model.will(read("a.txt"), replace("a.txt", old, new), say("Ok."))

    await editor.prompt("Change it.")

    assert words in model.result
    assert project.path("a.txt").read_bytes() == stored


def test_a_quotation_stands_for_the_bytes_that_the_model_could_not_see():
    text = b"x = 1 # caf\xe9 na\xefve\ny = 'caf\xe8'\n".decode(errors="surrogateescape")
    changed = matching.replace(text, "1 # caf\ufffd na\ufffdve\ny = 'caf\ufffd'", "1 # caf\ufffd na\ufffdve\nz = 2")
    assert changed.encode(errors="surrogateescape") == b"x = 1 # caf\xe9 na\xefve\nz = 2\n"
    with pytest.raises(FileError, match="2 places"):
        matching.replace(text, "caf\ufffd", "tea")


async def test_an_editor_that_knows_a_legacy_encoding_takes_new_text_in_it(desk_with):
    desk = desk_with(ZED)
    path = desk.put("a.txt", "café\nb\n".encode("latin-1"))
    await desk.replace(path, "b", "naïve")
    assert path.read_bytes() == "café\nnaïve\n".encode("latin-1")


async def test_unsaved_text_that_has_lost_bytes_is_not_saved_by_an_edit(desk_with):
    desk = desk_with(ZED)
    path = desk.put("a.txt", b"caf\xe9\nb\n")
    desk.buffers.type(path, "caf\ufffd\nb\ntyped\n")
    with pytest.raises(FileError, match="its own encoding"):
        await desk.replace(path, "b", "c")
    assert (path.read_bytes(), desk.buffers.text(path)) == (b"caf\xe9\nb\n", "caf\ufffd\nb\ntyped\n")


def test_restoring_line_ends_never_changes_the_text():
    rng = random.Random(0)
    for _ in range(3000):
        raw, other = ("".join(rng.choices(["a", "b", "\n", "\r", "\r\n"], k=rng.randrange(10))) for _ in range(2))
        text = encoding.normalise(other)
        assert encoding.restyle(encoding.normalise(raw), raw) == raw
        assert encoding.normalise(encoding.restyle(text, raw)) == text


async def test_a_new_file_has_the_line_ends_that_the_model_gave_it(desk_with):
    desk = desk_with(BARE)
    await desk.write(desk.root / "run.bat", "a\r\nb\r\n")
    assert (desk.root / "run.bat").read_bytes() == b"a\r\nb\r\n"


async def test_the_mode_and_the_link_survive_a_disk_write(desk_with):
    desk = desk_with(BARE)
    script, link = desk.put("run.sh", "a\n"), desk.root / "link"
    script.chmod(0o750)
    link.symlink_to(script)
    await desk.replace(link, "a", "b")
    assert (link.is_symlink(), script.read_text(), script.stat().st_mode & 0o777) == (True, "b\n", 0o750)
    assert sorted(desk.root.iterdir()) == [link, script]


@pytest.mark.parametrize("stored", UNIFORM.values(), ids=UNIFORM)
async def test_a_client_that_passes_files_through_as_utf8_damages_nothing(desk_with, stored):
    desk = desk_with(ZED)
    desk.buffers.read = lambda path: path.read_bytes().decode(errors="replace")
    desk.buffers.write = lambda path, text: path.write_bytes(text.encode())
    path = desk.put("a.txt", stored("café\nb\n"))
    await desk.replace(path, "b", "B\nC")
    assert path.read_bytes() == stored("café\nB\nC\n")


async def test_a_lone_surrogate_in_a_buffer_goes_back_as_it_came(desk_with):
    desk = desk_with(HOLDING)
    path = desk.put("a.txt", "a\n")
    desk.type(path, "a\nhalf \ud83d\n")
    await desk.replace(path, "a\n", "A\n")
    assert desk.sees(path) == "A\nhalf \ud83d\n"


async def test_what_is_not_a_text_file_is_refused_without_asking_the_editor(desk_with):
    desk = desk_with(ZED)
    os.mkfifo(desk.root / "pipe")
    os.truncate(desk.put("huge", "x"), MAX_TEXT_BYTES + 1)
    (desk.root / "loop").symlink_to("loop")
    causes = {".": "folder", "pipe": "pipe", os.devnull: "device", "huge": "20 MB", "loop": "symbolic links"}
    for name, cause in (causes | {"~\0": "valid file name", "\ud800": "valid file name", "x" * 300: "long"}).items():
        path = desk.workspace.resolve(name)
        for attempt in (desk.read(path), desk.write(path, "x"), desk.workspace.read_bytes(path, MAX_TEXT_BYTES)):
            with pytest.raises(FileError, match=cause):
                await attempt
    for data in (b"PNG\0", b"\xff\xfe\x00\xd8A", "x".encode("utf-32")):
        with pytest.raises(BinaryFileError):
            await desk.read(desk.put("blob", data))
        assert await desk.workspace.read_bytes(desk.root / "blob", 100) == data
    assert not desk.files.reads


async def test_a_file_cannot_be_created_inside_a_file(desk_with):
    desk = desk_with(BARE)
    with pytest.raises(FileError, match="not a folder"):
        await desk.write(Path(desk.put("a", "x"), "b"), "y")


async def test_a_large_file_is_edited_like_a_small_one(desk):
    text = "".join(f"line {number}\n" for number in range(50_000))
    path = desk.put("big.txt", text)
    edit = await desk.plan_replace(path, "line 7\n", "seven\n")
    desk.type(path, text + "typed\n")
    await edit.apply()
    assert desk.sees(path) == text.replace("line 7\n", "seven\n") + "typed\n"
