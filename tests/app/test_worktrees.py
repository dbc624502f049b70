"""`-w` in an editor and in the terminal's chat."""

import json
import shutil
import subprocess

import pytest

from tests.support.editor import ZED, RpcError
from tests.support.gemini import call, read, replace, say, shell, write

pytestmark = pytest.mark.slow


def git(folder, *words):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    return subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def repository(project):
    project.write("app.py", "a = 1\nb = 2\nc = 3\n")
    project.write("web/page.txt", "Hello\n")
    for words in ("init -q", "add .", "commit -qm Start"):
        git(project.root, *words.split())
    return project.root


def worktrees(folder):
    return sorted(path for path in (folder / ".gemini/worktrees").iterdir() if path.is_dir())


def link(path):
    return {"type": "resource_link", "uri": path.as_uri(), "name": path.name}


async def test_the_work_lands_in_the_worktree_and_the_users_checkout_is_left_alone(launch, repository, model):
    editor = await launch(ZED, "-w", mode="auto_edit")
    [tree] = worktrees(repository)
    for path, typed in (repository, "mine = 1\n"), (tree, "d = 4\n"):
        editor.open(path / "app.py")
        editor.append(path / "app.py", typed)
    (repository / "notes.txt").write_text("Never committed\n")
    quoted = {"type": "resource", "resource": {"uri": (repository / "app.py").as_uri(), "text": "mine = 1\n"}}
    commit = "git -c user.name=A -c user.email=a@example.invalid commit -qam Five"
    model.will(replace("app.py", "a = 1", "a = 5"), call("grep_search", pattern="Hello"), shell(commit), say("Done."))

    await editor.prompt("Change", link(repository / "app.py"), link(repository / "notes.txt"), quoted)

    first = model.turns[0]
    assert "Change @app.py" in first.text
    assert all(text in first.text for text in ("d = 4", "Never committed", f"{repository / 'app.py'}'>\nmine = 1"))
    assert f"another checkout, at {repository}." in first.system
    assert "page.txt" in model.turns[2].results[0]
    assert "edit" not in [dialog["toolCall"]["kind"] for dialog in editor.dialogs]
    assert git(repository, "show", f"worktree-{tree.name}:app.py") == "a = 5\nb = 2\nc = 3\nd = 4\n"
    assert editor.text("app.py") == "a = 1\nb = 2\nc = 3\nmine = 1\n"
    assert git(repository, "status", "--porcelain") == "?? notes.txt\n"
    assert tree.name in editor.said


async def test_searches_rewinds_and_drafts_work_there(launch, repository, model):
    editor = await launch(ZED, "-w")
    [tree] = worktrees(repository)
    model.will(call("glob", pattern="**/*.txt"), shell("echo x > app.py; touch made"), say("Done."))
    await editor.prompt("Spoil it.")
    assert "page.txt" in model.turns[1].results[0]

    await editor.prompt("/rewind 1")
    assert not git(tree, "status", "--porcelain")

    await editor.set_mode("draft")
    model.will(shell("echo drafted > app.py"), say("Done."))
    await editor.prompt("Draft it.")
    assert not git(tree, "status", "--porcelain")
    await editor.prompt("/apply")
    assert (tree / "app.py").read_text() == "drafted\n"
    assert not git(repository, "status", "--porcelain")


async def test_each_thread_has_its_own_and_only_an_unused_one_is_removed(launch, repository, model):
    editor = await launch(ZED, "-w")
    model.will(say("Hello."))
    await editor.prompt("Only a question.")
    before = worktrees(repository)
    await editor.new_session()
    [used_by_hand] = set(worktrees(repository)) - set(before)
    (used_by_hand / "app.py").write_text("by hand\n")
    git(used_by_hand, "commit", "-qam", "By hand")
    kept = worktrees(repository)
    await editor.new_session()
    assert len(worktrees(repository)) == 3

    for session in [frame["result"]["sessionId"] for frame in editor.frames if "sessionId" in frame.get("result", {})]:
        await editor.request("session/close", sessionId=session)

    assert worktrees(repository) == kept
    assert len(git(repository, "branch", "--list", "worktree-*").splitlines()) == 2


async def test_the_next_session_removes_what_a_killed_server_left_unused(launch, repository, model):
    killed = await launch(ZED, "-w")
    model.will(say("Hello."))
    await killed.prompt("Only a question.")
    await launch(ZED, "-w")
    kept = worktrees(repository)
    await killed.new_session()
    [unused] = set(worktrees(repository)) - set(kept)
    await killed.kill()

    await launch(ZED, "-w")

    assert [tree.exists() for tree in (*kept, unused)] == [True, True, False]
    assert unused.name not in git(repository, "branch")


async def test_a_failing_checkout_hook_is_told_and_the_session_goes_on(launch, repository, project):
    project.write(".git/hooks/post-checkout", "#!/bin/sh\nexit 2\n").chmod(0o755)
    editor = await launch(ZED, "-w")

    await editor.prompt("/about")

    assert "post-checkout hook failed" in editor.said
    assert not git(repository, "status", "--porcelain")


