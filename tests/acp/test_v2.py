import asyncio
import json
import random
import subprocess
from pathlib import Path

import pytest

from acp_server.acp.v2.patch import git_patch
from acp_server.acp.v2.render import V2Renderer
from acp_server.agent.events import PlanChanged
from acp_server.base.display import Diff
from acp_server.conversations.plans import Step
from tests.acp.v2_client import V2Client, faults_in
from tests.support.connection import RpcError
from tests.support.gemini import call, fail, held, read, replace, say, shell, think, together, write
from tests.support.language_client import bridge_in_process
from tests.support.requirements import requires
from tests.support.waiting import PATIENCE, until


@pytest.fixture
async def client(project):
    requires("node")
    guard = {"type": "command", "command": "if grep -q Forbidden; then echo Vetoed >&2; exit 2; fi"}
    project.write("~/.gemini/settings.json", json.dumps({"hooks": {"BeforeAgent": [{"hooks": [guard]}]}}))
    client = await V2Client.start(project)
    yield client
    await client.close()
    assert not client.crashes
    assert not client.noise
    assert not list(client.faults())


@pytest.mark.slow
async def test_a_conversation_in_v2(client, project, model):
    """One story, since each start of the server costs the suite a second."""
    file = project.write("a.txt", "apples\npears\n")
    async with bridge_in_process(project) as editor:
        await editor.open("a.txt")
        await editor.type("a.txt", 2, "unsaved\n")
        await open_a_session(client, project)
        await an_approved_edit_lands_in_the_companions_buffer(client, model)
        assert (editor.text("a.txt"), file.read_text()) == ("limes\npears\nunsaved\n", "apples\npears\n")
        await a_reopened_session_replays_the_same_messages(client, project)
        await a_cancel_withdraws_the_dialog(client, project, model)
        await a_turn_survives_a_replay_but_not_a_new_prompt(client, project, model)
        await a_prompt_that_never_reaches_the_log_is_still_answered(client)
        await a_command_shows_its_output_on_its_card(client, model)
        await a_form_is_filled_and_a_model_error_ends_the_turn(client, model)
        await bad_requests_get_their_codes(client, project)


async def open_a_session(client, project):
    info, forms = {"name": "test", "version": "1"}, {"elicitation": {"form": {}}, "auth": {"terminal": {}}}
    agent = await client.request("initialize", protocolVersion=3, info=info, capabilities=forms)
    assert agent["protocolVersion"] == 2
    assert [method["type"] for method in agent["authMethods"]] == ["terminal", *["agent"] * 7]
    await client.request("auth/login", methodId="gemini-api-key")
    session = await client.request("session/new", cwd=str(project.root))
    client.session_id = session["sessionId"]
    assert "help" in [command["name"] for command in session["availableCommands"]]
    changed = await client.ask("session/set_config_option", configId="mode", type="id", value="default")
    assert [option["configId"] for option in changed["configOptions"]] == ["mode", "model", "thinking"]
    async with asyncio.timeout(PATIENCE):  # a prompt waits only so long for a companion
        while "Connected to" not in str(client.thread(await client.turn("/ide"))):
            await asyncio.sleep(0.2)


async def an_approved_edit_lands_in_the_companions_buffer(client, model):
    model.will(together(think("Hm."), read("a.txt")), replace("a.txt", "apples", "limes"), say("Grüße, ", "世界"))
    start = await client.turn("Swap the fruit.", idempotencyKey="first")

    assert client.states(start) == ["running", "requires_action", "running", "end_turn"]
    assert list(client.thread(start).values()) == ["Swap the fruit.", "Hm.", "completed", "completed", "Grüße, 世界"]
    (dialog,) = (frame["params"] for frame in client.frames if frame.get("method") == "session/request_permission")
    patch = dialog["subject"]["toolCall"]["content"][-1]["patch"]["text"]
    assert patch.endswith("@@ -1,3 +1,3 @@\n-apples\n+limes\n pears\n unsaved\n")

    retried = await client.prompt("Swap the fruit.", idempotencyKey="first")
    assert [update["messageId"] for update in client.updates("user_message", start)] == [retried]
    await client.turn("/help")


async def a_reopened_session_replays_the_same_messages(client, project):
    live = client.thread()
    await client.ask("session/close")
    start = len(client.frames)
    await client.ask("session/resume", cwd=str(project.root), replayFrom={"type": "start"})

    assert client.thread(start) == live
    kinds = [update["sessionUpdate"] for update in client.updates(since=start)]
    assert kinds[kinds.index("replay_complete") + 1] == "state_update"
    assert client.states(start) == ["idle"]


async def a_cancel_withdraws_the_dialog(client, project, model):
    client.allows, start = False, len(client.frames)
    model.will(write("b.txt", "x"))
    await client.prompt("Write a file.")
    await until(lambda: client.frames[-1].get("method") == "session/request_permission")
    client.notify("session/cancel", sessionId=client.session_id)
    await client.idle(start)

    assert client.states(start) == ["running", "requires_action", "cancelled"]
    assert list(client.thread(start).values()) == ["Write a file.", "cancelled"]
    assert "$/cancel_request" in [frame.get("method") for frame in client.frames[start:]]
    assert not project.path("b.txt").exists()


