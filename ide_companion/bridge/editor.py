"""The language server, on pygls. It follows the editor's buffers, and asks the editor to change them."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, TypeVar

import anyio
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol, lsp_method
from pygls.uris import to_fs_path

from ide_companion.bridge.documents import Document, Documents
from ide_companion.bridge.text import Point, Replacement, Text
from ide_companion.errors import CompanionError
from ide_companion.protocol import SAVE_REQUEST

ANSWER_SECONDS = 8
CONFIRMATION_SECONDS = 2
NEOVIM = "Neovim"

T = TypeVar("T")

log = logging.getLogger(__name__)


class Editor(LanguageServer):
    def __init__(self, version: str) -> None:
        super().__init__("acp-server", version, protocol_cls=_Protocol)
        self.loop = asyncio.get_running_loop()
        self.documents = Documents()
        self.client_name = ""
        self.introduced = anyio.Event()
        self.ended = anyio.Event()
        self._on_activity: Callable[[], None] = lambda: None
        self._on_folders: Callable[[], None] = lambda: None
        self._watchers: set[Callable[[], None]] = set()
        self._editing = anyio.Lock()

        def hear(method: str, handler: Callable[[Any], Any], options: object = None) -> None:
            self.feature(method, options)(lambda params: handler(params))  # pygls cannot mark a bound method

        hear(lsp.INITIALIZE, self._initialize)
        hear(lsp.INITIALIZED, lambda _: self.introduced.set())
        hear(lsp.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS, lambda _: self._on_folders())
        hear(lsp.TEXT_DOCUMENT_DID_SAVE, self._saved)
        hear(lsp.TEXT_DOCUMENT_CODE_ACTION, self._pointed)

    def follow_activity(self, callback: Callable[[], None]) -> None:
        self._on_activity = callback

    def follow_folders(self, callback: Callable[[], None]) -> None:
        self._on_folders = callback

    @property
    def folders(self) -> list[str]:
        """The root counts too: Zed's folders are only the subprojects in which a file has been opened."""
        uris = [self.workspace.root_uri or "", *(folder.uri for folder in self.workspace.folders.values())]
        return list(dict.fromkeys(str(path) for path in map(_path, uris) if path)) or [os.getcwd()]

    @property
    def can_edit(self) -> bool:
        """Without `documentChanges` an edit names no version, and could land on text typed since."""
        offers = self.client_capabilities.workspace
        if not (offers and offers.apply_edit and offers.workspace_edit):
            return False
        return bool(offers.workspace_edit.document_changes) or self.client_name == NEOVIM  # which has it, unannounced

    @property
    def can_save(self) -> bool:
        offers = self.client_capabilities.experimental
        return isinstance(offers, dict) and offers.get(SAVE_REQUEST) is True

    async def save(self, document: Document, version: int) -> bool:
        """False if the buffer has left that version."""
        if document.version != version:
            return False
        if not document.dirty:
            return True
        if document.is_behind_the_disk:  # the editor would stop to ask the user
            raise CompanionError("The file has changed on disk since the editor loaded it.")
        params = {"uri": document.uri, "version": version}
        answer = await _answer("save", self.protocol.send_request_async(SAVE_REQUEST, params))
        return getattr(answer, "saved", None) is True

    async def edit(self, document: Document, version: int, text: str) -> bool:
        """Whether the buffer came to hold `text`. The editor's word is not enough: Neovim says yes to a stale edit."""
        if self.client_name == NEOVIM and not text.endswith("\n"):
            text += "\n"
        async with self._editing:
            if document.version != version:
                return False
            if not (replacements := document.text.replacements(text)):
                return True
            confirmed = anyio.Event()

            def check() -> None:
                if str(document.text) == text:
                    confirmed.set()

            self._watchers.add(check)
            try:
                answer = await self._ask_to_apply(document, replacements)
                with anyio.move_on_after(CONFIRMATION_SECONDS if answer.applied else 0):
                    await confirmed.wait()
            finally:
                self._watchers.discard(check)
            if confirmed.is_set() or document.version != version:
                return confirmed.is_set()
            raise CompanionError(
                f"The editor did not change the buffer: {answer.failure_reason or 'it gave no reason'}."
            )

    def opened(self, item: lsp.TextDocumentItem) -> None:
        if path := _path(item.uri):
            text = Text(item.text, lsp.PositionEncodingKind(self.workspace.position_encoding).value)
            self._as_the_editor_counts(text)
            self.documents[item.uri] = Document(item.uri, path, item.version, text)
            self._on_activity()

    def changed(self, params: lsp.DidChangeTextDocumentParams) -> None:
        if not (document := self.documents.get(params.text_document.uri)):
            return
        document.compare_with_disk()
        cursor = None
        for change in params.content_changes:
            if isinstance(change, lsp.TextDocumentContentChangePartial):
                cursor = document.text.replace(_point(change.range.start), _point(change.range.end), change.text)
            else:
                document.text.reset(change.text)
            self._as_the_editor_counts(document.text)
        document.version = params.text_document.version
        document.compare_with_disk()
        for watcher in self._watchers:
            watcher()
        if not self._watchers:  # an agent's edit is not where the user is
            document.point_at(cursor)
            self._on_activity()

    def closed(self, uri: str) -> None:
        self.documents.pop(uri, None)
        self._on_activity()

    def report_server_error(self, error: Exception, source: Any) -> None:
        log.error("%s", error)  # pygls would open a dialog in the editor

    def _as_the_editor_counts(self, text: Text) -> None:
        """Neovim's positions suppose that every line is ended, even where the text that it sent was not."""
        if self.client_name == NEOVIM:
            text.end_last_line()

    def _initialize(self, params: lsp.InitializeParams) -> None:
        self.client_name = params.client_info.name if params.client_info else ""

    def _saved(self, params: lsp.DidSaveTextDocumentParams) -> None:
        if document := self.documents.get(params.text_document.uri):
            document.saved()

    def _pointed(self, params: lsp.CodeActionParams) -> list[lsp.CodeAction]:
        """Editors ask for code actions wherever the selection goes, which is LSP's only sign of it."""
        document = self.documents.get(params.text_document.uri)
        if document and not params.context.only:  # actions on save name their kinds, and span the file
            start, end = _point(params.range.start), _point(params.range.end)
            document.asked_at(document.text.locate(end), document.text.between(start, end))
            self._on_activity()
        return []

    async def _ask_to_apply(self, document: Document, changes: list[Replacement]) -> lsp.ApplyWorkspaceEditResult:
        edits = [lsp.TextEdit(lsp.Range(lsp.Position(*it.start), lsp.Position(*it.end)), it.text) for it in changes]
        # Neovim does not check version 0, which a buffer has until its first change. That change makes it over 1.
        version = max(document.version, 1) if self.client_name == NEOVIM else document.version
        versioned = lsp.OptionalVersionedTextDocumentIdentifier(document.uri, version)
        edit = lsp.WorkspaceEdit(document_changes=[lsp.TextDocumentEdit(versioned, edits)])
        return await _answer(
            "edit", self.workspace_apply_edit_async(lsp.ApplyWorkspaceEditParams(edit, "Agent's edit"))
        )


