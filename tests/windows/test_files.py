"""An editor's files on Windows: drive letters, backslashes, letter case, CRLF and each editor's URIs."""

import threading
from pathlib import Path
from urllib.parse import quote

from tests.support.editor import BARE
from tests.support.gemini import call, read, replace, say, together, write
from tests.support.rules import USER, rule


def with_small_drive(path):
    return str(path)[0].lower() + str(path)[1:]


def on_a_share(path):
    return rf"\\localhost\{str(path)[0]}$" + str(path)[2:]


async def test_every_spelling_of_a_file_reaches_its_one_buffer(launch, model, project):
    editor = await launch(session=False)
    await editor.new_session(with_small_drive(project.root))  # as VS Code spells it
    path = project.path("Src/App.py")
    editor.append(path, "typed = 4\n")
    names = [r"Src\App.py", "src/APP.PY", path, str(path).upper(), path.as_posix(), rf"\\?\{path}"]
    names += [str(path)[2:], r".\Src\..\Src\App.py. ", r"Src\App.py::$DATA"]
    model.will(
        together(*(read(str(name), start_line=1, end_line=4 + index) for index, name in enumerate(names))),
        replace(r"SRC\app.py", "a = 1", "a = 5"),
        say("Done."),
    )

    await editor.prompt("Set a to 5")

    assert ["typed = 4" in result for result in model.turns[1].results] == [True] * len(names)
    asked_for = {params["path"] for params in editor.calls("fs/read_text_file") + editor.calls("fs/write_text_file")}
    assert asked_for == {with_small_drive(path)}
    assert path.read_bytes() == b"a = 5\r\nb = 2\r\nc = 3\r\ntyped = 4\r\n"


async def test_each_editors_uri_attaches_the_file(editor, model, project):
    path = project.path("Src/my notes/to do.txt")
    editor.append(path, "and tea\n")
    vs_code = "file:///" + quote(with_small_drive(path.as_posix()))
    for uri in (vs_code, f"file://{path}", f"file:///{path}", path.as_uri(), path.as_uri() + "#L2:2"):
        model.will(say("Seen."))
        await editor.prompt("Look at", {"type": "resource_link", "uri": uri, "name": "to do.txt"})
        sent = "".join(part["text"] for part in model.turns[-1].contents[-1]["parts"])
        assert r"Look at @Src\my notes\to do.txt" in sent, uri
        assert "and tea" in sent, uri

    model.will(say("Seen."))
    await editor.prompt(r"And @src\app.py")
    assert "c = 3" in model.turns[-1].text


async def test_a_project_on_a_share_works(launch, model, project):
    editor = await launch(BARE, session=False)
    await editor.new_session(on_a_share(project.root))
    uri = Path(on_a_share(project.path("Src/App.py"))).as_uri()
    model.will(replace("Src/App.py", "a = 1", "a = 5"), call("glob", pattern="**/*.md"), say("Done."))

    await editor.prompt("Change", {"type": "resource_link", "uri": uri, "name": "App.py"})

    assert "c = 3" in model.turns[0].text
    assert project.path("Src/App.py").read_bytes().startswith(b"a = 5\r\n")
    assert "README.md" in model.result


async def test_searches_take_either_separator_and_see_typing(editor, model, project):
    editor.append("Src/App.py", "needle = 1\n")
    absolute = with_small_drive(project.root).upper() + r"\Src\*.py"
    model.will(
        read("Src/App.py"),
        together(
            call("glob", pattern=r"Src\**\*.py"),
            call("glob", pattern=absolute),
            call("glob", pattern="**/*.py", dir_path=with_small_drive(project.root)),
            call("grep_search", pattern="needle = 1$", include_pattern=r"Src\*.py"),
            call("grep_search", pattern="a = 1$"),
            call("read_many_files", include=[r"src\*.py"]),
            call("list_directory", dir_path="SRC\\"),
        ),
        say("Done."),
    )

    await editor.prompt("Look around")

    for result in model.turns[-1].results:
        assert "App.py" in result
        assert "out.py" not in result


