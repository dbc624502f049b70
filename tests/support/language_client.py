"""An editor's language client: it keeps its own buffers, and applies edits as a careful editor does."""

import asyncio
import contextlib
import json
import os
from pathlib import Path

from ide_companion.bridge.main import serve
from tests.support.project import ON_WINDOWS
from tests.support.waiting import until

CAN_EDIT = {"workspace": {"applyEdit": True, "workspaceEdit": {"documentChanges": True}}}


class LanguageClient:
    """Positions are in characters, which its tests keep the same as UTF-16 units."""

    def __init__(self, project, reader, write):
        self.project = project
        self.texts, self.versions = {}, {}
        self.before_edit = lambda: None
        self.ignores_edits = False
        self._write = write
        self._answered = set()
        self._requests = 0
        self._listening = asyncio.create_task(self._listen(reader))

    @property
    def discovery_files(self):
        return list(Path(self.project.env["TMPDIR"]).glob("gemini/ide/*.json" if ON_WINDOWS else "gemini-ide-*/*.json"))

    async def introduce(self, capabilities=CAN_EDIT, root=None, name=""):
        known = len(self.discovery_files)
        uri = (root or self.project.root).as_uri()
        await self.ask(
            "initialize", processId=os.getpid(), rootUri=uri, capabilities=capabilities, clientInfo={"name": name}
        )
        self.tell("initialized")
        await until(lambda: len(self.discovery_files) > known)

    async def open(self, name):
        uri = self._uri(name)
        self.texts[uri], self.versions[uri] = self.project.path(name).read_bytes().decode(), 1
        item = {"uri": uri, "languageId": "text", "version": 1, "text": self.texts[uri]}
        self.tell("textDocument/didOpen", textDocument=item)
        await self.caught_up()

    async def type(self, name, line, text):
        self.insert(name, line, text)
        await self.caught_up()

    def insert(self, name, line, text):
        point = {"line": line, "character": 0}
        self._change(self._uri(name), [{"range": {"start": point, "end": point}, "newText": text}])

    async def select(self, name, first, last):
        span = {"start": {"line": first, "character": 0}, "end": {"line": last, "character": 0}}
        document = {"uri": self._uri(name)}
        await self.ask("textDocument/codeAction", textDocument=document, range=span, context={"diagnostics": []})

    async def save(self, name):
        self.project.write(name, self.text(name))
        self.tell("textDocument/didSave", textDocument={"uri": self._uri(name)})
        await self.caught_up()

    async def close(self, name):
        self.tell("textDocument/didClose", textDocument={"uri": self._uri(name)})
        await self.caught_up()

    def text(self, name):
        return self.texts[self._uri(name)]

    async def caught_up(self):
        await self.select("not-open", 0, 0)

    async def ask(self, method, **params):
        self._requests = number = self._requests + 1
        self._send(id=number, method=method, params=params)
        await until(lambda: number in self._answered)

    def tell(self, method, **params):
        self._send(method=method, params=params)

    def _uri(self, name):
        return self.project.path(name).as_uri()

    def _change(self, uri, edits):
        for edit in reversed(edits):
            lines = self.texts[uri].splitlines(keepends=True)
            start, end = (
                len("".join(lines[: at["line"]])) + at["character"] for at in map(edit["range"].get, ("start", "end"))
            )
            self.texts[uri] = self.texts[uri][:start] + edit["newText"] + self.texts[uri][end:]
        self.versions[uri] += 1
        changes = [{"range": edit["range"], "text": edit["newText"]} for edit in reversed(edits)]
        self.tell(
            "textDocument/didChange", textDocument={"uri": uri, "version": self.versions[uri]}, contentChanges=changes
        )

    def _send(self, **message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self._write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))

    async def _listen(self, reader):
        with contextlib.suppress(asyncio.IncompleteReadError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                message = json.loads(await reader.readexactly(int(head.split()[1])))
                if message.get("method") == "workspace/applyEdit":
                    self._apply(message)
                elif "method" not in message:
                    self._answered.add(message["id"])

    def _apply(self, request):
        self.before_edit()
        [change] = request["params"]["edit"]["documentChanges"]
        uri, version = change["textDocument"]["uri"], change["textDocument"]["version"]
        if applied := version == self.versions[uri] and not self.ignores_edits:
            self._change(uri, change["edits"])
        self._send(id=request["id"], result={"applied": applied})


@contextlib.asynccontextmanager
async def bridge_in_process(project, capabilities=CAN_EDIT, root=None, name=""):
    """The real bridge, on pipes, in this loop. Leaving the block closes its input."""
    (its_input, to_it), (from_it, its_output) = os.pipe(), os.pipe()
    reader = asyncio.StreamReader(limit=2**30)
    with open(its_input, "rb") as stdin, open(its_output, "wb") as stdout, open(from_it, "rb") as answers:
        loop = asyncio.get_running_loop()
        transport, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), answers)
        bridge = asyncio.create_task(serve(stdin, stdout, project.env, "0"))
        try:
            with open(to_it, "wb") as requests:
                client = LanguageClient(project, reader, lambda data: (requests.write(data), requests.flush()))
                await client.introduce(capabilities, root, name)
                yield client
        finally:
            await bridge
            transport.close()
