"""`acp-server a2a`, driven by the A2A SDK's own client and by ours."""

import argparse
import asyncio
import json
import re
import stat
from pathlib import Path

import httpx2
import jsonschema
import pytest
from a2a.helpers import get_data_parts, new_data_part
from a2a.types import Part, Role

from acp_server.a2a.guard import Access
from acp_server.a2a.server import MAX_REQUEST_BYTES
from acp_server.cli import a2a as command
from acp_server.config.files import ConfigError
from tests.support import a2a
from tests.support.a2a import TOKEN, answer_of, approval_in, our_server, sdk_client, state_of, words_of
from tests.support.gemini.replies import fail, held, say, write
from tests.support.project import kill_group
from tests.support.subagents import invoke
from tests.support.waiting import PATIENCE, until

SCHEMA = json.loads((Path(__file__).parents[2] / "protocol-schemas/a2a-data.schema.json").read_text())


async def test_a_task_streams_asks_and_completes(project, model, env):
    model.will(write("a.txt", "héllo\n"), say("It is ", "written."), say("Still here."))
    async with our_server(project.root) as url, sdk_client(url) as client:
        task = await client.send("Write it.", Part(raw="Notes".encode("utf-16"), filename="notes.txt"))
        approval = approval_in(task)
        assert state_of(task) == "input_required"
        assert "+héllo" in approval["details"]
        assert "Notes" in model.turns[0].text

        stale = new_data_part({"type": "answer", "id": "another", "option": "allow"})
        for unclear in ("don't allow", stale):
            assert approval_in(await client.send(unclear, task=task)) == approval
        assert not project.path("a.txt").exists()
        other = await client.send("And this.", context=task.context_id)
        assert (state_of(other), task.id in words_of(other)) == ("rejected", True)

        task = await client.send(" Allow\n", task=task)
        assert (state_of(task), answer_of(task)) == ("completed", ["It is written."])
        assert [e.artifact_update.last_chunk for e in client.events if e.HasField("artifact_update")][-1]
        assert project.path("a.txt").read_text() == "héllo\n"
        data = [
            each
            for message in task.history
            if message.role == Role.ROLE_AGENT
            for each in get_data_parts(message.parts)
        ]
        assert {each["type"] for each in data} == {"approval", "tool_call"}
        for each in data:
            jsonschema.validate(each, SCHEMA)

        assert answer_of(await client.send("More.", context=task.context_id)) == ["Still here."]
        assert "Write it." in model.turns[-1].text


async def test_a_cancel_stops_the_model_or_the_question_and_the_context_goes_on(project, model, env):
    slow = held(say("So far"))
    model.will(slow, write("a.txt", "x"), fail(400, "INVALID_ARGUMENT", "No such luck."))
    async with our_server(project.root) as url, sdk_client(url) as client:
        sending = asyncio.create_task(client.send("Think.", context="any text / at all"))
        await until(lambda: any(event.HasField("artifact_update") for event in client.events))
        assert state_of(await client.cancel(client.events[0].task.id)) == "canceled"
        assert answer_of(await sending) == ["So far"]
        assert state_of(client.events[-1].status_update) == "canceled"
        await until(lambda: slow.abandoned)

        asking = await client.send("Write.", context="any text / at all")
        assert state_of(await client.cancel(asking.id)) == "canceled"
        assert not project.path("a.txt").exists()

        failed = await client.send("Again.", context="any text / at all")
        assert (state_of(failed), "No such luck" in words_of(failed)) == ("failed", True)
        assert "The prompt is empty" in words_of(await client.send(" ", context="any text / at all"))
        assert "a.bin" in words_of(await client.send(Part(raw=b"\0\xff\x01", filename="a.bin")))


async def test_our_own_client_puts_approvals_to_its_user_and_cancels(project, model, env):
    far = project.scratch / "far"
    far.mkdir()
    async with our_server(far) as url:
        a2a.define_remote(project, url, auth={"type": "http", "scheme": "Bearer", "token": TOKEN})
        async with a2a.chatting(project.root) as (user, prompt):
            model.will(invoke("far"), write("a.txt", "x\n"), say("Wrote it."), say("Done."))
            assert await prompt() == "end_turn"
            assert (far / "a.txt").read_text() == "x\n"
            assert model.result == "Wrote it."
            assert "+x" in user.dialogs[1][0].blocks[0].text

            user.answer = lambda card, options: "allow" if card.tool == "invoke_agent" else "cancelled"
            model.will(invoke("far"), write("b.txt", "x\n"))
            assert await prompt() == "cancelled"
        async with a2a.chatting(project.root, "--yolo") as (user, prompt):
            user.present = False
            model.will(invoke("far"), write("b.txt", "x\n"), say("I may not."), say("Done."))
            await prompt()
            assert model.result == "I may not."
        assert not (far / "b.txt").exists()
        stored = [json.loads(path.read_text())["status"]["state"] for path in project.home.rglob("a2a/*/*.json")]
        assert sorted(stored) == ["TASK_STATE_CANCELED", "TASK_STATE_COMPLETED", "TASK_STATE_COMPLETED"]