async def test_names_that_are_no_files_are_refused(launch, model, project):
    editor = await launch(BARE, mode="yolo")
    before = set(project.root.rglob("*"))
    refused = {"NUL": "device", r"Src\con.txt": "device", r"aux\a.py": "device", "README.md:hidden": "stream"}
    refused |= {on_a_share(project.path("new.txt")): "share", r"\\.\pipe\acp-test": "device"}
    model.will(together(*(write(name, "text") for name in refused)), write("what?.txt", "text"), say("Done."))

    await editor.prompt("Write")

    for result, cause in zip(model.turns[1].results, refused.values(), strict=True):
        assert cause in result
    assert editor.cards[-1]["status"] == "failed"
    assert set(project.root.rglob("*")) == before


async def test_rules_and_secrets_hold_for_every_spelling(launch, model, project):
    project.write(".env", "PASSWORD=swordfish-1234\r\n")
    project.write("~/.ssh/id_work", "swordfish")
    for name in ("Private/plan.txt", "vault/plan.txt"):
        project.write(name, "swordfish")
    denied = [r"private/plan", r"Vault\\\\plan"]
    project.write(USER, "".join(rule("deny", toolName="read_file", argsPattern=pattern) for pattern in denied))
    editor = await launch(BARE, mode="autoEdit")
    editor.answer = "reject_once"
    names = [".ENV", ".env.", ".env ", ".env::$DATA", r"PRIVATE\PLAN.TXT", "Private./plan.txt", "vault/plan.txt"]
    model.will(together(*map(read, names), call("grep_search", pattern="swordf.sh")), say("Done."))
    await editor.prompt("Read")
    for change in (read(r"~\.SSH\ID_WORK"), write(r".GIT.\hooks\pre-commit", "text")):
        model.forget_script()
        model.will(change, say("Done."))
        await editor.prompt("Go on")

    assert "swordfish" not in model.turns[-1].text
    assert "PASSWORD=" in model.turns[1].results[1]
    assert len(editor.dialogs) == 2
    assert not project.path(".git/hooks/pre-commit").exists()


async def test_an_edit_waits_for_a_file_that_is_open_for_a_moment(launch, model, project):
    editor = await launch(BARE)
    path = project.path("Src/App.py")
    model.will(replace("Src/App.py", "a = 1", "a = 5"), say("Done."))
    with path.open("rb") as held:
        editor.on_dialog(threading.Timer(0.3, held.close).start)
        await editor.prompt("Set a to 5")
    assert path.read_bytes().startswith(b"a = 5\r\n")

    editor.on_dialog(None)
    model.will(replace("Src/App.py", "b = 2", "b = 6"), say("Done."))
    with path.open("rb"):
        await editor.prompt("Set b to 6")
    assert "has it open" in model.result
    assert sorted(each.name for each in path.parent.iterdir()) == ["App.py", "my notes"]


async def test_moves_and_a_deletion_go_back(launch, model, project):
    editor = await launch(BARE, mode="yolo")
    model.will(
        call("move_file", source=r"Src\App.py", destination=r"src\Main.py"),
        call("move_file", source=r"src\my notes", destination=r"Docs\notes"),
        call("delete_file", file_path="readme.md"),
        write(r"new folder\new.txt", "one\n"),
        say("Done."),
    )

    def names():
        found = (each.relative_to(project.root).as_posix() for each in project.root.rglob("*") if each.is_file())
        return {name for name in found if not name.startswith((".git", "build"))}

    before = names()
    await editor.prompt("Tidy up")
    assert names() == {"Src/Main.py", "Docs/notes/to do.txt", "new folder/new.txt"}

    await editor.prompt("/rewind 1")
    assert names() == before, editor.said
