"""A line leaves the user's files alone in a draft, and gives the same files as by hand once that is applied.

Ignored files and git's writes are left aside. A line may instead be refused, with the reason.
"""

import re
import sys

import pytest

from tests.support.buffers import Buffers
from tests.workday.cases import cases
from tests.workday.state import differences, state_of
from tests.workday.systems import BACKENDS
from tests.workday.test_workday import fail_on, require

pytestmark = [
    pytest.mark.asyncio(loop_scope="module"),
    pytest.mark.workday,
    pytest.mark.skipif(sys.platform == "win32", reason="a draft needs a sandbox to keep commands from your files"),
]

REFUSALS = re.compile(r"A commit waits until|cannot be renamed in one step|cannot be granted")
NEVER_APPLIED = re.compile(r"\.git(/|$)|/__pycache__(/|$)|/node_modules(/|$)|/target(/|$)")


def runs():
    """Most lines of git are refused before they reach a stage, so they run in their first place only."""
    seen = set()
    for case in cases():
        is_refused = case.name.startswith("git.") and not case.name.startswith("git.status")
        if not (is_refused and case.name in seen):
            seen.add(case.name)
            stages = ["layers", *["mounted"] * (not is_refused)] if "bwrap" in BACKENDS else []
            stages += ["copy"] * ("landlock" not in case.not_under)
            yield from (pytest.param(case, stage, id=f"{case}-{stage}") for stage in stages)


@pytest.mark.parametrize(("case", "stage"), list(runs()))
async def test_line_in_a_draft(machine, case, stage):
    require(BACKENDS[-1] if stage == "copy" else "bwrap", case.needs)
    editor, workspace = await machine.editor_for_drafts(stage), machine.set_up(case)
    editor.buffers = Buffers(editor.manner, machine.day)  # or those of the last line's files would still be open
    before, said, ran = state_of({".": workspace}, ()), len(editor.said), []
    await editor.new_session(workspace)
    try:
        await editor.set_mode("draft")
        for line in case.run:
            ran.append(await machine.by_agent(editor, line, additional_permissions=grant(case, stage)))
            if is_refused := bool(REFUSALS.search(ran[-1][1])):
                break
        statuses, told = zip(*ran, strict=True)
        fail_on(
            [f"Before the apply: {each}" for each in differences(before, state_of({".": workspace}, ()))], case, told
        )
        if is_refused:
            return
        await editor.prompt("/apply")
    finally:
        await editor.request("session/close", sessionId=editor.session_id)

    found, ignored = machine.state(case), machine.ignored(workspace)
    terminal = machine.by_hand(case)
    ignored = tuple(f"{name}/" for name in (*ignored, *terminal.ignored))

    def files(state):
        kept = (name for name in state if name.startswith("./") and not NEVER_APPLIED.search(name))
        return {name: state[name] for name in kept if not f"{name}/".startswith(ignored)}

    faults = differences(files(terminal.state), files(found))
    if list(statuses) != terminal.statuses:
        faults.insert(0, f"Exit statuses: expected {terminal.statuses}, found {list(statuses)}")
    if case.prints not in told[-1]:
        faults.append(f"The model was not shown {case.prints!r}")
    fail_on(faults and [*faults[:12], editor.said[said:]], case, told)


def grant(case, stage):
    """A draft has the network off, and the packages' index is on loopback."""
    write = case.landlock_write if stage == "copy" and "landlock" in BACKENDS and case.landlock_write else case.write
    return {"network": True, "fileSystem": {"read": list(case.read), "write": list(write)}}
