"""Questions to a language server, which sees the disk, then the user's unsaved text, then what is laid over both."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from lsprotocol import types

from acp_server.features.code.findings import Finding
from acp_server.features.code.servers.server import Running
from acp_server.features.code.servers.table import Installed
from acp_server.workspace.workspace import Workspace

#: Files' texts, with None for a file that is to be gone.
Texts = Mapping[Path, str | None]


class Asking:
    """Each file is read from the workspace once, so the user's typing never falls between two answers."""

    def __init__(self, installed: Installed, running: Running, workspace: Workspace) -> None:
        self.name, self.root, self.languages = installed.spec.name, installed.root, installed.spec.languages
        self._running, self._workspace, self._counted = running, workspace, installed.spec.counted
        self.unfound_codes = installed.spec.unfound
        self._seen: dict[Path, str] = {}  # as the user sees them
        self._laid: Texts = {}

    def offers(self, capability: str) -> bool:
        """Whether `capabilities` has this one, such as `renameProvider`."""
        return self._running.connection.offers(capability)

    @property
    def capabilities(self) -> Mapping[str, Any]:
        return self._running.connection.capabilities

    @property
    def files(self) -> Iterable[Path]:
        """The project's files on disk that the server reads."""
        return self._running.disk.files

    def serves(self, path: Path) -> bool:
        return path.suffix.lower() in self.languages and path.is_relative_to(self.root)

    def lay(self, texts: Texts) -> None:
        """Lay these over the workspace, in place of the last. The protocol cannot hide a file, so it is shown empty."""
        self._laid = texts

    def text(self, path: Path) -> str | None:
        """The text that the server is shown, if the file has been opened or laid."""
        return self._laid[path] if path in self._laid else self._seen.get(path)

    async def open_unsaved(self) -> None:
        """Show the server every unsaved file that is known, and a draft's. One that a draft deletes is empty."""
        draft, texts = self._workspace.draft, (await self._workspace.unsaved.find(only=self.serves)).texts
        gone = (path for path in draft.paths if self.serves(path) and not draft.tree.lexists(path)) if draft else ()
        self._seen = dict.fromkeys(gone, "") | texts | self._seen

    async def open(self, paths: Iterable[Path]) -> None:
        """Show the server these files as the user sees them. An editor may tell of unsaved text only when asked."""
        wanted = [path for path in paths if self.serves(path) and path not in self._seen and path not in self._laid]
        found = await self._workspace.reader.snapshots(wanted)
        self._seen |= {path: file.text for path, file in found.items() if file.text is not None}

    async def request(self, method: str, params: object) -> Any:
        """Any request, about files that are open or laid. Raises `ServerError`.

        `params` are of `lsprotocol`'s types, and the result is plain JSON. Columns count UTF-16 code units.
        """
        self._show()
        return await self._running.connection.request(method, params)

    async def errors(self, paths: Sequence[Path]) -> dict[Path, list[Finding]]:
        """The errors in each file that exists and that the server judges. Raises `ServerError`."""
        await self.open(paths)
        self._show()
        found = await self._running.documents.diagnostics([path for path in paths if self.text(path) is not None])
        return {
            path: [
                Finding(path, each["range"]["start"]["line"] + 1, _message(each), self.name, str(each.get("code", "")))
                for each in diagnostics
                if each.get("severity") in (None, types.DiagnosticSeverity.Error) or each.get("code") in self._counted
            ]
            for path, diagnostics in found.items()
        }

    def _show(self) -> None:
        texts = {path: text for path, text in {**self._seen, **self._laid}.items() if self.serves(path)}
        shown = {path: text or "" for path, text in texts.items() if text is not None or os.path.exists(path)}
        self._running.documents.show(shown)


def _message(diagnostic: Mapping[str, Any]) -> str:
    """Its first paragraph. What follows are notes, which name and quote other files."""
    return str(diagnostic["message"]).strip().partition("\n\n")[0]
