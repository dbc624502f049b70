"""A folder that a draft only moves is applied by one rename."""

import shutil

import pytest

from tests.support.gemini import call, read, replace, shell
from tests.support.requirements import requires
from tests.support.rules import USER, rule

pytestmark = pytest.mark.slow
FILES = {"a.py": "a = 1\n", "one/b.py": "b = 1\n", "one/__init__.py": "", "two/c.py": "c = 1\n"}
MOVE = call("move_file", source="old", destination="pkg/new")


@pytest.fixture(autouse=True)
def folder(project):
    for name, text in FILES.items():
        project.write(f"old/{name}", text)


def texts(editor, folder):
    top = editor.project.path(folder)
    return {path.relative_to(top).as_posix(): editor.text(str(path)) for path in top.rglob("*") if path.is_file()}


async def rewind(editor):
    editor.answer = "files"
    await editor.prompt("/rewind 2")
    editor.answer = "apply"


@pytest.mark.parametrize("by_command", [False, True])
async def test_it_is_renamed_rewound_with_later_typing_and_applied_again(drafting, project, turn, by_command):
    if by_command:
        requires("bwrap")
    editor, inode = await drafting(), project.path("old/a.py").stat().st_ino
    await turn(editor, shell("mkdir pkg; mv old pkg/new") if by_command else MOVE)

    await editor.prompt("/apply")
    assert (texts(editor, "pkg/new"), project.path("old").exists()) == (FILES, False)
    assert project.path("pkg/new/a.py").stat().st_ino == inode

    editor.append("pkg/new/a.py", "typed = 1\n")
    typed = FILES | {"a.py": "a = 1\ntyped = 1\n"}
    await rewind(editor)
    assert (texts(editor, "old"), project.path("pkg").exists()) == (typed, False)
    assert "typed" in (await turn(editor, read("pkg/new/a.py")))[0]

    await editor.prompt("/apply")
    assert (texts(editor, "pkg/new"), project.path("old").exists()) == (typed, False)


@pytest.mark.parametrize("change", ["typed", "drafted"])
async def test_a_changed_file_goes_alone_and_the_other_folders_whole(drafting, project, turn, change):
    editor, inode = await drafting(), project.path("old/two/c.py").stat().st_ino
    await turn(editor, MOVE, *[replace("pkg/new/one/b.py", "1", "2")] * (change == "drafted"))
    changed = FILES | {"one/b.py": "b = 2\n"}
    if change == "typed":
        editor.on_dialog(lambda: editor.type("old/one/b.py", "b = 2\n"))

    await editor.prompt("/apply")
    editor.on_dialog(None)
    assert (texts(editor, "pkg/new"), project.path("old").exists()) == (changed, False)
    assert project.path("pkg/new/two/c.py").stat().st_ino == inode

    await rewind(editor)
    assert (texts(editor, "old"), project.path("pkg").exists()) == (changed if change == "typed" else FILES, False)


async def test_typing_just_before_the_rename_follows_the_file(drafting, project, turn):
    editor = await drafting()
    await turn(editor, MOVE)
    reads = []

    def type_at_the_last_read():
        reads.append(None)
        if len(reads) == len(FILES) + 1:  # the first are those after the preview
            editor.append("old/two/c.py", "typed = 1\n")

    editor.on_dialog(lambda: editor.before("fs/read_text_file", type_at_the_last_read))
    await editor.prompt("/apply")

    assert texts(editor, "pkg/new") == FILES | {"two/c.py": "c = 1\ntyped = 1\n"}


async def test_a_file_that_is_new_or_denied_stays_where_it_is(drafting, project, turn):
    requires("bwrap")
    project.write(USER, rule("deny", toolName="delete_file", argsPattern="c[.]py"))
    editor = await drafting()
    await turn(editor, shell("mv old new"))
    project.write("old/one/mine.py", "mine\n")

    await editor.prompt("/apply")

    assert texts(editor, "old") == {"one/mine.py": "mine\n", "two/c.py": "c = 1\n"}


async def test_an_apply_that_ended_just_after_the_rename_leaves_nothing_to_do(drafting, project, turn):
    editor = await drafting()
    await turn(editor, MOVE)
    project.path("pkg").mkdir()
    shutil.move(project.path("old"), project.path("pkg/new"))

    await editor.prompt("/apply")
    await editor.prompt("/apply")

    assert (texts(editor, "pkg/new"), editor.said.endswith("The draft is empty.")) == (FILES, True)
