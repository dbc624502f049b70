"""The demo from start to end: set the scene, run one turn, and check what came of it."""

import contextlib
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path

import anyio
from anyio.abc import ByteSendStream, ObjectReceiveStream

from acp_server import NAME, VERSION
from acp_server.demo import story
from acp_server.demo.editor import Editor
from acp_server.demo.screen import Screen, Speaker, Style
from acp_server.demo.story import judge
from acp_server.rpc.connection import Connection
from acp_server.rpc.dispatch import Handler
from acp_server.rpc.errors import RpcError

_EXIT_SECONDS = 5
_INITIALIZE = {
    "protocolVersion": 1,
    "clientInfo": {"name": f"{NAME}-demo", "version": VERSION},
    "clientCapabilities": {"fs": {"readTextFile": True, "writeTextFile": True}},
}


@contextlib.asynccontextmanager
async def start_server(
    flags: Sequence[str], handlers: Mapping[str, Handler], folder: Path
) -> AsyncIterator[Connection]:
    # So that the agent's commands find this Python, even where none is on PATH.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
    command = [sys.executable, "-P", "-m", "acp_server", "--acp", *flags]
    # In a session of its own, Ctrl-C reaches only us, and we end it in good order. Its log also goes to a file.
    process = await anyio.open_process(
        command, cwd=folder, env={**os.environ, "PATH": path}, stderr=subprocess.DEVNULL, start_new_session=True
    )
    assert process.stdin
    assert process.stdout
    outbox, unsent = anyio.create_memory_object_stream[bytes](math.inf)
    connection = Connection(outbox.send_nowait)
    try:
        async with anyio.create_task_group() as writer:
            writer.start_soon(_forward, unsent, process.stdin)
            async with anyio.create_task_group() as reader:
                reader.start_soon(connection.serve, process.stdout, handlers)
                yield connection
                connection.close()  # unlike cancelling, this lets the updates that came with the last reply through
            writer.cancel_scope.cancel()
    finally:
        with anyio.move_on_after(_EXIT_SECONDS, shield=True):
            await process.aclose()  # ends its input, and kills it if the time runs out
        outbox.close()
        unsent.close()


async def _forward(frames: ObjectReceiveStream[bytes], stdin: ByteSendStream) -> None:
    # If the server has gone, the end of its output fails the request that waits on it.
    with contextlib.suppress(anyio.BrokenResourceError, ConnectionError):
        async for frame in frames:
            await stdin.send(frame)


async def play(screen: Screen, *, scripted: bool) -> bool:
    """Whether the turn finished and every closing claim held."""
    with tempfile.TemporaryDirectory(prefix=f"{NAME}-demo-", ignore_cleanup_errors=True) as name:
        scratch = Path(name).resolve()
        editor = Editor(scratch / "shop", screen, scripted=scripted)
        screen.say(Speaker.EDITOR, f"{story.FILE_NAME} is open, with one line that is not saved:")
        screen.listing(editor.buffer, {story.UNSAVED_LINE: "not on disk"})
        screen.say(Speaker.YOU, f'"{story.PROMPT}"')
        failure = await _run_turn(editor, scratch, scripted=scripted)
    editor.show_message()
    if failure:
        screen.say(Speaker.EDITOR, f"The turn failed: {failure}", Style.RED)
        return False
    screen.say(Speaker.EDITOR, f"{story.FILE_NAME} now:")
    screen.listing(editor.buffer, {story.TYPED_LINE: "your typing, kept"})
    screen.paragraph("")
    claims = judge(editor.evidence)
    for claim, held in claims.items():
        screen.verdict(claim, held=held)
    return all(claims.values())


async def _run_turn(editor: Editor, scratch: Path, *, scripted: bool) -> str | None:
    """Why the turn failed, if it did."""
    flags = ["--approval-mode", "default"]  # the dialogs are the point, whatever the user's settings say
    if scripted:
        script = scratch / "script.responses"
        script.write_text(story.scripted_replies(), encoding="utf-8")
        flags += ["--fake-responses", str(script)]
    async with start_server(flags, editor.handlers(), scratch) as connection:
        try:
            reason = await _prompt(connection, editor.project)
        except RpcError as error:
            return error.message
    return None if reason == "end_turn" else f"the agent stopped early ({reason})."


async def _prompt(connection: Connection, project: Path) -> str:
    await connection.request("initialize", _INITIALIZE)
    session = await connection.request("session/new", {"cwd": str(project), "mcpServers": []})
    prompt = {"sessionId": session["sessionId"], "prompt": [{"type": "text", "text": story.PROMPT}]}
    return str((await connection.request("session/prompt", prompt))["stopReason"])
