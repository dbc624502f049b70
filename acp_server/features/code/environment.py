"""Tells an import that an edit got wrong from one of a package that the server cannot find for any file."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from acp_server.features.code.callers import mentions
from acp_server.features.code.findings import Finding
from acp_server.features.code.servers.asking import Asking
from acp_server.workspace.workspace import Workspace

_MAX_WITNESSES = 3  # for each package
_QUOTED_PACKAGE = re.compile(r"""[`'"](@?\w[\w./-]*)[`'"]""")


async def of_unfound_packages(
    server: Asking, workspace: Workspace, findings: Sequence[Finding], changed: Collection[Path]
) -> list[Finding]:
    """Those whose package other files fail to import too. The server must be showing the texts before the changes."""
    if not (packages := {each: package for each in findings if (package := _package(server, each))}):
        return []
    words = {re.findall(r"\w+", package)[0] for package in packages.values()}
    found = await mentions(server, workspace, sorted(words), before=r"""(?:\b(?:import|from)\s+|["'<]@?)""")
    others = {path: its for path, its in found.items() if path not in changed}
    witnesses = {path for word in words for path in [it for it in others if word in others[it]][:_MAX_WITNESSES]}
    errors = await server.errors([*witnesses, *{each.path for each in packages}.difference(witnesses)])
    unfound = {package for its in errors.values() for each in its if (package := _package(server, each))}
    return [each for each, package in packages.items() if any(_are_kin(package, other) for other in unfound)]


def _package(server: Asking, finding: Finding) -> str | None:
    quoted = _QUOTED_PACKAGE.search(finding.message) if finding.code in server.unfound_codes else None
    return quoted[1] if quoted else None


def _are_kin(one: str, other: str) -> bool:
    """Whether they are the same, or one lies within the other."""
    short, long = sorted((one, other), key=len)
    return long == short or long.startswith((f"{short}.", f"{short}/"))
