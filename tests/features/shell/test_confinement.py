"""What a command may touch by default, and how it gets more."""

import socket
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from acp_server.agent.events import CallEnded
from acp_server.base.environment import VariableFilter
from acp_server.config.paths import state_dir
from acp_server.config.sandbox_wish import sandbox_request
from acp_server.features.shell.command import ShellOptions
from acp_server.features.shell.sandboxing.sandbox import Sandbox
from acp_server.policy.modes import Mode
from sandbox import Wrapped
from tests.support.gemini import shell
from tests.support.requirements import requires
from tests.support.waiting import until


async def test_work_is_allowed_and_the_users_settings_and_secrets_are_not(desk):
    project = desk.project
    for name in ("~/.ssh/id_ed25519", "~/.gemini/oauth_creds.json", state_dir() / "credentials.json"):
        project.write(name, "private")
    project.write("~/.ssh/known_hosts", "public")

    result = await desk.run(
        f"touch made $TMPDIR/made ~/.cache/made ~/made ~/.gemini/made; cat ~/.ssh/* ~/.gemini/* {state_dir()}/*"
    )

    assert project.path("made").exists()
    assert project.path("~/.cache/made").exists()
    assert (project.scratch / "tmp/made").exists()
    assert not project.path("~/made").exists()
    assert not project.path("~/.gemini/made").exists()
    assert "public" in result
    assert "private" not in result
    assert "The sandbox probably blocked this" in result


@pytest.mark.parametrize("place", ["/tmp", "/dev/shm"])
async def test_a_file_moved_to_a_temporary_folder_outlasts_the_session(desk, place):
    desk.project.write("data.csv", "the only copy")
    with tempfile.TemporaryDirectory(dir=place) as folder:
        await desk.run(f"mv data.csv {folder}/")
        await desk.session.shell.sandbox.close()

        assert Path(folder, "data.csv").read_text() == "the only copy"


async def test_the_copies_of_unsaved_text_are_hidden_from_commands(desk):
    copy = desk.session.shell.sandbox.folder("unsaved") / "0"
    copy.write_text("typed in another file")

    assert "typed in another file" not in await desk.run(f"cat {copy}")


async def test_a_tool_makes_its_own_folders_and_keeps_them_but_cannot_change_anothers(desk):
    plugin = desk.project.write("~/.local/share/editor/plugin", "mine")
    state = "~/.local/share/tool ~/.local/state/tool ~/.cache/tool"
    use = f"mkdir -p {state} && for folder in {state}; do echo used >> $folder/log || exit; done"

    assert ["Exit code: 0" in await desk.run(use) for _ in range(2)] == [True, True]
    assert "probably blocked" in await desk.run(f"echo theirs > {plugin}")
    assert plugin.read_text() == "mine"


@pytest.mark.parametrize(
    "line",
    [
        "cat ~/.kube/config",
        "ls $HOME/.kube",
        "sh read.sh",
        "echo 'Unable to locate credentials' >&2; false",
    ],
)
async def test_a_hidden_file_is_not_passed_off_as_missing(desk, line):
    desk.project.write("~/.kube/config", "private")
    desk.project.write("read.sh", "cat ~/.kube/config")

    assert f"hides them, so they look empty, missing or forbidden: {desk.project.home}/.kube" in await desk.run(line)
    assert "hides" not in await desk.run("cat missing.txt")


async def test_ssh_reads_the_config_that_it_includes_and_no_key(desk):
    requires("ssh")
    desk.project.write("~/.ssh/config", "\ufeff# Mine\r\n  INCLUDE=conf.d/*\r\n")
    desk.project.write("~/.ssh/conf.d/work", 'Include "~/.ssh/more hosts"\n')
    desk.project.write("~/.ssh/more hosts", "Host build\n  HostName build.example\n")
    desk.project.write("~/.ssh/conf.d/key", "-----BEGIN OPENSSH PRIVATE KEY-----\nsecret\n")

    result = await desk.run("cat ~/.ssh/conf.d/*; ssh -G -F ~/.ssh/more\\ hosts build | grep ^hostname")

    assert "more hosts" in result
    assert "hostname build.example" in result
    assert "secret" not in result


