"""One run of `bot pulse`."""

from collections.abc import Callable, Mapping
from pathlib import Path

from acp_server.bot import FOLDER
from acp_server.bot.scripts import executables, run_script

DRY_RUN_VARIABLE = "ACP_BOT_DRY_RUN"


def beat(
    root: Path, environment: Mapping[str, str], timeout: float, say: Callable[[str], None], *, dry_run: bool
) -> list[str]:
    """Run every reflex, and return the names of those that failed."""
    reflexes = executables(root / FOLDER / "reflexes", say)
    if not reflexes:
        say(f"There is no reflex in {FOLDER}/reflexes.")
    failed = []
    for reflex in reflexes:
        # We cannot hold back another program's writes, so a dry run takes only those that know of dry runs.
        if dry_run and DRY_RUN_VARIABLE.encode() not in reflex.read_bytes():
            say(f"Would run {reflex.name}. It does not mention {DRY_RUN_VARIABLE}, so it might write.")
            continue
        say(f"Running {reflex.name}")
        if failure := run_script(
            reflex, root, {**environment, **({DRY_RUN_VARIABLE: "1"} if dry_run else {})}, timeout
        ):
            say(f"{reflex.name} {failure}")
            failed.append(reflex.name)
    return failed
