"""Which IDE we run in: from what it says of itself, and from the process tree only if that leaves it open."""

import contextlib
import os
from collections.abc import Mapping
from dataclasses import dataclass

import anyio

from ide_companion import ides
from ide_companion.discovery import IdeInfo
from ide_companion.ides import Ide

PID_VARIABLE = "GEMINI_CLI_IDE_PID"
WALK_SECONDS = 1
MAX_DEPTH = 64


@dataclass(frozen=True)
class Detected:
    ide: Ide
    evidence: str


@dataclass(frozen=True)
class Ancestor:
    pid: int
    ide: Ide | None


async def detect(client: str, announced: IdeInfo | None, env: Mapping[str, str]) -> Detected | None:
    """`client` is the name in ACP's `clientInfo`. A sign that a whole family shares is narrowed by later ones."""
    best = Detected(ide, "the editor's own name") if (ide := ides.named(client)) else None
    if announced:
        ide = ides.named(announced.name) or Ide(announced.name, announced.display_name or announced.name)
        best = _narrowed(best, Detected(ide, "its companion"))
        if best.ide is ide and ide.name != "jetbrains":  # one plug-in serves all of those
            return best
    for ide in ides.shown_by(env):
        best = _narrowed(best, Detected(ide, "the environment"))
    if best and not ides.is_family(best.ide):
        return best
    for ancestor in await ancestors(env):
        if ancestor.ide:
            return _narrowed(best, Detected(ancestor.ide, f"process {ancestor.pid}"))
    return best


def _narrowed(best: Detected | None, sign: Detected) -> Detected:
    return sign if best is None or sign.ide.family == best.ide.name else best


async def ancestors(env: Mapping[str, str]) -> list[Ancestor]:
    """The processes above this one, nearest first, as far as they can be listed in time."""
    given = env.get(PID_VARIABLE, "").strip()
    start, depth = (int(given), 1) if given.isdecimal() and len(given) <= 10 else (os.getppid(), MAX_DEPTH)
    found: list[Ancestor] = []
    with anyio.move_on_after(WALK_SECONDS):
        await anyio.to_thread.run_sync(_walk, start, depth, found, abandon_on_cancel=True)
    return found[:] or [Ancestor(start, None)]


def _walk(pid: int, depth: int, found: list[Ancestor]) -> None:
    import psutil

    with contextlib.suppress(psutil.Error, OverflowError):
        process: psutil.Process | None = psutil.Process(pid)
        while process and len(found) < depth:
            facts = process.as_dict(["name", "cmdline"])  # None where access is denied
            line = facts["cmdline"] or []
            # Node renames its process, and Linux cuts a name short.
            known = (ides.running_as(program, line) for program in [facts["name"] or "", *line[:1]])
            found.append(Ancestor(process.pid, next(filter(None, known), None)))
            process = process.parent()
