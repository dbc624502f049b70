"""The edits that keep imports working when a file or folder moves. Whatever goes wrong here, the move can go ahead."""

from collections.abc import Sequence
from pathlib import Path

import anyio
from lsprotocol import types

from acp_server.agent.changes import ImportUpdates, check_size
from acp_server.agent.tool import ToolError
from acp_server.features.code.callers import module_name
from acp_server.features.code.servers.asking import Asking
from acp_server.features.code.servers.errors import ServerError
from acp_server.features.code.servers.session import LanguageServers
from acp_server.features.code.symbols.leftovers import leftovers
from acp_server.features.code.symbols.reach import MAX_MENTIONS_OPENED, in_words, open_mentions, word_pattern
from acp_server.features.code.symbols.server_edits import ServerEdits, server_edits
from acp_server.workspace.errors import FileError
from acp_server.workspace.view import Edit, View
from acp_server.workspace.workspace import Workspace

IMPORTS_SECONDS = 10
_BEFORE_A_MODULE = r"""[./"'<]|::|\b(?:import|from|mod|use)\s+"""


async def import_updates(
    servers: LanguageServers,
    view: View,
    source: Path,
    destination: Path,
    contents: Sequence[Path],
    served: Sequence[Path],
) -> ImportUpdates:
    """`contents` are the paths that move, and `served` has one of them for each file ending that has a server."""
    workspace, edits, notes = view.workspace, list[Edit](), list[str]()
    one_each = {await servers.server_for(workspace, path): path for path in served}.values()
    name, problem = source.name if workspace.tree.is_dir(source) else module_name(source), ""
    try:
        with anyio.fail_after(IMPORTS_SECONDS):
            for path in one_each:
                async with servers.asking(workspace, path) as server:
                    if not ((server.capabilities.get("workspace") or {}).get("fileOperations") or {}).get("willRename"):
                        notes.append(f"Imports were not updated by {server.name}, which cannot do that.")
                        continue
                    await open_mentions(server, workspace, name)
                    found = await _ask(server, workspace, source, destination, contents)
                edits += await found.planned(view)
                if found.left_out:
                    notes.append(f"Imports were left as they are in {in_words(workspace, found.left_out)}.")
                elif not found.texts:
                    notes.append(f"{server.name} updated no import, to it or in it.")
        check_size(len({source, *(edit.path for edit in edits)}))
    except TimeoutError:
        problem = f"Imports were not updated: the language server took over {IMPORTS_SECONDS} s."
    except (ServerError, ToolError, FileError) as error:
        problem = f"Imports were not updated. {str(error).removeprefix('Nothing was changed: ')}"
    if problem:
        edits, notes = [], []
    # A server may pass over a move to another package, as ty does, and none sees a path in a string.
    mended = {line for edit in edits for line in {*edit.after.split("\n")} - {*(edit.before or "").split("\n")}}
    pattern, heading = word_pattern(name, _BEFORE_A_MODULE), "These lines may still mean the old path:"
    return ImportUpdates(edits, notes, problem, lambda agent: leftovers(agent, source, pattern, heading, mended))


async def _ask(
    server: Asking, workspace: Workspace, source: Path, destination: Path, contents: Sequence[Path]
) -> ServerEdits:
    await server.open([path for path in contents if server.serves(path)][:MAX_MENTIONS_OPENED])
    question = types.RenameFilesParams([types.FileRename(source.as_uri(), destination.as_uri())])
    return await server_edits(server, workspace, lambda: server.request(types.WORKSPACE_WILL_RENAME_FILES, question))