async def a_turn_survives_a_replay_but_not_a_new_prompt(client, project, model):
    start = len(client.frames)
    model.will(held(say("Slowly")), say("Quickly."))
    await client.prompt("Take your time.")
    await until(lambda: "Slowly" in client.thread(start).values())
    await client.ask("session/resume", cwd=str(project.root), replayFrom={"type": "start"})
    await client.prompt("Hurry.")
    await until(lambda: "end_turn" in client.states(start))

    assert client.states(start) == ["running", "running", "cancelled", "running", "end_turn"]
    assert list(client.thread(start).values())[-2:] == ["Hurry.", "Quickly."]


async def a_prompt_that_never_reaches_the_log_is_still_answered(client):
    start = await client.turn("Forbidden words.")
    reason, echo = client.thread(start).values()
    assert ("Vetoed" in reason, echo, client.states(start)) == (True, "Forbidden words.", ["running", "end_turn"])

    hasty = client.send_request("session/prompt", sessionId=client.session_id, prompt=[{"type": "text", "text": "No"}])
    client.notify("session/cancel", sessionId=client.session_id)
    with pytest.raises(RpcError, match="-32800"):
        await client.result_of(hasty)


async def a_command_shows_its_output_on_its_card(client, model):
    client.allows = True
    model.will(shell("expr 6000 + 42"), say("Done."))
    await client.turn("Add.")

    shown = [block["content"]["text"] for block in client.updates("tool_call_update")[-1]["content"]]
    assert shown == ["```\n6042\n```", "Exit code: 0"]


async def a_form_is_filled_and_a_model_error_ends_the_turn(client, model):
    question = {"question": "Which colour?", "type": "text"}
    model.will(call("ask_user", questions=[question]), fail(403, "PERMISSION_DENIED", "Not for you."))
    start = await client.turn("Ask me.")

    assert "Teal" in model.result
    assert client.states(start) == ["running", "requires_action", "running", "error"]
    assert "Not for you" in client.updates("state_update")[-1]["error"]["message"]


async def bad_requests_get_their_codes(client, project):
    here, hello = str(project.root), [{"type": "text", "text": "Hello"}]
    for code, method, params in [
        (-32601, "session/load", {"cwd": here}),
        (-32601, "session/set_mode", {"modeId": "yolo"}),
        (-32602, "session/new", {"cwd": here, "systemPrompt": {"mode": "append", "content": hello}}),
        (-32602, "session/resume", {"cwd": here, "replayFrom": {"type": "middle"}}),
        (-32602, "session/prompt", {"prompt": []}),
        (-32602, "session/prompt", {"prompt": hello, "idempotencyKey": ""}),
    ]:
        with pytest.raises(RpcError, match=str(code)):
            await client.ask(method, **params)
    assert [each["sessionId"] for each in (await client.request("session/list"))["sessions"]] == [client.session_id]
    await client.ask("session/delete")
    with pytest.raises(RpcError, match="-32002"):
        await client.prompt("Hello?")


async def test_the_sdks_v2_client_approves_one_turn_and_cancels_the_next(project, model):
    requires("node")
    model.will(write("one.txt", "1"), say("Written."), write("two.txt", "2"))
    script = Path(__file__).with_name("v2_sdk_client.mjs")

    done = await project.run("node", script, *project.command, "--acp", "--experimental-acp-v2")

    assert (done.returncode, done.stderr) == (0, "")
    seen = json.loads(done.stdout)
    assert (seen["said"], seen["stops"]) == ("Written.", ["end_turn", "cancelled"])
    assert list(seen["cards"].values()) == ["completed", "cancelled"]
    assert [path.name for path in project.root.glob("*.txt")] == ["one.txt"]


def test_a_plan_is_replaced_whole_and_removed_when_empty():
    requires("node")
    renderer = V2Renderer()
    (plan,) = renderer.render(PlanChanged([Step("Dig", "cancelled"), Step("Fill", "blocked")]))
    (removal,) = renderer.render(PlanChanged([]))

    entries = [(entry["content"], entry["status"]) for entry in plan["plan"]["entries"]]
    assert entries == [("Dig", "cancelled"), ("Fill (blocked)", "pending")]
    assert removal == {"sessionUpdate": "plan_removed", "planId": plan["plan"]["planId"]}
    assert not [*faults_in("SessionUpdate", plan), *faults_in("SessionUpdate", removal)]


def test_git_applies_our_patches(tmp_path):
    requires("git")
    chance, diffs = random.Random(2), []
    lines = ["\n", "a\r\n", "form\ffeed\n", "-- x\n", "世界\n", *(f"line {n}\n" for n in range(9))]
    for number in range(60):
        old = chance.choices(lines, k=chance.randrange(40))
        new = [chance.choice([line] * 12 + ["", line + "more\n"]) for line in old] + [chance.choice(["end", "end\n"])]
        name = chance.choice(["plain", "with space", 'q"uote', "größe", "tab\there"])
        before = None if number % 10 == 0 else "".join(old) + chance.choice(["", "open end"])
        diffs.append(Diff(tmp_path / f"{name}{number}", before, "".join(new)))
        if before is not None:
            diffs[-1].path.write_bytes(before.encode())

    command = ["git", "apply", f"-p{len(tmp_path.parts)}", "--whitespace=nowarn"]
    subprocess.run(command, input="".join(map(git_patch, diffs)).encode(), cwd=tmp_path, check=True)

    assert [diff.path.read_bytes().decode() for diff in diffs] == [diff.new for diff in diffs]
