"""Takes the manual's picture of the chat in xterm: `uv run pytest -m editor tests/editors/screenshot_terminal.py`."""

import asyncio
import json
import subprocess
from pathlib import Path

import pytest

from tests.editors.screenshot import CART
from tests.support import requires
from tests.support.gemini import read, replace, say, shell, together
from tests.support.project import kill_group
from tests.support.waiting import PATIENCE, until

PICTURE = Path(__file__).parents[2] / "docs/images/terminal.png"
SETTLE_SECONDS = 2  # nothing says when xterm has drawn

pytestmark = pytest.mark.editor


async def test_take_the_picture(project, model):
    requires("Xvfb", "xterm", "import")
    project.root = project.write("~/shop/cart.py", CART).parent
    project.write("~/.gemini/settings.json", json.dumps({"ui": {"theme": "Default"}}))
    plan = "`total` adds `SHIPPING` to **every** order. I will waive it from 50 up, and leave `subtotal` as it is."
    new = "    return amount if amount >= 50 else amount + SHIPPING"
    model.will(
        read("cart.py"),
        shell("grep -n SHIPPING cart.py"),
        together(say(plan), replace("cart.py", "    return amount + SHIPPING", new)),
    )
    xvfb = await project.start("Xvfb", "-displayfd", "1", "-screen", "0", "1000x800x24", stderr=subprocess.DEVNULL)
    project.env["DISPLAY"] = f":{int(await asyncio.wait_for(xvfb.stdout.readline(), PATIENCE))}"
    look = ("-fa", "DejaVu Sans Mono", "-fs", "11", "-bg", "#1c1c1c", "-fg", "#e4e4e4", "-b", "14", "-bw", "0")
    command = (*project.command, "-i", "Make shipping free for orders of 50 or more")
    xterm = await project.start("xterm", *look, "-geometry", "84x32", "-tn", "xterm-256color", "-e", *command)
    try:
        await until(lambda: len(model.turns) == 3)
        await asyncio.sleep(SETTLE_SECONDS)
        taken = await project.run("import", "-window", "root", "-trim", "+repage", "-colors", "128", f"PNG8:{PICTURE}")
        assert taken.returncode == 0, taken.stderr
    finally:
        kill_group(xterm)
        xvfb.terminate()
        await asyncio.gather(xterm.wait(), xvfb.wait())
