"""A rewind also takes back what commands did."""

import asyncio
import json
import os
import shutil
import stat
import subprocess

import pytest

from acp_server.conversations.records import decode, entry_line
from acp_server.workspace.disk import MAX_TEXT_BYTES
from tests.support.gemini import read, replace
from tests.support.manners import BARE, HOLDING, ZED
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


async def test_saves_between_commands_stay_and_a_cancelled_command_is_covered(story_with):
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

    assert sorted(story.on_disk()) == ["mine"]


async def test_a_home_folder_is_not_stored_and_the_user_is_told_once(story_with, monkeypatch):
    story = story_with(commands=True)
    monkeypatch.setenv("HOME", str(story.root))
    await story.turn("Go", story.command(lambda: story.desk.put("a", "x")), story.command(lambda: None))
    assert story.on_disk() == {"a": b"x"}
    assert ["your home folder" in notice for notice in story.user.notices] == [True]
    await story.answer("/rewind 1", "cancel")
    assert "were not recorded" in story.preview


async def test_switched_off_nothing_is_stored_and_the_preview_says_so(story_with):
    story = story_with()
    await story.turn("Go", story.command(lambda: story.desk.put("a", "x")))
    await story.answer("/rewind 1", "conversation")
    assert "general.checkpointing.enabled" in story.user.dialogs[-1][0].blocks[0].text
    assert not story.shadows.exists()


PROJECT = r"""
git init -q; mkdir -p src/deep empty app/node_modules/x data vendor/lib
printf 'a\r\nb\r\n' > crlf; echo one > src/a.py; echo two > src/deep/b.py; printf '\0\1' > image; echo run > run.sh
printf '.env\nnode_modules\ndata/\nforced/\n' > .gitignore; echo KEY=1 > .env; chmod 600 .env; chmod 750 run.sh src/deep
echo x > app/node_modules/x/i.js; echo app > app/main.js; echo rows > data/rows; mkdir forced; echo f > forced/f
ln -s src/a.py link; ln -s src folder-link; ln -s nowhere dangling; echo odd > "$(printf 'caf\351\nline')"
git add . && git add -f forced && git commit -qm one
echo draft > draft.py; echo lib > vendor/lib/c.py; git -C vendor/lib init -q
"""


def everything(root):
    """Each name's mode and content, but for the project's own repository."""
    found = {}
    for folder, folders, files in os.walk(root):
        if folder == str(root) and ".git" in folders:
            folders.remove(".git")
        for path in (root / folder / name for name in folders + files):
            mode = path.lstat().st_mode
            content = os.readlink(path) if stat.S_ISLNK(mode) else stat.S_ISREG(mode) and path.read_bytes()
            found[str(path.relative_to(root))] = mode, content
    return found


@pytest.mark.parametrize(
    "line",
    [
        "git clean -fdq; rm .env",
        "rm -r src image caf* forced; git gc -q --prune=now; rm -rf .git",
        "echo more >> link",
        "git mv src lib; mkdir -p made/empty",
        "mv app web; mv vendor third; mv data kept",
        "chmod 644 run.sh .env; chmod +x image; chmod 700 src; sed -i 's/\\r//' crlf",
        "rm link dangling; ln -sfn app folder-link; ln -s image new; rm run.sh; ln -s crlf run.sh; echo file > link",
        "rm -r src crlf; echo file > src; mkdir crlf; echo in > crlf/in",
        "rm -r src folder-link; ln -s app src; mkdir folder-link; echo in > folder-link/a.py",
        "echo src/ >> .gitignore; rm src/a.py; echo changed > vendor/lib/c.py",
        "echo ONE > src/a.py; touch -r image src/a.py; mv src/deep src/other; mkdir src/deep; echo new > src/deep/b.py",
    ],
)
async def test_the_project_comes_back_exactly_and_goes_forward_again(story_with, line):
    story = story_with(commands=True)
    story.sh(PROJECT)
    before = everything(story.root)
    await story.turn("Go", story.shell(line))
    after = everything(story.root)
    assert after != before
    log = story.agent.conversation.entries
    log[:] = decode(entry_line(place, entry) for place, entry in enumerate(log))

    await story.answer("/rewind 1")
    assert everything(story.root) == before
    assert "through a link" not in story.preview
    await story.answer("/rewind undo")
    assert everything(story.root) == after


