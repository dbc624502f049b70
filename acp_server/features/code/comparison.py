"""Asks a language server for its errors with some changes and without them, and keeps the difference."""

from collections.abc import Sequence
from pathlib import Path

from acp_server.agent.tool import Proposal
from acp_server.features.code.callers import likely_callers
from acp_server.features.code.environment import of_unfound_packages
from acp_server.features.code.findings import SYNTAX, Finding, Verdict, added
from acp_server.features.code.servers.asking import Asking
from acp_server.features.code.unwritten import Unwritten
from acp_server.workspace.workspace import Workspace

_Errors = dict[Path, list[Finding]]


class Comparison:
    def __init__(self, server: Asking, changes: Sequence[Proposal], verdict: Verdict) -> None:
        self._server, self._changes, self._verdict = server, changes, verdict
        self._before = {change.path: change.before for change in changes}
        self._after = {change.path: change.after for change in changes}
        self._moves = {change.path: change.moved_from for change in changes if change.moved_from}
        self._unwritten = Unwritten(self._after)

    async def run(self, workspace: Workspace) -> None:
        """The edited files come first, since their callers can take much longer."""
        server, verdict = self._server, self._verdict
        if draft := workspace.draft:
            drafted = {path: server.text(path) if draft.tree.lexists(path) else None for path in draft.paths}
            self._unwritten = Unwritten({path: it for path, it in drafted.items() if server.serves(path)} | self._after)
        server.lay(self._before)
        callers = await likely_callers(server, workspace, self._changes)
        await server.open_unsaved()  # the search may have come upon more
        verdict.sources.update(server.files)
        server.lay(self._after)
        new = await server.errors(list(self._after))
        # A server knows the language better than our grammar does.
        verdict.findings[:] = [each for each in verdict.findings if each.source != SYNTAX or new.get(each.path) != []]
        if any(each.source == SYNTAX and _has_error_beside(each, new) for each in verdict.findings):
            return
        fresh = self._fresh(new, await self._errors_before(new))
        unfound = await of_unfound_packages(server, workspace, fresh, self._after)
        verdict.findings += [each for each in fresh if each not in unfound]
        if callers:
            server.lay(self._after)
            new = await server.errors(callers)
            fresh = self._fresh(new, await self._errors_before(new))
            verdict.findings += fresh

    async def _errors_before(self, new: _Errors) -> _Errors:
        """Only of the files that have errors now."""
        if not (paths := [self._moves.get(path, path) for path, errors in new.items() if errors]):
            return {}
        self._server.lay(self._before)
        return await self._server.errors(paths)

    def _fresh(self, new: _Errors, old: _Errors) -> list[Finding]:
        """Those that the changes surely made, and that the verdict lacks."""
        findings, is_before_a_move = list[Finding](), not self._unwritten.paths.isdisjoint(self._moves)
        for path, errors in new.items():
            origin = self._moves.get(path, path)
            before = self._before.get(origin, "")
            if origin in old or before is None:
                fresh = added(old.get(origin, []), errors, before or "", self._after.get(path) or "")
                sure = [each for each in fresh if not self._unwritten.may_explain(each)]
                if is_before_a_move and path in self._after:  # nothing that it takes from that file has a type
                    sure = [each for each in sure if self._unwritten.names_a_removed_module(each)]
                self._verdict.is_partial |= len(sure) < len(fresh)
                findings += sorted(sure, key=lambda each: each.line)
        return [each for each in findings if each not in self._verdict.findings]


def _has_error_beside(finding: Finding, errors: _Errors) -> bool:
    return any(abs(each.line - finding.line) <= 1 for each in errors.get(finding.path, ()))
