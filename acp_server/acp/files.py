"""The ACP client's files, as the port that the workspace needs. A write counts only if the client plainly took it."""

from pathlib import Path

import anyio

from acp_server import NAME
from acp_server.acp.editor import Channel
from acp_server.acp.handshake import Client
from acp_server.rpc.errors import Code, RpcError
from acp_server.workspace import disk, encoding
from acp_server.workspace.buffers import READS_ONLY_THE_DISK, with_last_newline
from acp_server.workspace.errors import FileError
from acp_server.workspace.ports import EditorError

FILE_SECONDS = 60
ANSWER_AFTER_SAVE_SECONDS = 2
_POLL_SECONDS = 0.25

_CANNOT_WRITE_UNSAVED = (
    "this editor cannot write to a buffer that has unsaved changes. Ask the user to save first, or to add the "
    f"language server that `{NAME} setup` describes"
)


class _NotAcpError(EditorError):
    """The answer to a write is neither an error nor a result that ACP allows."""


class AcpFiles:
    def __init__(self, channel: Channel, client: Client) -> None:
        self._channel = channel
        has_buffers = client.name not in READS_ONLY_THE_DISK
        self.can_read = has_buffers and client.offers("fs", "readTextFile")
        self.can_write = has_buffers and client.offers("fs", "writeTextFile")
        self._is_unnamed = self.may_trim = not client.name
        self._writes_unsaved = True  # until it has failed to

    async def read(self, path: Path) -> str | None:
        try:
            with anyio.fail_after(FILE_SECONDS):
                content = (await self._channel.request("fs/read_text_file", {"path": str(path)})).get("content")
        except TimeoutError:
            raise EditorError(f"no answer in {FILE_SECONDS} s") from None
        except RpcError as error:
            if error.code == Code.NOT_FOUND:
                return None
            raise EditorError(error.message) from None
        if not isinstance(content, str):
            raise EditorError("its answer held no text")
        return content

    async def write(self, path: Path, text: str) -> None:
        if not self._writes_unsaved and not await self._shows(path, await _saved(path)):
            raise EditorError(_CANNOT_WRITE_UNSAVED)
        style = await _saved(path) if self._is_unnamed else None
        try:
            await self._write(path, text)
        except _NotAcpError:
            if path.parent.exists():
                raise
            _make_folder(path.parent)
            await self._write(path, text)
        # A client that reads a file without its CRLF or BOM should put them back, but may write just what it is given.
        styled = encoding.restyle(encoding.normalise(text), style) if style else text
        if styled != text and await _saved(path) == text:
            await self._write(path, styled)

    async def _write(self, path: Path, text: str) -> None:
        answers: list[object] = []
        stamp = disk.stamp(path)

        async def ask() -> None:
            try:
                params = {"path": str(path), "content": text}
                answers.append(await self._channel.answer_to("fs/write_text_file", params, exact=True))
            except RpcError as error:
                answers.append(error)
            waiting.cancel_scope.cancel()

        with anyio.move_on_after(FILE_SECONDS) as patience:
            async with anyio.create_task_group() as waiting:
                waiting.start_soon(ask)
                await _until_saved(path, stamp, text)
                await anyio.sleep(ANSWER_AFTER_SAVE_SECONDS)
                waiting.cancel_scope.cancel()
        match answers:
            case [None | dict()]:
                pass
            case [RpcError() as error]:
                raise EditorError(error.message)
            case [other]:
                raise _NotAcpError(f"it answered {other!r:.200}")
            case _ if patience.cancelled_caught:
                raise EditorError(f"no answer in {FILE_SECONDS} s")
            case _ if not await self._shows(path, text):
                self._writes_unsaved = False
                raise EditorError(f"the new text is on disk, but not in the buffer: {_CANNOT_WRITE_UNSAVED}")

    async def _shows(self, path: Path, text: str | None) -> bool:
        """Whether the client has this text, or no such file."""
        if (raw := await self.read(path)) is None:
            return True
        text = encoding.normalise(text or "")
        return encoding.normalise(with_last_newline(raw, text) if self.may_trim else raw) == text


async def _saved(path: Path) -> str | None:
    """The file on disk, with its BOM and line ends."""
    try:
        saved = await disk.read_text(path, path.name)
    except FileError:
        return None
    return saved.raw if saved else None


async def _until_saved(path: Path, stamp: disk.Stamp | None, text: str) -> None:
    """Wait for a version on disk, later than `stamp`, that is exactly this text."""
    while True:
        await anyio.sleep(_POLL_SECONDS)
        earlier, stamp = stamp, disk.stamp(path)
        if stamp != earlier and await _saved(path) == text:
            return


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise EditorError(f"its folder could not be made ({error.strerror})") from None
