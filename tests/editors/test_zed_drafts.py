import sys

import pytest

from tests.support.gemini import call, read, replace, say, shell
from tests.support.waiting import until

pytestmark = pytest.mark.editor

SUMS = "def add(a, b):\n    return a - b\n\n\n# Notes\n"


async def send(zed, text):
    """Prompt, and wait for the end of that turn."""
    turns = len(zed.stop_reasons)
    await zed.prompt(text)
    await until(lambda: len(zed.stop_reasons) > turns)
    await zed.until_still()


async def test_a_draft_is_tested_beside_typing_and_then_applied_undone_and_rewound(project, model, zed, tmp_path):
    file = project.write("sums.py", SUMS)
    project.write("test_sums.py", "from sums import add\n\n\ndef test_add():\n    assert add(1, 2) == 3\n")
    await project.run("sh", "-c", "git init -q && git add -A && git -c user.name=T -c user.email=t@t.test commit -qm 1")
    tests = shell(f"{sys.executable} -m pytest -q && tail -1 sums.py")
    model.will(
        read("sums.py"),
        replace("sums.py", "a - b", "a + b"),
        tests,
        say("Drafted."),
        call("complete_task", result="No faults."),
    )
    await zed.open("sums.py", "--approval-mode", "draft")
    await zed.press("ctrl+End")
    await zed.type("# early")
    await zed.new_thread()

    await send(zed, "Mend add.")

    assert "1 passed" in model.result
    assert "early" in model.result
    await zed.focus_buffer()
    await zed.type(" late")
    await zed.press("F10")
    await send(zed, "/diff sums.py")
    assert "+    return a + b" in zed.said
    await send(zed, "/review HEAD")
    assert "early late" in model.turns[-1].text
    assert (file.read_text(), zed.dialogs, zed.calls("fs/write_text_file")) == (SUMS, [], [])

    await zed.prompt("/apply sums.py")
    await zed.until_dialog()
    await zed.until_still("640x300+640+0")
    await zed.screenshot(tmp_path / "preview.png")
    await zed.allow()
    await until(lambda: "Applied `sums.py`" in zed.said)
    assert file.read_text() == SUMS.replace("a - b", "a + b") + "# early late"

    await zed.until_still()
    await send(zed, "/undo sums.py")
    assert file.read_text() == SUMS + "# early late"
    await zed.prompt("/rewind undo")
    await zed.allow()
    await until(lambda: "a + b" in file.read_text())
    assert file.read_text().endswith("early late")
