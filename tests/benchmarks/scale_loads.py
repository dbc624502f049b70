"""The loads of the scale benchmark. Each sets a scene of some size, and returns the work to be timed in it."""

import asyncio
import os
import sys

from tests.support import mcp_server
from tests.support.gemini import call, held, read, replace, say, shell


async def files(bench, count):
    """Empty files, 100 a folder: list the root, then find one name, every name, and the only text."""
    for first in range(0, count, 100):
        folder = bench.project.path(f"p{first // 10_000}/q{first // 100}")
        folder.mkdir(parents=True)
        for number in range(first, first + 100):
            os.mknod(f"{folder}/m{number}.py")
    bench.project.write("p0/q70/m7001.py", "needle = 1\n")

    async def work():
        await bench.turn(
            call("list_directory", dir_path="."),
            call("glob", pattern="**/m7001.py"),
            call("glob", pattern="**/*.py"),
            call("grep_search", pattern="needle"),
        )
        assert "needle = 1" in bench.model.latest.results[0]

    return work


async def buffers(bench, count):
    """Unsaved files of 500 lines that the model has read: type in them all, then search, edit and run a command."""
    names = [f"m{number}.py" for number in range(count)]
    for name in names:
        bench.editor.open(name, "".join(f"value_{line} = {line}\n" for line in range(500)))
        bench.editor.append(name, "unsaved = True\n")
    await bench.turn(*(read(name, start_line=1, end_line=20) for name in names))

    async def work():
        number = next(bench.numbers)
        for name in names:
            bench.editor.append(name, f"typed_{number} = True\n")
        await bench.turn(
            read(names[0]),
            replace(names[0], f"value_{number} = ", f"renamed_{number} = "),
            shell("true"),
            call("grep_search", pattern=f"typed_{number} "),
        )
        assert names[-1] in bench.model.latest.results[0]

    return work


async def steps(bench, count):
    """One turn in which each step reads another line. Every request carries the whole history, as the API demands."""
    for number in range(count // 100):
        bench.project.write(f"f{number}.txt", "".join(f"line {line} of {number}\n" for line in range(100)))
    reads = [read(f"f{step // 100}.txt", start_line=step % 100 + 1, end_line=step % 100 + 1) for step in range(count)]

    async def work():
        await bench.turn(*reads)

    return work


async def megabytes(bench, count):
    """One file with unsaved text: read part of it, replace a line while the user types, and search it."""
    lines = count * 1_000_000 // 50
    bench.editor.open("big.txt", "".join(f"row {line:07} {'.' * 37}\n" for line in range(lines)))

    async def work():
        number = next(bench.numbers)
        bench.editor.append("big.txt", f"typed {number}\n")
        bench.editor.on_dialog(lambda: bench.editor.append("big.txt", f"typed later {number}\n"))
        await bench.turn(
            read("big.txt", start_line=1, end_line=100),
            replace("big.txt", f"row {number:07} ", f"edited {number} "),
            call("grep_search", pattern=f"edited {number} |later {number}$"),
        )
        assert f"typed later {number}" in bench.model.latest.results[0]

    return work


async def images(bench, count):
    """One turn that reads pictures of 4 MB, one after another. The older ones leave the request as it goes."""
    for number in range(count):
        bench.project.path(f"p{number}.png").write_bytes(b"\x89PNG\r\n\x1a\n" + os.urandom(4_000_000))

    async def work():
        await bench.turn(*(read(f"p{number}.png") for number in range(count)))

    return work


async def sessions(bench, count):
    """Open them all at once, then run a turn of ten reads in each at once."""
    bench.project.write("lines.txt", "".join(f"line {number}\n" for number in range(10)))
    opened = []

    def next_read(request):
        done = request.data.rpartition(b'"Go."')[2].count(b'"functionResponse"')
        if done < 10:
            return read("lines.txt", start_line=done + 1, end_line=done + 1)
        return held() if bench.cancelling else say("Done.")

    async def work():
        if not opened:
            opened.extend(await asyncio.gather(*(bench.editor.new_session() for _ in range(count))))
        await bench.turn(*[next_read] * 11 * count, sessions=opened)

    return work


async def tools(bench, count):
    """Open a session with one MCP server whose tools have eight parameters each, and call twenty of them."""
    # So that all are declared, however many there are.
    bench.project.write("~/.gemini/settings.json", '{"tools": {"exclude": ["search_mcp_tools"]}}')
    server = {"name": "many", "command": sys.executable, "args": ["-m", __name__, str(count)]}
    server["env"] = [{"name": "PYTHONPATH", "value": sys.path[0]}]

    async def work():
        if not bench.cancelling:
            await bench.editor.new_session(mcp_servers=[server])
            # The first prompt waits for the server, but only for a few seconds.
            for _ in range(10):
                await bench.turn()
                if b"mcp_many_" in bench.model.latest.data:
                    break
        await bench.turn(*(call(f"mcp_many_tool_{number}", field_0="text") for number in range(20)))
        assert sum(name.startswith("mcp_many_") for name in bench.model.latest.tools) == count

    return work


def serve_tools(count):
    fields = {f"field_{number}": {"type": "string", "description": "What it is for. " * 4} for number in range(8)}
    tool = {"description": "What it does. " * 15, "inputSchema": {"type": "object", "properties": fields}}
    mcp_server.tools[:] = [tool | {"name": f"tool_{number}"} for number in range(count)]
    mcp_server.main()


# Each load, its usual size, and what that counts.
LOADS = [
    (files, 20_000, "files"),
    (buffers, 10, "dirty buffers"),
    (steps, 200, "steps"),
    (megabytes, 1, "MB file"),
    (images, 5, "images of 4 MB"),
    (sessions, 5, "sessions"),
    (tools, 20, "MCP tools"),
]

if __name__ == "__main__":
    serve_tools(int(sys.argv[1]))