async def test_a_submodule_comes_back_and_a_write_through_a_hard_link_is_seen(story_with, tmp_path):
    story = story_with(commands=True)
    story.sh(f"""
        git init -q ../lib; cd ../lib; echo lib > c.py; git add .; git commit -qm one; cd {story.root}
        git init -q; git -c protocol.file.allow=always submodule -q add ../lib; git commit -qm one
        echo shared > ../outside; mkdir deep; ln ../outside deep/shared
    """)
    before = everything(story.root)
    await story.turn("Go", story.shell("rm -r lib; echo changed > ../outside"))
    await story.answer("/rewind 1")
    assert everything(story.root) == before
    assert story.sh("git status --porcelain") == "?? deep/"


async def test_what_no_checkpoint_holds_is_named_and_a_file_that_was_moved_in_is_not_removed(story_with):
    story = story_with(commands=True)
    story.sh(PROJECT + "echo only > ../report; touch -d yesterday ../report")
    venv = "mkdir .venv; touch .venv/pyvenv.cfg; mkdir src/__pycache__"
    await story.turn("Go", story.shell(f"rm -r data image; mv ../report .; {venv}"))

    answer = await story.answer("/rewind 1")

    assert "`data`: A command removed it, and no checkpoint holds it." in story.preview
    assert {"image", "report", ".venv/pyvenv.cfg"} <= set(story.on_disk())
    assert "`report`" in answer
    assert "__pycache__" not in answer


@pytest.mark.parametrize("manner", [ZED, HOLDING], ids=lambda manner: manner.name)
async def test_what_the_user_saves_during_a_command_stays_theirs(story_with, manner):
    story = story_with(manner, commands=True)
    desk = story.desk
    early, late, formatted = (desk.put(name, "a\nb\nc\n") for name in ("early", "late", "formatted"))
    desk.type(early, "a\nb\nc\ntyped before\n")
    desk.type(formatted, "a\nb\nc\nunsaved\n")

    async def command():
        desk.buffers.save(early)
        desk.type(late, "a\nb\nc\ntyped")
        desk.files.reads.clear()
        await until(lambda: desk.files.reads.count(late) > 1)  # so that one whole round of looks has ended
        desk.type(late, "a\nb\nc\ntyped meanwhile\n")
        desk.buffers.save(late)
        desk.put("formatted", "A\nb\nc\n")
        desk.put("made", "x")

    await story.turn("Go", read("early"), read("late"), read("formatted"), story.command(command))
    await story.answer("/rewind 1")

    assert [desk.sees(path).removeprefix("a\nb\nc\n") for path in (early, late, formatted)] == [
        "typed before\n",
        "typed meanwhile\n",
        "unsaved\n",
    ]
    assert "What changed in `early`, `late` during a command seems to be your own save" in story.preview
    assert "- `formatted`" in story.preview
    assert "made" not in story.on_disk()


async def test_a_save_that_the_line_cannot_have_made_stays_unless_all_is_asked_for(story_with):
    story = story_with(BARE, commands=True)
    story.sh("echo old > notes.md; echo old > a.txt")
    await story.turn("Go", story.command(lambda: story.sh("echo mine > notes.md; rm a.txt"), "sleep 1; rm a.txt"))
    await story.answer("/rewind 1", "files")
    assert story.on_disk() == {"notes.md": b"mine\n", "a.txt": b"old\n"}
    await story.answer("/rewind 1 all")
    assert story.on_disk() == {"notes.md": b"old\n", "a.txt": b"old\n"}


async def test_a_folder_that_became_ignored_is_let_go(story_with):
    story = story_with(BARE, commands=True)
    story.sh("mkdir -p deep/build; echo 1 > deep/build/out")
    await story.turn("Ignore", story.shell("echo build > .gitignore"))
    await story.turn("Build", story.shell("echo 2 > deep/build/out"))
    await story.answer("/rewind 2", "conversation")
    assert "No file differs" in story.preview
    assert story.on_disk()["deep/build/out"] == b"2\n"