async def test_one_path_is_granted_once_and_only_by_the_user(desk):
    desk.project.write("~/.ssh/id_ed25519", "private")
    home = {"fileSystem": {"write": ["~"]}}
    desk.user.answer = "reject"
    assert "rejected" in await desk.run("touch ~/one", additional_permissions=home)

    desk.user.answer = "allow"
    assert "private" not in await desk.run("touch ~/two; cat ~/.ssh/*", additional_permissions=home)
    await desk.run("touch ~/three")

    assert [name for name in ("one", "two", "three") if desk.project.path(f"~/{name}").exists()] == ["two"]
    card = desk.user.dialogs[-1][0]
    assert card.title.startswith(f"May write {desk.project.home}: touch")
    assert f"`write {desk.project.home}`" in card.blocks[0].text
    missing = {"fileSystem": {"write": ["~/no/such"]}}
    assert f"Ask for {desk.project.home}," in await desk.run("true", additional_permissions=missing)
    new = {"fileSystem": {"write": ["~/.tool/"]}}
    assert "Exit code: 0" in await desk.run("touch ~/.tool/state", additional_permissions=new)


@pytest.mark.parametrize(
    ("secret", "asked"),
    [("~/.ssh/id_ed25519", "~/.ssh/id_ed25519"), ("~/.ssh/id_ed25519", "~/.ssh"), ("~/.aws/config", "~/.aws/config")],
)
async def test_a_grant_to_read_shows_what_it_names(desk, secret, asked):
    desk.project.write(secret, "private")

    assert "private" in await desk.run(f"cat {secret}", additional_permissions={"fileSystem": {"read": [asked]}})


@pytest.mark.parametrize(("answer", "dialogs"), [("conversation", 1), ("project", 0)])
async def test_a_grant_can_last_until_it_is_taken_back(desk, open_desk, answer, dialogs):
    data = desk.project.write("~/data/a", "").parent
    asked = {"fileSystem": {"write": ["~/data"]}}
    desk.user.answer = answer
    await desk.run("touch ~/data/b", additional_permissions=asked)
    await desk.run("touch ~/data/c", additional_permissions=asked)
    await desk.run("touch ~/data/d")
    assert len(desk.user.dialogs) == 1

    later = await open_desk()
    await later.run("touch ~/data/e", additional_permissions=asked)
    assert len(later.user.dialogs) == dialogs

    await desk.chat.prompt("/sandbox forget")
    await desk.run("touch ~/data/f")
    assert sorted(file.name for file in data.iterdir()) == list("abcde")


async def test_a_withheld_variable_is_named_once_and_can_be_asked_for(desk):
    desk.session.env |= {"NPM_TOKEN": "twelve-chars", "OTHER_TOKEN": "x"}
    desk.session.options = replace(desk.session.options, variables=VariableFilter(blocked=["OTHER_TOKEN"]))
    show = 'echo "[${#NPM_TOKEN}]"'

    assert "as secrets: NPM_TOKEN, OTHER_TOKEN." in await desk.run("true")
    assert "withheld" not in await desk.run("true")
    assert "[0]\nExit code: 0\nThe user has these variables" in await desk.run(show)
    assert "[12]" in await desk.run(show, additional_permissions={"env": ["NPM_TOKEN"]})
    assert "cannot be granted" in await desk.run(show, additional_permissions={"env": ["OTHER_TOKEN"]})
    assert [card.title for card, _ in desk.user.dialogs] == [f"May use the secret $NPM_TOKEN: {show}"]


async def test_sandboxed_mode_has_no_network_until_it_is_granted(desk):
    desk.chat.agent.controls.mode = Mode.SANDBOXED
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f": > /dev/tcp/127.0.0.1/{server.getsockname()[1]}"

        assert "has the network off" in await desk.run(connect)
        assert "Exit code: 0" in await desk.run(connect, additional_permissions={"network": True})
    assert desk.user.dialogs[-1][0].title.startswith("May use the network")


