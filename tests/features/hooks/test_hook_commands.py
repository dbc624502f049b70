"""Hooks as commands: their files, processes and consent, and a whole session in an editor."""

import json
import os
import subprocess

import pytest

from acp_server.config.extension import Extension
from acp_server.features.hooks.runner import with_variables_whole
from tests.support.gemini import read, say, write
from tests.support.hooks import group, hooked, printing, set_hooks, specific
from tests.support.project import API_KEY
from tests.support.waiting import until

pytestmark = pytest.mark.usefixtures("env")

LINGERING = "sleep 100 & echo $! > pid.tmp; mv pid.tmp pid"


def has_ended(project):
    pid = project.path("pid").read_text().strip()
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True, check=False).stdout
    return state.strip()[:1] in ("", "Z")


@pytest.mark.parametrize(
    ("command", "blocks", "told"),
    [
        ("echo Frozen >&2; exit 2", True, ""),
        (r"""printf '\357\273\277{"decision":"deny","reason":"Frozen"}\r\n'""", True, ""),
        (printing({"decision": "deny", "reason": "Frozen"}) + " | iconv -t UTF-16", True, ""),
        (printing({"decision": "deny", "reason": "Frozen"}) + " >&2", True, ""),
        (printing({"decision": "Deny", "reason": "Frozen"}) + "; exit 1", True, ""),
        (printing({"level": "debug", "continue": False}) + " >&2", False, ""),
        ("echo Just words", False, "Just words"),
        ("echo Broke >&2; exit 1", False, "from user or system settings, exited with code 1: Broke"),
        ("./missing.sh", False, "exited with code 127"),
        ("kill -9 $$", False, "was killed by signal 9"),
        ("yes", False, "wrote more than 16 MB"),
        ("echo \0", False, "could not be started"),
    ],
)
async def test_exit_codes_and_output(model, project, command, blocks, told):
    set_hooks(project, BeforeTool=[group(command, matcher="write_file|replace"), group("exit 2", matcher="^read")])
    model.will(write("a.txt", "more than a pipe holds\n" * 5000), say("Done."))
    async with hooked(model, project) as chat:
        await chat.prompt("Write.")
    assert ("Frozen" in model.result, project.path("a.txt").exists()) == (blocks, not blocks)
    assert [told in notice for notice in chat.user.notices] == [True] * bool(told)


@pytest.mark.parametrize("written", ["$GEMINI_CWD/x", '"$GEMINI_CWD/x"', "${GEMINI_CWD}/x", "''$GEMINI_CWD'/x'"])
def test_a_folders_name_stays_one_word(written):
    line, folder = with_variables_whole(f"printf '<%s>' {written}", {}), "/my 'own' $(folder)"
    assert subprocess.check_output(["/bin/sh", "-c", line], env={"GEMINI_CWD": folder}, text=True) == f"<{folder}/x>"


async def test_a_hook_that_times_out_is_named(model, project):
    set_hooks(project, BeforeAgent=group("sleep 100", timeout=50))
    model.will(say("Hello."))
    async with hooked(model, project) as chat:
        await chat.prompt("Hello")
    assert "gave no answer in 0.05 s" in chat.user.notices[0]
    assert chat.user.said == "Hello."


async def test_cancelling_ends_all_that_a_hook_started(model, project):
    set_hooks(project, BeforeAgent=group(f"{LINGERING}; wait"))
    async with hooked(model, project) as chat:
        turn = chat.start_prompt("Hello")
        await until(project.path("pid").exists)
        chat.cancel()
        assert await turn == "cancelled"
        await until(lambda: has_ended(project))


async def test_what_a_hook_leaves_running_holds_up_nothing_and_ends_with_the_session(model, project):
    set_hooks(project, SessionStart=group(LINGERING))
    model.will(say("Hello."))
    async with hooked(model, project) as chat:
        await chat.prompt("Hello")
        assert not has_ended(project)
    await until(lambda: has_ended(project))


