"""A server's `WorkspaceEdit` as edits of ours, which land among the user's typing as any others do."""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anyio.to_thread

from acp_server.agent.changes import check_size
from acp_server.base.values import value_type
from acp_server.features.code.servers.errors import ServerError
from acp_server.features.code.symbols.positions import Splice, spliced, splices
from acp_server.features.code.symbols.reach import off_limits, path_of, settled
from acp_server.models.wire import Json
from acp_server.workspace.errors import FileError
from acp_server.workspace.many_files import read_each
from acp_server.workspace.merge import merge
from acp_server.workspace.view import Edit, Quote, View
from acp_server.workspace.workspace import Workspace

if TYPE_CHECKING:
    from acp_server.features.code.servers.asking import Asking

_NOT_SHOWN = "not one that the server is shown"


@value_type
class ServerEdits:
    texts: dict[Path, str]  # as the server saw them
    splices: dict[Path, list[Splice]]
    left_out: dict[Path, str]  # each with why

    async def planned(self, view: View) -> list[Edit]:
        """Raises `FileError`."""

        async def plan(path: Path) -> Edit | None:
            text, name = self.texts[path], view.workspace.display(path)
            after = spliced(text, self.splices[path])
            return None if after == text else await view.plan_replace(path, _WholeText(text, after, True, name))

        return list(filter(None, await read_each(plan, self.texts)))


@value_type
class _WholeText(Quote):
    """Quotes the whole file as the server saw it, and so is placed by a merge."""

    name: str = ""

    def applied_to(self, text: str) -> str:
        if isinstance(merged := self.new if text == self.old else merge(self.old, text, self.new), str):
            return merged
        raise FileError(f"Nothing was changed: the same lines of {self.name} have just been changed. Try again.")


async def server_edits(server: "Asking", workspace: Workspace, request: Callable[[], Awaitable[Any]]) -> ServerEdits:
    """Raises `ServerError` or `ToolError`."""

    async def ask() -> dict[Path, list[Json]]:
        return _by_file(server, workspace, await request() or {})

    try:
        edits = await settled(server, ask)
        check_size(len(edits))
        left_out = await anyio.to_thread.run_sync(off_limits, workspace, edits)
        left_out = {path: _NOT_SHOWN for path in edits if server.text(path) is None} | left_out
        texts = {path: server.text(path) or "" for path in sorted(edits) if path not in left_out}
        found = await anyio.to_thread.run_sync(lambda: {path: splices(texts[path], edits[path]) for path in texts})
    except (AttributeError, KeyError, TypeError, ValueError):
        raise misfit(server) from None
    return ServerEdits(texts, found, left_out)


def misfit(server: "Asking") -> ServerError:
    return ServerError(f"The language server {server.name} gave edits that do not fit the files.")


def _by_file(server: "Asking", workspace: Workspace, answer: Json) -> dict[Path, list[Json]]:
    if any("kind" in change for change in answer.get("documentChanges") or ()):
        raise ServerError(
            f"The language server {server.name} would move, make or delete a file, which is for move_file."
        )
    given = [(change["textDocument"]["uri"], change["edits"]) for change in answer.get("documentChanges") or ()]
    found = defaultdict[Path, list[Json]](list)
    for uri, edits in given or (answer.get("changes") or {}).items():
        if edits:
            found[path_of(workspace, uri)] += edits
    return found
