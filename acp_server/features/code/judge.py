"""The errors that some changes add, by syntax and by language servers, and which of them are still there later."""

import contextlib
import dataclasses
import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import anyio.to_thread

from acp_server.agent.tool import Proposal
from acp_server.features.code.findings import SYNTAX, Finding, added, remaining
from acp_server.features.code.servers.errors import ServerError
from acp_server.features.code.servers.session import LanguageServers
from acp_server.features.code.syntax.check import new_syntax_error
from acp_server.workspace.workspace import Workspace

MAX_FILES_JUDGED = 100


@dataclasses.dataclass
class Verdict:
    """Filled in as answers come, so that whoever stops waiting has what is known."""

    findings: list[Finding] = dataclasses.field(default_factory=list)
    sources: set[Path] = dataclasses.field(default_factory=set)  # the files from which a message could quote
    is_partial: bool = False  # more can be known once the changes have landed
    parsed: anyio.Event = dataclasses.field(default_factory=anyio.Event)  # set once the syntax errors are in
    done: anyio.Event = dataclasses.field(default_factory=anyio.Event)


class Judge:
    def __init__(self, workspace: Workspace, servers: LanguageServers) -> None:
        self._workspace, self._servers = workspace, servers

    async def judge(self, changes: Sequence[Proposal], verdict: Verdict) -> None:
        """The changes are judged together. They may have landed or not."""
        changes = [change for change in changes if change.before != change.after][:MAX_FILES_JUDGED]
        verdict.findings += [it for it in await _syntax_errors(with_origins(changes)) if it not in verdict.findings]
        verdict.parsed.set()
        # A file that does not parse breaks all its callers, which says nothing more.
        broken = {finding.path for finding in verdict.findings if finding.is_certain}
        for paths in await self._by_server(change.path for change in changes):
            if broken.isdisjoint(paths):
                with contextlib.suppress(ServerError):  # the user is told of it, once
                    await self._ask_server([change for change in changes if change.path in paths], verdict)

    async def still_there(self, blamed: Sequence[Finding], origins: dict[Path, str | None]) -> list[Finding]:
        """Those that the files hold now. `origins` are their texts from before the first of the edits."""
        unparsed = dict.fromkeys(finding.path for finding in blamed if finding.source == SYNTAX)
        now = await self._workspace.reader.snapshots(unparsed)
        found = await _syntax_errors([Proposal(path, origins.get(path), file.text) for path, file in now.items()])
        others = [finding for finding in blamed if finding.source != SYNTAX]
        # Shown empty, as they were when the edit was judged, so that the errors have the same words.
        gone = {path: "" for path, text in origins.items() if text is not None and not os.path.lexists(path)}
        for paths in await self._by_server(finding.path for finding in others if finding.path not in gone):
            with contextlib.suppress(ServerError):
                async with self._servers.asking(self._workspace, paths[0], gone) as server:
                    found += remaining(others, [each for it in (await server.errors(paths)).values() for each in it])
        return found

    async def _by_server(self, paths: Iterable[Path]) -> list[list[Path]]:
        groups = defaultdict(list)
        for path in dict.fromkeys(paths):
            if server := await self._servers.server_for(self._workspace, path):
                groups[server].append(path)
        return list(groups.values())

    async def _ask_server(self, changes: Sequence[Proposal], verdict: Verdict) -> None:
        from acp_server.features.code.callers import likely_callers, module_name

        before, after = {it.path: it.before for it in changes}, {it.path: it.after for it in changes}
        unwritten = [path for path, text in after.items() if text is not None and not os.path.exists(path)]
        async with self._servers.asking(self._workspace, changes[0].path, before) as server:
            callers = await likely_callers(server, self._workspace, changes)
            await server.open_unsaved()  # the search may have come upon more
            verdict.sources.update(server.files)
            server.lay(after)
            new = await server.errors([*after, *callers])
            # A server knows the language better than our grammar does.
            verdict.findings[:] = [each for each in verdict.findings if new.get(each.path) != []]
            if any(each.path in after for each in verdict.findings if each.source == SYNTAX and _beside(each, new)):
                return
            server.lay(before)
            moves = {change.path: change.moved_from for change in changes if change.moved_from}
            origins = {path: moves.get(path, path) for path, errors in new.items() if errors}
            old = await server.errors(list(origins.values())) if origins else {}
        # Some servers, ty among them, cannot import a file until it is on disk.
        unborn = [re.compile(rf"\b{re.escape(module_name(path))}\b") for path in unwritten]
        for path, origin in origins.items():
            if origin in old or before.get(origin, "") is None:
                fresh = added(old.get(origin, []), new[path], before.get(origin) or "", after.get(path) or "")
                sure = [each for each in fresh if not any(name.search(each.message) for name in unborn)]
                verdict.is_partial |= len(sure) < len(fresh)
                verdict.findings += sorted(
                    (each for each in sure if each not in verdict.findings), key=lambda it: it.line
                )


def with_origins(changes: Sequence[Proposal]) -> list[Proposal]:
    """The changes, in which a moved file begins from the text that it had under its old name."""
    before = {change.path: change.before for change in changes}
    return [dataclasses.replace(change, before=before.get(change.moved_from or change.path)) for change in changes]


def _beside(finding: Finding, errors: dict[Path, list[Finding]]) -> bool:
    return any(abs(each.line - finding.line) <= 1 for each in errors.get(finding.path, ()))


async def _syntax_errors(changes: Sequence[Proposal]) -> list[Finding]:
    checks = [functools.partial(new_syntax_error, it.path, it.before, it.after) for it in changes if it.after]
    if not checks:
        return []
    found = await anyio.to_thread.run_sync(lambda: [check() for check in checks], abandon_on_cancel=True)
    return [finding for finding in found if finding]