async def test_a_file_deleted_under_typing_comes_back_and_the_typing_stays(story_with):
    story = story_with(commands=True)
    path = story.desk.put("a", "a\nb\nc\n")
    await story.turn("Edit", replace("a", "a", "A"))
    story.desk.type(path, "A\nb\nc\ntyped\n")
    await story.turn("Remove", story.shell("rm a"))
    await story.answer("/rewind 1")
    assert path.exists()
    assert story.desk.sees(path) == "a\nb\nc\ntyped\n"


@pytest.mark.parametrize(
    "line",
    [
        "echo 2 > a; git commit -qam two",
        "git switch -q topic",
        "git switch -qc new; git mv a b; git commit -qm two",
        "git switch -q --detach topic",
        "git mv a b",
    ],
)
async def test_git_is_left_alone_and_the_line_that_is_offered_takes_it_back(story_with, line):
    story = story_with(commands=True)
    story.sh("git init -q; echo 1 > a; git add a; git commit -qm one; git switch -qc topic")
    story.sh("echo t > a; echo t > t; git add .; git commit -qm topic; git switch -q main")
    state = "git status -sb; git rev-parse HEAD topic"
    before = story.sh(state)
    await story.turn("Go", story.shell(line))
    repository = everything(story.root / ".git")

    answer = await story.answer("/rewind 1")

    assert everything(story.root / ".git") == repository
    [way_back] = [span for span in answer.split("`")[1::2] if span.startswith("git ")]
    assert way_back in story.preview
    story.sh(way_back)
    assert story.sh(state) == before


async def test_a_repositorys_configuration_runs_nothing(story_with, tmp_path):
    story = story_with(commands=True)
    story.sh(PROJECT + "echo '* filter=x diff=x' > .gitattributes; git add .gitattributes; touch src/a.py")
    for key in (
        "core.fsmonitor",
        "filter.x.clean",
        "filter.x.smudge",
        "diff.x.textconv",
        "diff.external",
        "core.pager",
    ):
        story.sh(f"git config {key} 'touch {tmp_path}/ran; cat'")
    await story.turn("Go", story.shell("rm draft.py # git"))
    await story.answer("/rewind 1")
    assert "draft.py" in story.on_disk()
    assert not (tmp_path / "ran").exists()


async def test_a_command_that_only_looks_has_no_checkpoint(story_with):
    story = story_with(commands=True)
    await story.turn("Go", story.shell("ls | wc -l"))
    assert not [entry for entry in story.agent.conversation.entries if entry.type.startswith("command_")]


async def test_a_checkpoint_of_the_first_release_still_goes_back(story_with):
    """That release kept git's own loose objects, and logged these lines."""
    story = story_with(commands=True)
    await story.turn("Go")
    story.sh("git init -q --bare ../objects; echo new > changed; echo made > made; chmod 664 changed")
    kept = story.shadows / story.agent.conversation.id
    kept.mkdir(parents=True)

    def side(text, mode=0o644):
        blob = story.sh(f"echo {text} | git -C ../objects hash-object -w --stdin")
        shutil.copy(story.root.parent / "objects" / "objects" / blob[:2] / blob[2:], kept / blob)
        return {"blob": blob, "mode": mode}

    changes = [
        {"path": str(story.root / "changed"), "before": side("old"), "after": side("new")},
        {"path": str(story.root / "bin" / "gone"), "before": side("gone", 0o755), "after": None},
        {"path": str(story.root / "made"), "before": None, "after": side("made")},
    ]
    logged = [{"tree": "4b825dc6" * 5, "type": "command_started"}, {"changes": changes, "type": "command_ended"}]
    for entry in decode(json.dumps({"n": n, "entry": entry}).encode() for n, entry in enumerate(logged)):
        story.agent.conversation.append(entry)

    await story.answer("/rewind 1")

    assert story.on_disk() == {"changed": b"old\n", "bin/gone": b"gone\n"}
    assert [(story.root / name).stat().st_mode & 0o777 for name in ("changed", "bin/gone")] == [0o664, 0o755]
