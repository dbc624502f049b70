"""The errors that some changes add, by syntax and by language servers, and which of them are still there later."""

import contextlib
import dataclasses
import functools
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from acp_server.agent.tool import Proposal
from acp_server.base.threads import in_thread
from acp_server.features.code.findings import SYNTAX, Finding, Verdict, remaining
from acp_server.features.code.servers.errors import ServerError
from acp_server.features.code.servers.session import LanguageServers
from acp_server.features.code.syntax.check import is_too_long, new_syntax_error
from acp_server.workspace.workspace import Workspace

MAX_FILES_JUDGED = 100


class Judge:
    def __init__(self, workspace: Workspace, servers: LanguageServers) -> None:
        self._workspace, self._servers = workspace, servers

    async def judge(self, changes: Sequence[Proposal], verdict: Verdict) -> None:
        """The changes are judged together. They may have landed or not."""
        changes = [it for it in changes if it.before != it.after and not is_too_long(it.before, it.after)]
        del changes[MAX_FILES_JUDGED:]
        verdict.findings += [it for it in await _syntax_errors(with_origins(changes)) if it not in verdict.findings]
        verdict.parsed.set()
        # A file that does not parse breaks all its callers, which says nothing more.
        broken = {finding.path for finding in verdict.findings if finding.is_certain}
        for paths in await self._by_server(change.path for change in changes):
            if broken.isdisjoint(paths):
                with contextlib.suppress(ServerError):  # the user is told of it, once
                    await self._compare([change for change in changes if change.path in paths], verdict)

    async def still_there(self, blamed: Sequence[Finding], edits: Mapping[Path, Proposal]) -> list[Finding]:
        """Those that the files hold now. `edits` lead from before each file's first edit to after its last."""
        unparsed = {finding.path for finding in blamed if finding.source == SYNTAX}
        # If the last edit left a file sound, what is wrong with it now is the user's typing.
        left_broken = await _syntax_errors([edit for path, edit in edits.items() if path in unparsed])
        now = await self._workspace.reader.snapshots(finding.path for finding in left_broken)
        found = await _syntax_errors([Proposal(path, edits[path].before, file.text) for path, file in now.items()])
        others = [finding for finding in blamed if finding.source != SYNTAX]
        # Shown empty, as they were when the edit was judged, so that the errors have the same words.
        gone = {path: "" for path, edit in edits.items() if edit.after is None and not os.path.lexists(path)}
        for paths in await self._by_server(finding.path for finding in others if finding.path not in gone):
            with contextlib.suppress(ServerError):
                async with self._servers.asking(self._workspace, paths[0], gone) as server:
                    found += remaining(others, [each for it in (await server.errors(paths)).values() for each in it])
        return found

    async def _compare(self, changes: Sequence[Proposal], verdict: Verdict) -> None:
        from acp_server.features.code.comparison import Comparison

        before = {change.path: change.before for change in changes}
        async with self._servers.asking(self._workspace, changes[0].path, before) as server:
            await Comparison(server, changes, verdict).run(self._workspace)

    async def _by_server(self, paths: Iterable[Path]) -> list[list[Path]]:
        groups = defaultdict(list)
        for path in dict.fromkeys(paths):
            if server := await self._servers.server_for(self._workspace, path):
                groups[server].append(path)
        return list(groups.values())


def with_origins(changes: Sequence[Proposal]) -> list[Proposal]:
    """The changes, in which a moved file begins from the text that it had under its old name."""
    before = {change.path: change.before for change in changes}
    return [dataclasses.replace(change, before=before.get(change.moved_from or change.path)) for change in changes]


async def _syntax_errors(changes: Sequence[Proposal]) -> list[Finding]:
    checks = [functools.partial(new_syntax_error, it.path, it.before, it.after) for it in changes if it.after]
    if not checks:
        return []
    found = await in_thread(lambda: [check() for check in checks])
    return [finding for finding in found if finding]
