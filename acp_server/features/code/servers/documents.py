"""The texts that a server sees in place of the disk's, and its errors in them, asked for or announced."""

import contextlib
import itertools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import anyio
from lsprotocol import types

from acp_server.base.file_uris import path_in
from acp_server.config.paths import real_path
from acp_server.features.code.servers.connection import Connection, RefusedError
from acp_server.models.wire import Json
from acp_server.workspace.encoding import as_shown

_QUIET_SECONDS = 0.6  # for a server that does not say which version its errors are of, and may send them in parts
_NO_SUCH_REQUEST = "$/acpServer/caughtUp"


class Documents:
    def __init__(self, connection: Connection, languages: Mapping[str, str]) -> None:
        self._connection, self._languages = connection, languages
        self.texts: dict[Path, str] = {}  # of those that are open
        self._versions: dict[Path, int] = {}
        self._next_version = itertools.count(1)
        self._published: dict[Path, Json] = {}  # by real path
        self._news = anyio.Event()
        connection.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: self._take(params))

    def show(self, texts: Mapping[Path, str]) -> None:
        """Have exactly these open. Any other file is the disk's."""
        for path in self.texts.keys() - texts.keys():
            self._close(path)
        for path, text in texts.items():
            if path not in self.texts:
                self._open(path, text)
            elif text != self.texts[path]:
                self.texts[path], self._versions[path] = text, next(self._next_version)
                document = types.VersionedTextDocumentIdentifier(uri=path.as_uri(), version=self._versions[path])
                whole = types.TextDocumentContentChangeWholeDocument(as_shown(text))
                change = types.DidChangeTextDocumentParams(document, [whole])
                self._connection.notify(types.TEXT_DOCUMENT_DID_CHANGE, change)

    async def diagnostics(self, paths: Sequence[Path]) -> dict[Path, Sequence[Json]]:
        """Of open files, without any that the server refuses to judge. Raises `ServerError`."""
        if not self._connection.offers("diagnosticProvider"):
            return await self._connection.bounded(self._announced(paths))
        found: dict[Path, Sequence[Json]] = {}

        async def pull(path: Path) -> None:
            question = types.DocumentDiagnosticParams(types.TextDocumentIdentifier(path.as_uri()))
            with contextlib.suppress(RefusedError):
                report = await self._connection.request(types.TEXT_DOCUMENT_DIAGNOSTIC, question)
                found[path] = (report or {}).get("items") or ()

        try:
            async with anyio.create_task_group() as tasks:
                for path in paths:
                    tasks.start_soon(pull, path)
        except ExceptionGroup as group:
            raise group.exceptions[0] from None
        return found

    async def _announced(self, paths: Sequence[Path]) -> dict[Path, Sequence[Json]]:
        """Each file is opened afresh, which is the one thing after which every such server announces its errors."""
        texts = {path: self.texts[path] for path in paths}
        for path in paths:
            self._close(path)
        with contextlib.suppress(RefusedError):  # the refusal follows the empty lists that closing brings
            await self._connection.request(_NO_SUCH_REQUEST, {})
        self._published.clear()
        for path, text in texts.items():
            self._open(path, text)
        versions = self._versions
        while True:
            found = {path: self._published.get(real_path(path)) for path in paths}
            current = {path: it for path, it in found.items() if it and it.get("version") in (None, versions[path])}
            is_whole = len(current) == len(paths)
            if is_whole and all(each.get("version") is not None for each in current.values()):
                break
            with anyio.move_on_after(_QUIET_SECONDS if is_whole else None) as quiet:
                await self._news.wait()
            if quiet.cancelled_caught:
                break
        return {path: each.get("diagnostics") or () for path, each in current.items()}

    def _take(self, published: Json) -> None:
        if name := path_in(published["uri"]):
            self._published[real_path(Path(os.path.normpath(name)))] = published
            self._news.set()
            self._news = anyio.Event()

    def _open(self, path: Path, text: str) -> None:
        self.texts[path], self._versions[path] = text, next(self._next_version)
        language = self._languages[path.suffix.lower()]
        item = types.TextDocumentItem(path.as_uri(), language, self._versions[path], as_shown(text))
        self._connection.notify(types.TEXT_DOCUMENT_DID_OPEN, types.DidOpenTextDocumentParams(item))

    def _close(self, path: Path) -> None:
        del self.texts[path], self._versions[path]
        closed = types.DidCloseTextDocumentParams(types.TextDocumentIdentifier(path.as_uri()))
        self._connection.notify(types.TEXT_DOCUMENT_DID_CLOSE, closed)
