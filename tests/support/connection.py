"""The client's end of JSON-RPC over a process's stdio, with a record of all that the process sent."""

import asyncio
import contextlib
import itertools
import json

from tests.support.project import kill_group
from tests.support.waiting import PATIENCE

LONGEST_LINE = 256 * 2**20


class RpcError(Exception):
    def __init__(self, code, message, data=None):
        super().__init__(f"{code}: {message}" + (f" {data}" if data else ""))
        self.code, self.message, self.data = code, message, data


class Connection:
    """A subclass answers the process's requests in `serve`."""

    def __init__(self, process, extra_frame_keys):
        self.process = process
        self.frames = []
        self.noise = []  # lines of stdout that are not JSON objects
        self.asked = {}  # the method of each request that we sent, by id
        self.crashes = []  # exceptions from our own handlers, and from callbacks that a test gave them
        self._envelope = {"jsonrpc": "2.0", **extra_frame_keys}
        self._ids = itertools.count(1)
        self._replies = {}
        self._stderr = bytearray()
        self._tasks = []
        self._readers = [asyncio.create_task(self._read_stdout()), asyncio.create_task(self._read_stderr())]

    @property
    def stderr(self):
        return self._stderr.decode(errors="replace")

    async def serve(self, method, params):
        raise NotImplementedError

    def send_raw(self, data):
        if not self.process.stdin.is_closing():
            self.process.stdin.write(data)

    def notify(self, method, /, **params):
        self._send(method=method, params=params)

    async def request(self, method, /, **params):
        return await self.result_of(self.send_request(method, **params))

    def send_request(self, method, /, **params):
        """Send without waiting, and return the request's id."""
        request_id = next(self._ids)
        self.asked[request_id] = method
        self._replies[request_id] = asyncio.get_running_loop().create_future()
        self._send(id=request_id, method=method, params=params)
        return request_id

    async def result_of(self, request_id, timeout=PATIENCE):
        __tracebackhide__ = True
        reply, stdout = self._replies[request_id], self._readers[0]
        await asyncio.wait([reply, stdout], timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        if not reply.done():
            cause = "the server closed stdout" if stdout.done() else f"{timeout:g} s passed"
            raise ConnectionError(f"No reply to {self.asked[request_id]}: {cause}.\n{self.stderr[-4000:]}")
        if error := reply.result().get("error"):
            raise RpcError(error["code"], error["message"], error.get("data"))
        return reply.result()["result"]

    def spawn(self, coroutine):
        """Run a task that ends with the connection."""
        self._tasks.append(asyncio.create_task(coroutine))
        return self._tasks[-1]

    async def close(self):
        """End the input, as an editor that quits politely does, and kill a server that lingers."""
        self.process.stdin.close()
        await asyncio.wait(self._readers, timeout=5)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.process.wait(), 1)
        kill_group(self.process)
        for task in self._tasks + self._readers:
            task.cancel()
        await asyncio.gather(*self._tasks, *self._readers, self.process.wait(), return_exceptions=True)

    def _send(self, **frame):
        self.send_raw(json.dumps(self._envelope | frame).encode() + b"\n")

    async def _read_stderr(self):
        while data := await self.process.stderr.read(65536):
            self._stderr += data

    async def _read_stdout(self):
        while line := await self.process.stdout.readline():
            try:
                frame = json.loads(line.decode())
            except ValueError:
                frame = None
            if isinstance(frame, dict):
                self._receive(frame)
            elif line.endswith(b"\n") or await self.process.wait() >= 0:  # a kill may tear the last frame
                self.noise.append(line)

    def _receive(self, frame):
        self.frames.append(frame)
        if "method" not in frame:
            reply = self._replies.get(frame.get("id"))
            if reply and not reply.done():
                reply.set_result(frame)
        elif "id" in frame:
            self.spawn(self._answer(frame))

    async def _answer(self, request):
        try:
            self._send(id=request["id"], result=await self.serve(request["method"], request.get("params", {})))
        except RpcError as error:
            self._send(id=request["id"], error={"code": error.code, "message": error.message})
        except Exception as error:
            self.crashes.append(error)
            self._send(id=request["id"], error={"code": -32603, "message": repr(error)})
