"""A language server that announces an error for each line with `BAD`, and misbehaves as a file's words tell it to."""

import json
import os
import socket
import sys
import time
from pathlib import Path

opened, heard = set(), set()  # the files that it was shown, and those that it was told had changed


def send(**message):
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
    sys.stdout.buffer.flush()


def receive():
    length = sys.stdin.buffer.readline().partition(b":")[2] or sys.exit()
    while sys.stdin.buffer.readline().strip():
        pass
    return json.loads(sys.stdin.buffer.read(int(length)))


def outcome(action):
    try:
        action()
    except OSError:
        return "refused"
    return "allowed"


def message_for(line):
    match line.split():
        case ["BAD", "connect", port]:
            return outcome(lambda: socket.create_connection(("127.0.0.1", int(port)), 1).close())
        case ["BAD", "write", name]:
            return outcome(Path(name).touch)
        case ["BAD", "read", name]:
            return outcome(Path(name).read_text)
        case ["BAD", "variable", name]:
            return os.environ.get(name, "unset")
        case ["BAD", "opened"]:
            return str(len(opened))
        case ["BAD", "heard"]:
            return str(len(heard))
    return line


def misbehave(text):
    if "CRASH" in text:
        os._exit(3)
    while "STALL" in text and not Path("go-on").exists():
        time.sleep(0.02)
    if "FLOOD" in text:
        print(f"Content-Length: {10**10}\r\n\r", flush=True)
    if "HOARD" in text:
        hoard = b"x" * (int(text.split()[1]) // 32)
        for _ in range(5):  # 32 processes, each of which counts the pages that they share
            os.fork()
        time.sleep(len(hoard))


def scripted():
    """The results in `answers.json`, by method. To "silence" it says nothing."""
    file = Path("answers.json")
    return json.loads(file.read_text()) if file.exists() else {}


while True:
    message = receive()
    if "method" not in message:
        continue
    if (answer := scripted().get(message["method"])) is not None:
        for number in range(1, 10):  # its own requests, numbered as gopls's are, while the client's is open
            send(id=number, method="workspace/configuration", params={"items": []})
        if answer != "silence":
            send(id=message["id"], result=answer)
    elif message["method"] == "initialize":
        send(id=message["id"], result={"capabilities": {"textDocumentSync": 1}})
    elif "id" in message:
        send(id=message["id"], error={"code": -32601, "message": "No such method."})
    elif message["method"] == "workspace/didChangeWatchedFiles":
        heard.update(change["uri"] for change in message["params"]["changes"])
    elif message["method"] == "textDocument/didOpen":
        document = message["params"]["textDocument"]
        opened.add(document["uri"])
        misbehave(document["text"])
        errors = [
            {"range": {end: {"line": number, "character": 0} for end in ("start", "end")}, "message": message_for(line)}
            for number, line in enumerate(document["text"].split("\n"))
            if "BAD" in line
        ]
        params = {"uri": document["uri"], "version": document["version"], "diagnostics": errors}
        send(method="textDocument/publishDiagnostics", params=params)
