"""What a command may touch by default, and how it gets more."""

import socket
from dataclasses import replace

import pytest

from acp_server.agent.events import CallEnded
from acp_server.config.paths import state_dir
from acp_server.tools.shell.options import ShellOptions, sandbox_request
from acp_server.tools.shell.repositories import repository_of
from acp_server.tools.shell.sandboxing import Sandbox
from sandbox import Wrapped
from tests.support.gemini import shell
from tests.support.requirements import requires
from tests.support.waiting import until

GIT = "git -c user.name=n -c user.email=n@example.com"


async def test_work_is_allowed_and_settings_and_secrets_are_not(desk):
    project = desk.project
    for name in ("~/.ssh/id_ed25519", "~/.gemini/oauth_creds.json", state_dir() / "credentials.json"):
        project.write(name, "private")
    project.write("~/.ssh/known_hosts", "public")
    project.write("a.txt", "")

    result = await desk.run(
        f"touch made $TMPDIR/made ~/.cache/made ~/made; cat ~/.ssh/* ~/.gemini/* {state_dir()}/*;"
        "mkdir -p .gemini .agents/skills; echo {} > .gemini/settings.json"
    )

    assert project.path("made").exists()
    assert project.path("~/.cache/made").exists()
    assert not project.path("~/made").exists()
    assert not project.path(".gemini").exists()
    assert not project.path(".agents").exists()
    assert "public" in result
    assert "private" not in result
    assert "The sandbox probably blocked this" in result
    assert "Exit code: 0" in await desk.run("test -e $TMPDIR/made")


async def test_a_linked_worktree_can_commit_but_not_plant_hooks(desk):
    requires("git")
    main = desk.project.scratch / "main"
    setup = f"git init -q {main} && cd {main} && {GIT} commit -qm one --allow-empty"
    await desk.project.run("sh", "-c", f"{setup} && git worktree add -q {desk.project.root}")

    assert "Exit code: 0" in await desk.run(f"touch a && git add a && {GIT} commit -qm two && git clean -fdq")
    assert "Exit code: 0" in await desk.run("git worktree add -q inner")
    assert "Exit code: 0" in await desk.run("git worktree remove inner")
    await desk.run(f"touch {main}/.git/hooks/pre-commit {main}/b; git config alias.x y; echo > .git")

    assert not (main / ".git/hooks/pre-commit").exists()
    assert not (main / "b").exists()
    assert "alias" not in (main / ".git/config").read_text()
    assert "gitdir" in desk.project.path(".git").read_text()


def test_a_pointer_to_somebody_elses_repository_opens_nothing(tmp_path):
    (tmp_path / "other/.git").mkdir(parents=True)
    (tmp_path / "other/.git/HEAD").touch()
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/.git").write_text("gitdir: ../other/.git\n")

    assert repository_of(tmp_path / "mine").store is None


async def test_one_path_is_granted_once_and_only_by_the_user(desk):
    desk.project.write("~/.ssh/id_ed25519", "private")
    home = {"fileSystem": {"write": ["~"]}}
    desk.user.answer = "reject"
    assert "rejected" in await desk.run("touch ~/one", additional_permissions=home)

    desk.user.answer = "allow"
    assert "private" not in await desk.run("touch ~/two; cat ~/.ssh/*", additional_permissions=home)
    await desk.run("touch ~/three")

    assert [name for name in ("one", "two", "three") if desk.project.path(f"~/{name}").exists()] == ["two"]
    assert desk.user.dialogs[-1][0].blocks[-1].text == f"# May write {desk.project.home}"
    key = {"fileSystem": {"read": ["~/.ssh/id_ed25519"]}}
    assert "private" in await desk.run("cat ~/.ssh/*", additional_permissions=key)
    missing = {"fileSystem": {"write": ["~/no/such"]}}
    assert f"Ask for {desk.project.home}," in await desk.run("true", additional_permissions=missing)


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
        can_overlay = False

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
