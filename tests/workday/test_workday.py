"""A command does what it would do in the user's terminal, or the model is told that the sandbox blocked it."""

import json
import os
import shutil
import sys

import pytest

from sandbox import SandboxError, choose
from tests.support.requirements import requires, unavailable
from tests.workday.cases import cases
from tests.workday.programs import search_path
from tests.workday.state import differences
from tests.workday.systems import BACKENDS, why_skipped

pytestmark = pytest.mark.asyncio(loop_scope="module")

RUNS = [
    pytest.param(case, backend, id=f"{case}-{backend}", marks=[] if case.quick else [pytest.mark.workday])
    for case in cases()
    for backend in BACKENDS
    if backend not in case.not_under
]


@pytest.mark.parametrize(("case", "backend"), RUNS)
async def test_line(machine, case, backend):
    if reason := why_skipped(case, backend):
        pytest.skip(reason)
    require(backend, case.needs)
    terminal = machine.by_hand(case)
    assert terminal.statuses == [0] * (len(case.run) - 1) + [case.status], f"By hand:\n{terminal.output}"
    assert case.prints in terminal.output
    editor, workspace = await machine.editor(backend), machine.set_up(case)
    earlier_dialogs = len(editor.dialogs)

    await editor.new_session(workspace)
    try:
        await editor.set_mode(case.mode)
        grant = await see_it_blocked(machine, editor, case) if case.blocked else {}
        if backend == "landlock" and case.landlock_write is not None:
            before = machine.state(case)
            assert "cannot be granted" in (await machine.by_agent(editor, case.run[0], **grant))[1]
            assert not differences(before, machine.state(case))
            if not case.landlock_write:
                return
            grant = {"additional_permissions": {"fileSystem": {"write": list(case.landlock_write)}}}
        ran = [await machine.by_agent(editor, line, **({} if at else grant)) for at, line in enumerate(case.run)]
    finally:
        await editor.request("session/close", sessionId=editor.session_id)

    statuses, told = zip(*ran, strict=True)
    faults = differences(terminal.state, machine.state(case))
    if list(statuses) != terminal.statuses:
        faults.insert(0, f"Exit statuses: expected {terminal.statuses}, found {list(statuses)}")
    if case.prints not in told[-1]:
        faults.append(f"The model was not shown {case.prints!r}")
    if case.dialog not in "".join(map(dialog_text, editor.dialogs[earlier_dialogs:])):
        faults.append(f"No dialog showed {case.dialog!r}")
    fail_on([*faults[:12], *map(repr, editor.crashes)], case, told)


async def see_it_blocked(machine, editor, case):
    """The command fails, says why and changes nothing. Returns the arguments with which it should then work."""
    before = machine.state(case)
    status, told = await machine.by_agent(editor, case.run[0])
    faults = [fault for fault in differences(before, machine.state(case)) if not fault.startswith(case.varies)]
    if status == 0:
        faults.insert(0, f"It ran, though {case.blocked}")
    elif "sandbox" not in told.lower():
        faults.insert(0, f"The model was not told that the sandbox blocked it ({case.blocked})")
    fail_on(faults[:12], case, [told])
    return {"additional_permissions": {"fileSystem": {"read": list(case.read), "write": list(case.write)}}}


def dialog_text(dialog):
    """Without the command itself, which would hold most of what is looked for."""
    call = dialog["toolCall"]
    text = json.dumps([call.get("title"), call.get("content")], ensure_ascii=False)
    return text.replace(json.dumps(call.get("rawInput", {}).get("command", ""), ensure_ascii=False)[1:-1], "")


def fail_on(faults, case, told):
    if faults:
        story = [f"$ {line}\n{result}" for line, result in zip(case.run, told, strict=False)]
        pytest.fail("\n".join([*faults, "", *story]), pytrace=False)


def require(backend, programs):
    if backend == "bwrap":
        requires("bwrap")
    elif sys.platform == "win32":
        requires("pwsh")  # Windows PowerShell has no &&
    else:
        try:
            choose(backend, {"PATH": os.environ["PATH"]})
        except SandboxError as error:
            unavailable(backend, str(error))
    for program in programs:
        if not shutil.which(program, path=search_path()):
            unavailable(program, f"{program} is not installed")