async def test_each_broken_hook_is_named_once_and_the_rest_run(model, project):
    mixed = {"hooks": [{"type": "http", "command": "x"}, {}, {"command": "x", "timeout": -1}, {"command": "echo Mine"}]}
    set_hooks(project, BeforeAgent=["echo", {"command": "x"}, mixed], BeforeTool=group("x", matcher="(unclosed"))
    hooks = {"BeforeAgent": [group("echo $COLOUR", "echo Mine")], "beforetool": [], "AfterTool": 7}
    extension = Extension("paint", "1", project.home, hooks=hooks, env={"COLOUR": "Red"})
    model.will(say("One."), say("Two."))
    async with hooked(model, project, extensions=lambda: [extension]) as chat:
        await chat.prompt("One")
        await chat.prompt("Two")
    causes = [
        "`BeforeAgent` group 1 is not used. It should be an object",
        "group 2 is not used. hooks: Field required",
        "group 3, hook 1 is not used. type:",
        "hook 2 is not used. It needs a `command`",
        "hook 3 is not used. timeout:",
        "matcher is not a regular expression",
        "the extension paint: there is no event `beforetool`. Did you mean `BeforeTool`?",
        "`AfterTool` is not used. It should be a list",
    ]
    for cause, notice in zip(causes, chat.user.notices, strict=False):
        assert cause in notice
    assert sorted(chat.user.notices[len(causes) :]) == ["Mine", "Mine", "Red", "Red"]


async def test_a_projects_hooks_wait_for_trust_and_again_after_a_change(model, project):
    del os.environ["GEMINI_CLI_TRUST_WORKSPACE"]

    async def session(command, answer):
        set_hooks(project, ".gemini/settings.json", SessionStart=group(command))
        async with hooked(model, project) as chat:
            chat.user.answer = answer
            await chat.prompt("/hooks")
        assert all(command in card.blocks[0].text for card, _ in chat.user.dialogs)
        return len(chat.user.dialogs), project.path(command.split()[1]).exists(), "do not run until" in chat.user.said

    assert await session("touch one", "not-now") == (1, False, True)
    assert await session("touch one", "trust") == (1, True, False)
    assert await session("touch one", "not-now") == (0, True, False)
    assert await session("touch two", "not-now") == (1, False, True)
    assert await session("touch two", lambda card, options: options[0].id) == (1, True, False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_hooks_are_switched_off_and_on_in_the_users_own_file(model, project, encoding):
    hooks = json.dumps({"BeforeAgent": [group("echo Ran", name="my greeter")]})
    file = project.write("~/.gemini/settings.json", f'{{\r\n  // mine\r\n  "hooks": {hooks},\r\n}}'.encode(encoding))
    model.will(say("One."), say("Two."))
    async with hooked(model, project) as chat:
        await chat.prompt("/hooks disable nobody")
        await chat.prompt("/hooks disable my greeter")
        await chat.prompt("One")
        assert not chat.user.notices
        await chat.prompt("/hooks enable-all")
        await chat.prompt("Two")
    assert chat.user.notices == ["Ran"]
    assert "There is no hook named `nobody`" in chat.user.said
    assert "| BeforeAgent | `my greeter`: `echo Ran` | `*` | user or system settings | off |" in chat.user.said
    assert "// mine\r\n" in file.read_bytes().decode(encoding)


@pytest.mark.slow
async def test_every_event_fires_in_an_editor_and_none_carries_the_key(launch, model, project):
    per_step = ["BeforeModel", "BeforeToolSelection", "AfterModel"]
    others = ["SessionStart", "BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent", "PreCompress", "SessionEnd"]
    hooks = {event: [group("echo $(cat) >> ~/events; env > ~/env")] for event in [*per_step, *others, "Notification"]}
    hooks["BeforeToolSelection"].append(group(printing(specific(toolConfig={"mode": "ANY"}))))
    hooks["BeforeModel"].append(group(printing(specific(llm_request={"config": {"temperature": 0}}))))
    set_hooks(project, **hooks)
    project.write("key.txt", API_KEY)
    model.will(read("key.txt"), write("a.txt", "x"), say("Done. " * 50))
    model.aside(say("Short."), say("Short."))
    editor = await launch()

    for prompt in (f"My key is {API_KEY}", "/compress", "/clear"):
        await editor.prompt(prompt)
    await editor.close()

    log = project.path("~/events").read_text()
    assert API_KEY not in log + project.path("~/env").read_text()
    events = [json.loads(line) for line in log.splitlines()]
    assert {event["hook_event_name"] for event in events} == hooks.keys()
    causes = [event[key] for event in events for key in ("source", "trigger", "reason") if key in event]
    assert causes == ["startup", "manual", "clear", "clear", "exit"]
    assert os.path.isfile(events[0]["transcript_path"])
    assert model.turns[0].body["toolConfig"] == {"functionCallingConfig": {"mode": "ANY"}}
    assert model.turns[0].body["generationConfig"]["temperature"] == 0


async def test_a_killed_server_leaves_no_hook_running(launch, project):
    set_hooks(project, SessionStart=group(f"{LINGERING}; wait"))
    editor = await launch()
    await until(project.path("pid").exists)
    editor.process.kill()
    await until(lambda: has_ended(project))
