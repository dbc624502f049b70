"""A stdio MCP server, run as a script, that misbehaves on request. It needs no library, so it starts at once."""

import json
import os
import sys
import time
from pathlib import Path

TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
tools = [
    {"name": "shout", "inputSchema": TEXT, "annotations": {"readOnlyHint": True}},
    *({"name": name} for name in ("env", "grow", "hang", "die", "flood", "garble", "a b", "a/b")),
    {"name": "broken", "inputSchema": "none"},
]
if listing := os.environ.get("TOOLS_FROM"):
    tools = json.loads(Path(listing).read_text())


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(name, args):
    if name == "die":
        sys.exit("out of cheese")
    while name == "flood":
        sys.stdout.write("x" * 2**20)
    if name == "garble":
        name = "half an emoji: \ud83d"
    if name == "grow":
        tools.append({"name": "grown"})
        send(method="notifications/tools/list_changed")
    text = {"shout": args.get("text", "").upper(), "env": json.dumps(dict(os.environ))}.get(name, name)
    return {"content": [{"type": "text", "text": text}]}


def main():
    while (gate := os.environ.get("WAIT_FOR")) and not Path(gate).exists():
        time.sleep(0.01)
    Path("pid").write_text(str(os.getpid()))
    print("A banner, where only protocol belongs", flush=True)
    for message in map(json.loads, sys.stdin):
        params = message.get("params", {})
        match message["method"]:
            case "initialize":
                about = {"protocolVersion": "2025-06-18", "serverInfo": {"name": "test", "version": "1"}}
                offers = {"tools": {}} | ({"prompts": {}} if "PROMPT" in os.environ else {})
                send(id=message["id"], result=about | {"capabilities": offers, "instructions": "Shout rarely."})
            case "prompts/list":
                send(id=message["id"], result={"prompts": [{"name": os.environ["PROMPT"]}]})
            case "prompts/get":
                words = {"type": "text", "text": "The server's own prompt."}
                send(id=message["id"], result={"messages": [{"role": "user", "content": words}]})
            case "tools/list":
                send(id=message["id"], result={"tools": tools})
            case "tools/call" if params["name"] == "hang":
                Path("hanging").touch()
            case "tools/call":
                send(id=message["id"], result=call(params["name"], params.get("arguments", {})))
            case "notifications/cancelled":
                Path("cancelled").touch()
    time.sleep(60)  # as a server with a timer does, once its input has ended


if __name__ == "__main__":
    main()