class _Protocol(LanguageServerProtocol):
    """Takes messages from the reading thread, and sends documents to `Editor` instead of pygls's workspace."""

    _server: Editor

    def handle_message(self, message: Any) -> None:
        self._server.loop.call_soon_threadsafe(super().handle_message, message)

    @lsp_method(lsp.TEXT_DOCUMENT_DID_OPEN)
    def lsp_text_document__did_open(self, params: lsp.DidOpenTextDocumentParams) -> None:
        self._server.opened(params.text_document)

    @lsp_method(lsp.TEXT_DOCUMENT_DID_CHANGE)
    def lsp_text_document__did_change(self, params: lsp.DidChangeTextDocumentParams) -> None:
        self._server.changed(params)

    @lsp_method(lsp.TEXT_DOCUMENT_DID_CLOSE)
    def lsp_text_document__did_close(self, params: lsp.DidCloseTextDocumentParams) -> None:
        self._server.closed(params.text_document.uri)

    @lsp_method(lsp.EXIT)
    def lsp_exit(self, *args: object) -> None:  # type: ignore[override]
        self._server.ended.set()


async def _answer(what: str, request: Awaitable[T]) -> T:
    try:
        with anyio.fail_after(ANSWER_SECONDS):
            return await request
    except TimeoutError:
        raise CompanionError(f"The editor did not answer in {ANSWER_SECONDS} s.") from None
    except JsonRpcException as error:
        raise CompanionError(f"The editor refused the {what}: {error.message}") from None


def _path(uri: str) -> Path | None:
    """None for a buffer that is not a file's. Neovim calls an unnamed one `file://`."""
    name = to_fs_path(uri) if uri.lower().startswith("file:") else None
    return Path(name) if name and os.path.isabs(name) and "\0" not in name else None


def _point(position: lsp.Position) -> Point:
    return position.line, position.character
