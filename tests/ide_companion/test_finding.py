"""Discovery files, the choice between windows, and which IDE this is."""

import json
import os
import shutil
import subprocess

import pytest

from ide_companion import discovery, ides
from ide_companion.detection import ancestors, detect
from ide_companion.discovery import IdeInfo

NO_SUCH_PROCESS = 2**31 - 1


def put(project, port, pid=None, folder=0, encoding="utf-8", **fields):
    path = discovery.folders(project.env)[folder] / f"gemini-ide-server-{pid or os.getpid()}-{port}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    content = {"port": port, "workspacePath": str(project.root), "authToken": "hush", **fields}
    path.write_text(json.dumps(content), encoding=encoding)
    return path


def ports(listings):
    return [listing.announcement.port for listing in listings]


def test_only_sound_files_for_this_folder_count(project):
    put(project, 1001, encoding="utf-8-sig")
    put(project, 1002, folder=1, encoding="utf-16", workspacePath=f"/elsewhere{os.pathsep}{project.scratch}")
    put(project, 1003, workspacePath=str(project.root)[:-1])
    put(project, 1004, pid=NO_SUCH_PROCESS)
    put(project, 1005).write_text('{"authToken": "hush", ')
    put(project, 1006).chmod(0o666)
    put(project, 1007, workspacePath="")
    (pipe := put(project, 1008)).unlink()
    os.mkfifo(pipe)
    put(project, 1009, padding=" " * discovery.MAX_FILE_BYTES)

    found = discovery.survey(project.root, project.env)

    assert ports(found.matching) == [1001, 1002]
    reasons = "\n".join(found.passed_over)
    assert all(why in reasons for why in ["is for /", "stale", "malformed", "other users", "no folder", "not a file"])
    assert "1009.json is larger than the limit" in reasons
    assert "hush" not in reasons


def test_windows_are_chosen_by_workspace_then_port_then_process(project):
    put(project, 1001, pid=1)
    put(project, 1002, pid=os.getppid())
    put(project, 1003)
    put(project, 1004, workspacePath="/elsewhere")
    listings, above = discovery.survey(project.root, project.env).matching, [os.getppid(), 1]

    assert ports(discovery.ranked(listings, {discovery.PORT_VARIABLE: "1003"}, above)) == [1003, 1002, 1001]
    assert ports(discovery.ranked(listings, {discovery.PORT_VARIABLE: "1004"}, above)) == [1002, 1001, 1003]


def test_announcing_refuses_a_linked_folder(project):
    discovery.folders(project.env)[0].symlink_to(project.home)

    with pytest.raises(PermissionError, match="is a link"):
        discovery.announce(discovery.Announcement(port=1001, workspace_path="/"), os.getpid(), project.env)


@pytest.mark.parametrize(
    ("client", "announced", "env", "expected"),
    [
        ("zed", "vscode", {"TERM_PROGRAM": "vscode"}, "zed"),
        ("JetBrains.WebStorm", None, {}, "webstorm"),
        ("JetBrains.IntelliJ IDEA", None, {}, "intellijidea"),
        ("JetBrains.Android Studio", None, {}, "androidstudio"),
        ("CodeCompanion.nvim", None, {}, "neovim"),
        ("vscode", "cursor", {}, "cursor"),
        ("", "vscode", {"CURSOR_TRACE_ID": "1"}, "vscode"),
        ("", "helix", {}, "helix"),
        ("some-code-studio", None, {}, None),
        ("", None, {"TERM_PROGRAM": "vscode"}, "vscode"),
        ("", None, {"TERM_PROGRAM": "vscode", "CODESPACES": "true"}, "codespaces"),
        ("", None, {"TERM_PROGRAM": "vscode", "TERM_PRODUCT": "Trae"}, "trae"),
        ("", None, {"TERMINAL_EMULATOR": "JetBrains-JediTerm"}, "jetbrains"),
        ("", None, {"TERM_PROGRAM": "sublime", "POSITRON": "0"}, "sublimetext"),
    ],
)
async def test_the_ide_is_known_by_what_it_says(client, announced, env, expected):
    found = await detect(
        client, announced and IdeInfo(name=announced), env | {"GEMINI_CLI_IDE_PID": str(NO_SUCH_PROCESS)}
    )

    assert (found and found.ide.name) == expected


def test_each_ide_is_known_by_its_own_name():
    assert [ides.named(ide.name) for ide in ides.IDES] == list(ides.IDES)


@pytest.mark.parametrize(
    ("program", "arguments", "expected"),
    [
        (r"C:\Program Files\JetBrains\bin\idea64.exe", [], "intellijidea"),
        ("Code Helper (Plugin)", [], "vscode"),
        ("Cursor.exe", [], "cursor"),
        ("codium", [], "vscodefork"),
        ("Xcode", [], "xcode"),
        ("java", ["-Didea.paths.selector=PyCharmCE2026.1"], "pycharm"),
        ("node", ["/home/me/.vscode-server/bin/out/server-main.js"], "vscode"),
        ("bash", ["/home/me/code-server/build.sh"], None),
        ("encode", [], None),
    ],
)
def test_a_process_is_known_by_name(program, arguments, expected):
    ide = ides.running_as(program, [program, *arguments])

    assert (ide and ide.name) == expected


async def test_the_process_tree_narrows_a_family(tmp_path):
    assert (await ancestors({}))[0].pid == os.getppid()
    with subprocess.Popen([shutil.copy("/bin/sh", tmp_path / "goland")], stdin=subprocess.PIPE) as ide:
        found = await detect("", None, {"TERMINAL_EMULATOR": "JetBrains-JediTerm", "GEMINI_CLI_IDE_PID": str(ide.pid)})

    assert (found.ide.name, found.evidence) == ("goland", f"process {ide.pid}")