async def test_a_bubblewrap_that_cannot_start_is_explained_once(desk):
    broken = desk.project.write("~/bin/bwrap", "#!/bin/sh\necho 'setting up uid map: Permission denied'; exit 1\n")
    broken.chmod(0o755)
    desk.session.env["PATH"] = f"{broken.parent}:{desk.session.env['PATH']}"
    desk.session.options = ShellOptions()

    await desk.run("true")
    await desk.run("true")

    [notice] = desk.user.notices
    assert all(words in notice for words in ("cannot start", "unsaved text", "uid map", "bwrap-userns-restrict"))


async def test_the_network_can_be_asked_for_and_the_ssh_agent_comes_with_it(desk):
    desk.session.options = replace(desk.session.options, network=False)
    address = desk.session.env["SSH_AUTH_SOCK"] = str(desk.project.scratch / "agent")
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_server(address, family=socket.AF_UNIX):
        connect = f'test -S "$SSH_AUTH_SOCK"; echo "[$?]"; : > /dev/tcp/127.0.0.1/{server.getsockname()[1]}'

        refused = await desk.run(connect)
        assert "has the network off" in refused
        assert "[1]" in refused
        granted = await desk.run(connect, additional_permissions={"network": True})
        assert "Exit code: 0" in granted
        assert "[0]" in granted
    assert len(desk.user.dialogs) == 1


async def test_a_sandbox_that_cannot_start_refuses_until_it_is_mended(desk):
    path, desk.session.env["PATH"] = desk.session.env["PATH"], "/nowhere"
    assert "Install bubblewrap" in await desk.run("echo > ran")
    assert not desk.project.path("ran").exists()

    desk.session.env["PATH"] = path
    assert "Exit code: 0" in await desk.run("echo > ran")


async def test_turning_the_sandbox_off_needs_no_warning(desk):
    desk.session.options = ShellOptions(sandbox=False)

    await desk.run("touch ~/made")

    assert desk.project.path("~/made").exists()
    assert not desk.user.notices


async def test_a_terminal_is_released_after_its_card_ends_and_before_the_reply(open_desk):
    desk = await open_desk(terminal=True)
    terminals, ended_at_release = desk.session.terminals, []
    release = terminals.release
    terminals.release = lambda name: (ended_at_release.append(len(desk.user.saw(CallEnded))), release(name))

    await desk.run("true")
    assert ended_at_release == [1]
    assert (await terminals.opened[0].wait())["exitCode"] == 0

    desk.model.will(shell("touch up; sleep 60"))
    turn = desk.chat.start_prompt("Wait.")
    await until(desk.project.path("up").exists)
    desk.chat.cancel()
    await turn
    assert ended_at_release == [1, 2]


@pytest.mark.parametrize(
    ("wishes", "request_"),
    [
        ((None, "", None), None),
        ((False, "docker", True), False),
        ((None, " FALSE ", "docker"), False),
        ((True, "false", "Podman"), "podman"),
        (("landlock", "docker", None), "landlock"),
        ((None, "1", False), True),
    ],
)
def test_the_flag_beats_the_variable_which_beats_the_setting(wishes, request_):
    assert sandbox_request(*wishes) == request_


async def test_a_system_without_a_sandbox_says_so_once(desk):
    class NoneWorks(Sandbox):
        async def backend(self):
            return None

    desk.session.options = ShellOptions()
    desk.session.shell.sandbox = NoneWorks({}, list, desk.session.scratch, ShellOptions)

    assert "Exit code: 0" in await desk.run("true")
    await desk.run("true")

    assert ["not confined" in notice for notice in desk.user.notices] == [True]


async def test_a_containers_cleanup_runs_after_a_cancel(desk):
    class Engine:
        name, can_overlay = "engine", False

        def wrap(self, confinement, argv, env):
            return Wrapped(list(argv), dict(env), ["touch", "removed"])

    class Containers(Sandbox):
        async def backend(self):
            return Engine()

    session = desk.session
    session.shell.sandbox = Containers({}, list, session.scratch, ShellOptions, session.env)
    desk.model.will(shell("touch up; sleep 60"))
    turn = desk.chat.start_prompt("Wait.")
    await until(desk.project.path("up").exists)
    assert not desk.project.path("removed").exists()

    desk.chat.cancel()

    await turn
    await until(desk.project.path("removed").exists)
    await session.shell.sandbox.close()
