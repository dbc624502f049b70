"""With checkpointing enabled, a rewind also takes back what commands did."""

import asyncio
import shutil
import subprocess

import pytest

from acp_server.workspace.disk import MAX_TEXT_BYTES
from tests.support.gemini import replace
from tests.support.manners import BARE
from tests.support.waiting import until

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


async def test_a_commands_changes_go_back_exactly_and_the_users_git_is_left_alone(story_with, tmp_path, monkeypatch):
    story = story_with(commands=True)
    root, put = story.root, story.desk.put
    subprocess.run(["git", "init", "-q", root], check=True)
    (tmp_path / "gitconfig").write_text('[filter "upper"]\nclean = tr a-z A-Z\n[core]\nautocrlf = true\n')
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(root / ".git" / "index"))
    put(".gitattributes", "* text filter=upper\n")
    put("-run *.sh", "echo\r\n").chmod(0o700)
    put("image", b"\0old")
    text = put("text", "a\nb\nc\n")
    before = story.on_disk()

    def command():
        (root / "-run *.sh").unlink()
        put("image", b"\0new")
        put("made é", b"\0made")
        put("text", "A\nb\nc\n")

    await story.turn("Go", story.command(command), replace("text", "b", "B"))
    story.desk.type(text, "A\nB\nc\ntyped\n")
    after = story.on_disk()

    await story.answer("/rewind 1")
    assert story.on_disk() == before | {"text": b"a\nb\nc\ntyped\n"}
    assert (root / "-run *.sh").stat().st_mode & 0o777 == 0o700
    await story.answer("/rewind undo")
    assert story.on_disk() == after | {"text": b"A\nB\nc\ntyped\n"}


async def test_a_file_that_only_came_into_view_is_not_removed(story_with):
    story = story_with(BARE, commands=True)
    root, put = story.root, story.desk.put
    for folder in ("build", "logs"):
        (root / folder).mkdir()
    put(".gitignore", ".env\nbuild/\n*.log\n")
    for name in (".env", "build/out", "logs/a.log", "nested/file"):
        (root / name).parent.mkdir(exist_ok=True)
        put(name, "mine")
    subprocess.run(["git", "init", "-q", root / "nested"], check=True)
    with put("huge", "").open("r+b") as file:
        file.truncate(MAX_TEXT_BYTES + 1)

    def command():
        shutil.rmtree(root / "nested" / ".git")
        put(".gitignore", "")
        put("huge", "small")
        put("logs/made", "x")

    await story.turn("Go", story.command(command))
    await story.answer("/rewind 1")

    assert sorted(story.on_disk()) == [".env", ".gitignore", "build/out", "huge", "logs/a.log", "nested/file"]
    assert story.on_disk()[".gitignore"]


async def test_saves_between_commands_stay_and_a_cancelled_command_is_covered_or_owned_up_to(story_with):
    story = story_with(BARE, commands=True)
    put = story.desk.put
    await story.turn("First", story.command(lambda: put("first", "x")))
    put("mine", "x")
    story.model.will(story.command(lambda: put("half", "x") and asyncio.Event().wait()))
    turn = story.start_prompt("Second")
    await until((story.root / "half").exists)
    story.cancel()
    assert await turn == "cancelled"

    await story.answer("/rewind 1")

    too_slow = "were not recorded" in story.user.dialogs[-1][0].blocks[0].text
    assert sorted(story.on_disk()) == (["half", "mine"] if too_slow else ["mine"])


async def test_without_git_commands_run_and_the_user_is_told_once(story_with, monkeypatch):
    story = story_with(commands=True)
    monkeypatch.setenv("PATH", "")
    await story.turn("Go", story.command(lambda: story.desk.put("a", "x")), story.command(lambda: None))
    assert story.on_disk() == {"a": b"x"}
    assert ["git is not installed" in notice for notice in story.user.notices] == [True]


async def test_switched_off_nothing_is_stored_and_the_preview_says_so(story_with):
    story = story_with()
    await story.turn("Go", story.command(lambda: story.desk.put("a", "x")))
    await story.answer("/rewind 1", "conversation")
    assert "general.checkpointing.enabled" in story.user.dialogs[-1][0].blocks[0].text
    assert not story.shadows.exists()
