"""The bridge's life: it lasts as long as the editor keeps its input open, and takes its discovery file with it."""

import asyncio
import contextlib
import importlib
import os
import secrets
import signal
import socket
import sys
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

import anyio
from lsprotocol import types as lsp
from pygls import io_

from ide_companion import discovery, ides
from ide_companion.bridge.editor import Editor
from ide_companion.discovery import Announcement, IdeInfo


async def serve(stdin: BinaryIO, stdout: BinaryIO, env: Mapping[str, str], version: str) -> None:
    editor = Editor(version)
    editor.protocol.set_writer(io_.StdoutWriter(stdout))
    threading.Thread(target=_read, args=(editor, stdin), daemon=True).start()
    if sys.platform != "win32":
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, editor.ended.set)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(_be_a_companion, editor, env)
        await editor.ended.wait()
        tasks.cancel_scope.cancel()


def _read(editor: Editor, stdin: BinaryIO) -> None:
    """In a thread of its own: pygls's asynchronous reader changes threads three times for each keystroke."""
    try:
        io_.run(threading.Event(), stdin, editor.protocol)
    finally:
        with contextlib.suppress(RuntimeError):  # the loop has ended first
            editor.loop.call_soon_threadsafe(editor.ended.set)


async def _be_a_companion(editor: Editor, env: Mapping[str, str]) -> None:
    await editor.introduced.wait()
    token = secrets.token_urlsafe(32)
    pid = editor.process_id if editor.process_id and discovery.is_running(editor.process_id) else os.getppid()
    files: set[Path] = set()

    def announce() -> None:
        announcement = Announcement(
            port=listener.getsockname()[1],
            workspace_path=os.pathsep.join(editor.folders),
            auth_token=token,
            ide_info=_ide_info(editor.client_name),
        )
        try:
            files.add(discovery.announce(announcement, pid, env))
        except OSError as error:
            message = f"acp-server cannot share your unsaved text with the agent: {error}"
            editor.window_show_message(lsp.ShowMessageParams(lsp.MessageType.Error, message))

    # An agent that comes while mcp is still being imported waits in the socket's queue.
    with socket.create_server((discovery.LOOPBACK, 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer waits 40 ms for an ACK
        try:
            announce()
            editor.follow_folders(announce)
            await anyio.to_thread.run_sync(importlib.import_module, f"{__package__}.service", abandon_on_cancel=True)
            from ide_companion.bridge.service import Service

            await Service(editor, listener, token).run()
        finally:
            for file in files:
                file.unlink(missing_ok=True)


def _ide_info(client: str) -> IdeInfo:
    if ide := ides.named(client):
        return IdeInfo(name=ide.name, display_name=ide.title)
    return IdeInfo(name=client.lower() or "editor", display_name=client or "An editor")
