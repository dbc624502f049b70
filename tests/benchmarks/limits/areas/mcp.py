"""MCP servers, and a project's discovered tools."""

import asyncio
import gzip
import json
import sys

from tests.benchmarks.limits.trials import after, exactly, naming, saying, trial
from tests.bot.github_stand_in import Reply
from tests.support.gemini import call

JSON = {"Content-Type": "application/json"}


def tool(name="a", **fields):
    return {"name": name, "inputSchema": {"type": "object"}, **fields}


def serve(bench, methods=None, **about):
    """The entry of a server over HTTP. Each method is a function from the request to a result, or to a `Reply`."""
    greeting = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, **about}
    known = {
        "initialize": lambda _: greeting | {"serverInfo": {"name": "bench", "version": "1"}},
        "tools/list": lambda _: {"tools": [tool()]},
    } | (methods or {})

    def answer(request):
        message = request.body
        if "id" not in message:
            return Reply(status=202)
        envelope = {"jsonrpc": "2.0", "id": message["id"]}
        if message["method"] not in known:
            return Reply(envelope | {"error": {"code": -32601, "message": "No such method"}}, headers=JSON)
        result = known[message["method"]](message)
        return result if isinstance(result, Reply) else Reply(envelope | {"result": result}, headers=JSON)

    site = bench.site()
    site.route("POST", "/mcp", answer)
    site.route("GET", "/mcp", Reply(status=405))
    return {"httpUrl": f"{site.url}/mcp"}


async def connected(bench, servers, on_demand=False):
    """What the user is told, by the time that each server has connected or failed."""
    bench.settings(mcpServers=servers, tools={"exclude": [] if on_demand else ["search_mcp_tools"]})
    said = await bench.prompt()
    while "is connecting" in (listing := await bench.prompt("/mcp")):
        await asyncio.sleep(0.1)
    return "\n".join([said, await bench.prompt(), listing])


async def offering(bench, *tools, on_demand=False):
    return await connected(bench, {"s": serve(bench, {"tools/list": lambda _: {"tools": tools}})}, on_demand)


async def use_tool(bench, result, **settings):
    bench.settings(
        mcpServers={"s": serve(bench, {"tools/call": result if callable(result) else lambda _: result})}, **settings
    )
    return await bench.result(call("mcp_s_a"))


def declared(bench, prefix="mcp_"):
    return [each for each in bench.model.turns[-1].declarations if each["name"].startswith(prefix)]


@trial("features.mcp.servers.MAX_SERVERS")
async def servers(bench, limit):
    said = await connected(bench, {f"s{number}": serve(bench) for number in range(limit + 1)})
    exactly(limit, len(declared(bench)), "started")
    return naming(limit, said, "at most")


@trial("features.mcp.connection.MAX_TOOLS")
async def tools(bench, limit):
    said = await offering(bench, *(tool(f"t{number}") for number in range(limit + 1)))
    exactly(limit, len(declared(bench)), "declared")
    return naming(limit, said, "only its first")


@trial("features.mcp.on_demand.MAX_DECLARED")
async def tools_declared_at_once(bench, limit):
    await offering(bench, *(tool(f"t{number}") for number in range(limit + 1)), on_demand=True)
    return exactly(0, len(declared(bench)), "declared")


@trial("features.mcp.on_demand.MAX_DECLARED_TOKENS")
async def tokens_declared_at_once(bench, limit):
    await offering(bench, *(tool(name, description="ab" * limit) for name in "ab"), on_demand=True)
    return exactly(0, len(declared(bench)), "declared")


@trial("features.mcp.on_demand.MAX_LOADED")
async def tools_loaded(bench, limit):
    await offering(bench, *(tool(f"t{number}") for number in range(limit + 1)), on_demand=True)
    for first in range(0, limit + 1, 20):
        await bench.result(call("search_mcp_tools", query=" ".join(f"t{n}" for n in range(first, first + 20))))
    return exactly(limit, len(declared(bench)), "declared")


@trial("features.mcp.connection.MAX_PAGES")
async def pages(bench, limit):
    def page(message):
        number = int(message.get("params", {}).get("cursor") or 1)
        return {"tools": [tool(f"t{number}")]} | ({"nextCursor": str(number + 1)} if number <= limit else {})

    said = await connected(bench, {"s": serve(bench, {"tools/list": page})})
    assert not declared(bench)
    return naming(limit, said, "pages")


async def left_out(bench, limit, schema):
    said = await offering(bench, tool("fit"), tool("unfit", inputSchema=schema))
    assert [each["name"] for each in declared(bench)] == ["mcp_s_fit"]
    return naming(limit, said, "unfit")


@trial("features.mcp.declarations.MAX_SCHEMA_DEPTH")
async def schema_depth(bench, limit):
    schema = {"type": "string"}
    for _ in range(limit + 1):
        schema = {"type": "object", "properties": {"a": schema}}
    return await left_out(bench, limit, schema)


@trial("features.mcp.declarations.MAX_SCHEMA_NODES")
async def schema_parts(bench, limit):
    properties = {f"p{number}": {"type": "string"} for number in range(limit)}
    return await left_out(bench, limit, {"type": "object", "properties": properties})


@trial("features.mcp.declarations.MAX_NAME")
async def name(bench, limit):
    await offering(bench, tool("a" * (limit + 1 - len("mcp_s_"))))
    return exactly(limit, len(declared(bench)[0]["name"]), "characters")