async def test_what_the_user_never_committed_still_guards_a_worktree(launch, repository, project, model):
    project.write(".geminiignore", "web/\n")
    project.write(".env", "DB_PASSWORD=correct-horse-battery\n")
    project.write(".gemini/settings.json", '{"tools": {"exclude": ["glob"]}}')
    project.write(".gemini/policies/own.toml", '[[rule]]\ntoolName = "write_file"\ndecision = "deny"\npriority = 500\n')
    project.write(".gemini/commands/try.toml", 'prompt = "Try them all."\n')
    editor = await launch(ZED, "-w", mode="yolo")
    [tree] = worktrees(repository)
    model.will(
        read("web/page.txt"), shell("cut -d= -f2 ../../../.env"), write("new.txt", "fresh\n"),
        call("glob", pattern="*.py"), say("Done."),
    )  # fmt: skip

    await editor.prompt("/try")

    page, password, _, found = (turn.results[0] for turn in model.turns[1:])
    assert "Try them all." in model.turns[0].text
    assert ".geminiignore" in page
    assert "[redacted]" in password
    assert not (tree / "new.txt").exists()
    assert "app.py" not in found


async def test_the_model_cannot_supply_a_hooks_script_that_the_worktree_lacks(launch, repository, project, model):
    project.env.pop("GEMINI_CLI_TRUST_WORKSPACE", None)
    project.write("check.sh", "true\n")
    hook = {"type": "command", "command": "sh check.sh || true"}
    project.write(".gemini/settings.json", json.dumps({"hooks": {"AfterAgent": [{"hooks": [hook]}]}}))
    editor = await launch(ZED, "-w", mode="auto_edit")
    editor.answer = lambda dialog: "reject_once" if editor.dialogs[1:] else dialog["options"][0]["optionId"]
    model.will(write("check.sh", "touch ran\n"), say("Done."))

    await editor.prompt("Go.")

    assert not (worktrees(repository)[0] / "ran").exists()


async def test_a_conversation_goes_on_in_its_worktree(launch, repository, model):
    first = await launch(ZED, "-w", "fix")
    model.will(write("new.txt", "fresh\n"), say("Done."))
    await first.prompt("Write.")
    [tree], where = worktrees(repository), {"cwd": str(repository), "mcpServers": []}
    await first.request("session/close", sessionId=first.session_id)

    plain = await first.reloaded(launch)
    [listed] = (await plain.request("session/list", cwd=str(repository)))["sessions"]
    assert (listed["sessionId"], listed["cwd"]) == (first.session_id, str(repository))
    copy = (await plain.request("session/fork", sessionId=first.session_id, **where))["sessionId"]
    for session in first.session_id, copy:
        model.will(shell("cat new.txt"), say("Read."))
        await plain.prompt("Read.", session=session)
        assert "fresh" in model.result
        await plain.request("session/close", sessionId=session)

    git(tree, "add", ".")
    git(tree, "commit", "-qm", "Keep")
    shutil.rmtree(tree)
    await plain.request("session/load", sessionId=copy, **where)
    await plain.prompt("/about", session=copy)
    assert "goes on in your own checkout" in plain.said
    await first.request("session/load", sessionId=first.session_id, **where)
    assert (tree / "new.txt").read_text() == "fresh\n"


async def test_trust_and_approvals_are_given_once_for_all_the_threads(launch, repository, project, model):
    project.env.pop("GEMINI_CLI_TRUST_WORKSPACE", None)
    project.write(".gemini/settings.json", '{"tools": {"allowed": ["web_fetch"]}}')
    git(repository, "add", ".")
    git(repository, "commit", "-qm", "Settings")
    editor = await launch(ZED, "-w")
    editor.answer = lambda dialog: [it["optionId"] for it in dialog["options"] if it["kind"] == "allow_always"][-1]
    model.will(*[shell("touch made"), say("Done.")] * 2)
    await editor.prompt("Go.")
    assert len(editor.dialogs) == 2

    await editor.new_session()
    await editor.prompt("Go.")

    assert len(editor.dialogs) == 2
    assert [(tree / "made").exists() for tree in worktrees(repository)] == [True, True]


async def test_a_subfolder_gets_its_own_part_of_a_worktree_inside_it(launch, repository, model):
    editor = await launch(ZED, "-w", "fix", session=False)
    await editor.new_session("web")
    model.will(read("page.txt"), replace("page.txt", "Hello", "Bye"), say("Done."))

    await editor.prompt("Edit.")

    assert (repository / "web/.gemini/worktrees/fix/web/page.txt").read_text() == "Bye\n"
    assert not git(repository, "status", "--porcelain")


async def test_a_folder_that_is_not_trusted_runs_none_of_its_programs(launch, repository, project):
    project.env["GEMINI_CLI_TRUST_WORKSPACE"] = "false"
    project.write(".git/hooks/post-checkout", f"#!/bin/sh\ntouch {repository / 'ran'}\n").chmod(0o755)
    editor = await launch(ZED, "-w")
    assert not (repository / "ran").exists()

    git(repository, "config", "filter.own.smudge", "cat")
    with pytest.raises(RpcError, match=r"filter\.own\.smudge can run a program"):
        await editor.new_session()
    with pytest.raises(RpcError, match="needs a repository"):
        await editor.new_session(project.home)


async def test_the_chat_works_in_a_worktree(open_chat, repository, model):
    model.will(write("new.txt", "fresh\n"), say("All done."))
    chat = await open_chat("-w", "fix", "--approval-mode", "auto_edit", "-i", "Write.", ready=False)

    await chat.idle("All done.")

    assert (repository / ".gemini/worktrees/fix/new.txt").read_text() == "fresh\n"
    assert not git(repository, "status", "--porcelain")
    chat.press("/quit\r")
    await chat.shows("To go on: acp-server -w fix -r ")