@pytest.mark.slow
async def test_tasks_survive_a_kill_and_the_token_stays_secret(project, model):
    async def start():
        process = await project.start(*project.command, "a2a", "--port", "0", "--debug")
        started.append(process)
        banner = b"".join([await asyncio.wait_for(process.stdout.readline(), PATIENCE) for _ in range(2)]).decode()
        assert banner, await process.stderr.read()
        return process, *re.search(r"at (\S+)\nToken: in (.+)", banner).groups()

    started = []
    try:
        process, url, token_path = await start()
        token = Path(token_path).read_text().strip()
        model.will(say("First."), write("a.txt", token), write("a.txt", "y"), say("Done."))
        async with sdk_client(url, token) as client:
            done = await client.send(f"Remember the plum, and {token}.")
            waiting = await client.send("Write.", context=done.context_id)
        assert "+[redacted]" in approval_in(waiting)["details"]
        kill_group(process)
        await process.wait()
        next(project.home.rglob("a2a/*/lock")).with_name("damaged.json").write_text("{")

        process, url, _ = await start()
        async with sdk_client(url, token) as client:
            assert answer_of(await client.get(done.id)) == ["First."]
            assert "restarted" in words_of(await client.get(waiting.id))
            again = await client.send("allow", task=waiting)
            assert "+y" in approval_in(again)["details"]
            assert "plum" in model.turns[-1].text
            model.take_refusals()  # the stored call has the token hidden, so its signature is refused once
            assert state_of(await client.send("allow", task=again)) == "completed"
        process.terminate()
        output = b"".join(await asyncio.wait_for(process.communicate(), PATIENCE)).decode()
    finally:
        for each in started:
            kill_group(each)
    assert (process.returncode, "Traceback" in output, "damaged.json" in output) == (0, False, True)
    assert project.path("a.txt").read_text() == "y"
    assert stat.S_IMODE(Path(token_path).stat().st_mode) == 0o600
    assert token not in output
    holders = [path for path in project.home.rglob("*") if path.is_file() and token.encode() in path.read_bytes()]
    assert holders == [Path(token_path)]


async def test_strangers_are_turned_away_and_older_clients_are_served(project, model, env):
    model.will(say("Hello."))
    message = {"kind": "message", "messageId": "1", "role": "user", "parts": [{"kind": "text", "text": "Hi."}]}
    call = {"jsonrpc": "2.0", "id": 1, "method": "message/send", "params": {"message": message}}
    signed = {"Authorization": f"Bearer {TOKEN}"}
    async with our_server(project.root) as url, httpx2.AsyncClient(timeout=PATIENCE) as http:
        card = await http.get(f"{url}.well-known/agent-card.json")
        assert (card.json()["name"], TOKEN in card.text) == ("acp-server", False)
        strangers = [{}, signed | {"Origin": "https://page.example"}, signed | {"Host": "page.example"}]
        assert [(await http.post(url, json=call, headers=each)).status_code for each in strangers] == [401, 403, 421]
        large = await http.post(url, content=bytes(MAX_REQUEST_BYTES + 1), headers=signed)
        assert (large.status_code, "limit of 32 MB" in large.text) == (413, True)
        assert not model.turns
        task = (await http.post(url, json=call, headers=signed)).json()["result"]
        assert (task["status"]["state"], task["artifacts"][0]["parts"][0]["text"]) == ("completed", "Hello.")
        with pytest.raises(ConfigError, match="already running"):
            async with our_server(project.root):
                pass


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "LocalHost:1"}, None),
        ({"host": "[::1]:1"}, None),
        ({"host": "agent.example", "authorization": f"bearer  {TOKEN}"}, None),
        ({"host": "localhost.page.example"}, 421),
        ({"host": "[::1"}, 421),
        ({"host": ""}, 421),
        ({"origin": "null"}, 403),
        ({"authorization": f"Basic {TOKEN}"}, 401),
        ({"authorization": f"Bearer {TOKEN}é"}, 401),
        ({"authorization": "Bearer "}, 401),
    ],
)
def test_who_is_let_in(headers, status):
    usual = {"host": "127.0.0.1:1", "authorization": f"Bearer {TOKEN}"}
    refusal = Access("https://agent.example/", TOKEN).refusal("/", usual | headers)
    assert (refusal and refusal[0]) == status


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--no-token", "--url", "https://agent.example/"], "only for loopback"),
        (["--url", "agent.example"], "whole address"),
        ([], "at least 16"),
    ],
)
def test_an_unsafe_start_is_refused(env, flags, cause):
    env[command.TOKEN_VARIABLE] = "short"
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    with pytest.raises(ConfigError, match=cause):
        command.run(parser.parse_args(["--port", "0", *flags]))
