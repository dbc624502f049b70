import json
import re
import uuid

import httpx2

from tests.benchmarks.limits.areas.mcp import JSON
from tests.benchmarks.limits.trials import after, naming, saying, trial
from tests.bot.github_stand_in import Reply
from tests.support.a2a import TOKEN, define_remote
from tests.support.gemini import held
from tests.support.subagents import invoke
from tests.support.waiting import until


async def serving(bench):
    """A function that calls a method of the real server, and gives the text of the response."""
    bench.project.env["ACP_SERVER_A2A_TOKEN"] = TOKEN
    process = await bench.start("a2a", "--port", 0)
    url = re.search(r"http://\S+", (await process.stdout.readline()).decode())[0]
    headers = {"Authorization": f"Bearer {TOKEN}", "A2A-Version": "1.0"}
    http = await bench.enter_async_context(httpx2.AsyncClient(headers=headers, timeout=bench.seconds, trust_env=False))

    async def ask(method, **params):
        with bench.timed():
            return (await http.post(url, json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params})).text

    return process, ask


def message(text="Go."):
    return {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": [{"text": text}]}


def remote_agent(bench, status, padding=0, url=None, **fields):
    """One whose every task has this status."""
    site = bench.site()
    card = {
        "name": "Far",
        "description": "Answers.",
        "version": "1",
        "supportedInterfaces": [{"url": url or f"{site.url}/", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}],
        "capabilities": {},
    }

    def answer(request):
        task = {"id": "t", "contextId": "c", "status": status}
        body = json.dumps({"jsonrpc": "2.0", "id": request.body["id"], "result": {"task": task}})
        return Reply(body.encode().ljust(padding), headers=JSON)

    site.route("GET", "/.well-known/agent-card.json", card)
    site.route("POST", "/", answer)
    define_remote(bench.project, f"{site.url}/", **fields)


@trial("a2a.server.MAX_REQUEST_BYTES")
async def request(bench, limit):
    _, ask = await serving(bench)
    said = await ask("SendMessage", message=message("a" * limit))
    assert not bench.model.requests
    saying(await ask("SendMessage", message=message()), "TASK_STATE_COMPLETED")
    return naming(limit, said)


@trial("a2a.contexts.MAX_RUNNING_TASKS")
async def running_tasks(bench, limit):
    _, ask = await serving(bench)
    for _ in range(limit):
        bench.model.will(reply := held())
        await ask("SendMessage", message=message(), configuration={"returnImmediately": True})
        await until(lambda reply=reply: reply.waiting)
    said = json.loads(await ask("SendMessage", message=message()))
    return naming(limit, said["result"]["task"]["status"]["message"]["parts"][0]["text"])


@trial("a2a.store.MAX_KEPT_TASKS")
async def kept_tasks(bench, limit):
    """One real task is copied on disk, to stand for those of earlier runs."""
    process, ask = await serving(bench)
    oldest = json.loads(await ask("SendMessage", message=message()))["result"]["task"]["id"]
    process.terminate()
    await process.wait()
    (file,) = bench.project.home.rglob(f"{oldest}.json")
    for name in (copies := [str(uuid.uuid4()) for _ in range(limit - 1)]):
        task = json.loads(file.read_text().replace(oldest, name))
        task["status"]["timestamp"] = "2100-01-01T00:00:00Z"
        file.with_stem(name).write_text(json.dumps(task))
    _, ask = await serving(bench)
    saying(await ask("GetTask", id=oldest), "TASK_STATE_COMPLETED")
    await ask("SendMessage", message=message())
    saying(await ask("GetTask", id=copies[0]), "TASK_STATE_COMPLETED")
    assert not file.exists()
    return saying(json.loads(await ask("GetTask", id=oldest))["error"]["message"], "not found")


@trial("rpc.a2a.MAX_CHOICES")
async def choices(bench, limit):
    options = [{"id": f"o{number}", "label": "Choice", "allows": False} for number in range(limit + 1)]
    approval = {"type": "approval", "id": "a", "tool": "t", "title": "Run it", "details": "", "options": options}
    question = {"messageId": "m", "role": "ROLE_AGENT", "parts": [{"data": approval}]}
    remote_agent(bench, {"state": "TASK_STATE_INPUT_REQUIRED", "message": question})
    said = await bench.result(invoke("far"))
    assert "Choice" not in str(bench.editor.dialogs) + said, said
    return naming(limit, said)


@trial("features.subagents.remote.peer.MAX_RESPONSE_BYTES")
async def response(bench, limit):
    remote_agent(bench, {"state": "TASK_STATE_COMPLETED"}, padding=limit + 1)
    return naming(limit, await bench.result(invoke("far")))


async def failing_after(bench, limit):
    said = await bench.result(invoke("far"))
    after(limit, bench.slowest, "Failed")
    return said


@trial("features.subagents.remote.card.CARD_SECONDS", waits=15)
async def slow_card(bench, limit):
    define_remote(bench.project, bench.silent_address())
    return saying(await failing_after(bench, limit), "card cannot be reached")


@trial("features.subagents.remote.peer.CONNECT_SECONDS", waits=15)
async def slow_handshake(bench, limit):
    remote_agent(bench, {}, url=bench.silent_address("https"))
    return saying(await failing_after(bench, limit), "far")


@trial("features.subagents.remote.values.COMMAND_SECONDS", waits=60)
async def slow_credential(bench, limit):
    remote_agent(bench, {}, auth={"type": "apiKey", "key": f"!sleep {limit + 20}"})
    return naming(limit, await failing_after(bench, limit))
