"""The user saves a file while a command in the draft changes it."""

import asyncio

import pytest

from tests.support.gemini import read, shell
from tests.support.waiting import until


@pytest.mark.slow
async def test_a_line_that_the_user_deletes_and_saves_during_a_command_stays_deleted(bench):
    committed = bench.project.path("app.py").read_text()
    bench.project.write("app.py", f"{committed}debug = True\n")
    editor, flag = await bench.open(), bench.project.scratch / "tmp" / "flag"
    line = f"sed -i 's/a = 1/a = 10/' app.py; touch {flag}; while test -e {flag}; do sleep 0.02; done"
    turn = asyncio.create_task(bench.does(read("app.py"), shell(line)))

    await until(flag.exists)
    editor.type("app.py", committed)
    editor.save("app.py")
    flag.unlink()
    await turn
    await editor.prompt("/apply")

    assert editor.text("app.py") == committed.replace("a = 1", "a = 10")