@trial("features.mcp.declarations.MAX_DESCRIPTION")
async def description(bench, limit):
    await offering(bench, tool(description="§" * (limit + 1)))
    return exactly(limit, declared(bench)[0]["description"].count("§"), "characters")


@trial("features.mcp.plugin.MAX_INSTRUCTIONS")
async def instructions(bench, limit):
    await connected(bench, {"s": serve(bench, instructions="§" * (limit + 1))})
    return exactly(limit, bench.model.turns[-1].system.count("§"), "characters")


def long_answer(message, size):
    return json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": {"content": []}}).encode().rjust(size)


def as_event(data):
    return Reply(b"data: %b\n\n" % data, headers={"Content-Type": "text/event-stream"})


def as_body(data):
    return Reply(gzip.compress(data, 1), headers=JSON | {"Content-Encoding": "gzip"})


@trial("features.mcp.transports.MAX_MESSAGE_BYTES")
async def event(bench, limit):
    return naming(limit, await use_tool(bench, lambda message: as_event(long_answer(message, limit + 1))))


@trial("features.mcp.transports.MAX_MESSAGE_BYTES")
async def body(bench, limit):
    return naming(limit, await use_tool(bench, lambda message: as_body(long_answer(message, limit + 1))))


@trial("features.mcp.transports.MAX_MESSAGE_BYTES")
async def line(bench, limit):
    program = f"import sys; input(); print('x' * {limit + 1}, end='', flush=True); sys.stdin.read()"
    said = await connected(bench, {"s": {"command": sys.executable, "args": ["-c", program]}})
    return naming(limit, said, "`s`")


@trial("features.mcp.oauth.MAX_ANSWER_BYTES")
async def sign_in_answer(bench, limit):
    site = bench.site()
    site.route("POST", "/mcp", Reply(status=401))
    site.route("GET", "/.well-known/oauth-protected-resource/mcp", as_body(b"{}".rjust(limit + 1)))
    await connected(bench, {"s": {"httpUrl": f"{site.url}/mcp"}})
    return naming(limit, await bench.prompt("/mcp auth s"))


def discover(bench, count, call_command="true"):
    listing = bench.write("tools.json", json.dumps([{"name": f"t{number}"} for number in range(count)]))
    bench.settings(tools={"discoveryCommand": f"cat {listing}", "callCommand": call_command})


@trial("features.mcp.discovered_tools.MAX_TOOLS")
async def discovered_tools(bench, limit):
    discover(bench, limit + 1)
    said = await bench.prompt()
    assert not declared(bench, "discovered_")
    return naming(limit, said)


@trial("features.mcp.discovered_tools.MAX_OUTPUT_BYTES")
async def discovered_output(bench, limit):
    discover(bench, 1, str(bench.script("call", f"head -c {limit + 1} /dev/zero")))
    return naming(limit, await bench.result(call("discovered_tool_t0")))


@trial("features.mcp.discovered_tools.DISCOVERY_SECONDS", waits=30)
async def slow_discovery(bench, limit):
    bench.settings(tools={"discoveryCommand": f"sleep {limit + 2}", "callCommand": "true"})
    said = await bench.prompt()
    after(limit, bench.slowest, "Stopped")
    return naming(limit, said)


@trial("features.mcp.discovered_tools.CALL_SECONDS", waits=600)
async def slow_discovered_call(bench, limit):
    discover(bench, 1, str(bench.script("call", f"sleep {limit + 2}")))
    said = await bench.result(call("discovered_tool_t0"))
    after(limit, bench.slowest, "Stopped")
    return naming(limit, said)


@trial("features.mcp.plugin.WAIT_SECONDS", waits=5)
async def late_server(bench, limit):
    bench.settings(mcpServers={"s": {"httpUrl": bench.silent_address()}})
    said = await bench.prompt()
    after(limit, bench.slowest, "Went on")
    return saying(said, "still starting")


@trial("features.mcp.transports.CONNECT_SECONDS", waits=30)
async def slow_handshake(bench, limit):
    with bench.timed():
        said = await connected(bench, {"s": {"httpUrl": bench.silent_address("https")}})
    after(limit, bench.slowest, "Failed")
    return saying(said, "ConnectTimeout")


@trial("cli.mcp.LIST_SECONDS", waits=15)
async def slow_listing(bench, limit):
    bench.settings(mcpServers={"s": {"httpUrl": bench.silent_address()}})
    said = await bench.refusal("mcp", "list")
    after(limit, bench.slowest, "Listed")
    return saying(said, "connecting")


async def signing_in(bench, limit, **oauth):
    url = bench.site(token="never given").url
    oauth |= {"authorizationUrl": f"{url}/ask", "tokenUrl": f"{url}/token"}
    bench.project.env["BROWSER"] = "true"
    bench.settings(mcpServers={"s": {"httpUrl": url, "oauth": oauth}})
    await bench.prompt()
    said = await bench.prompt("/mcp auth s")
    after(limit, bench.slowest, "Failed")
    return said


@trial("features.mcp.oauth._REQUEST_SECONDS", waits=30)
async def slow_sign_in_request(bench, limit):
    return saying(await signing_in(bench, limit, registrationUrl=bench.silent_address()), "ReadTimeout")


@trial("features.mcp.oauth.SIGN_IN_SECONDS", waits=300)
async def browser_that_stays_away(bench, limit):
    said = await signing_in(bench, limit, clientId="c")
    return saying(said, f"did not come back in {limit // 60} minutes")
