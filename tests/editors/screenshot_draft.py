"""Takes the README's picture of a draft, with scripted replies.

`uv run pytest -m editor tests/editors/screenshot_draft.py`
"""

import sys
from pathlib import Path

import pytest

from tests.editors.screenshot import CART, LOOK, PICTURE
from tests.support.gemini import replace, say, shell, together
from tests.support.waiting import until

DRAFT_PICTURE = PICTURE.with_name("draft.png")
TEST = """\
from cart import Item, total


def test_shipping_is_free_from_50():
    assert total([Item("Lamp", 50)]) == 50
"""


@pytest.mark.editor
async def test_take_the_picture(project, model, zed):
    project.root = project.root.rename(project.root.with_name("shop"))
    project.write("cart.py", CART)
    project.write("test_cart.py", TEST)
    project.write("~/.profile", f'PATH="{Path(sys.executable).parent}:$PATH"\n')  # Zed's terminals get a login's PATH
    project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    edit = replace("cart.py", "    return amount +", "    if amount >= 50:\n        return amount\n    return amount +")
    model.will(together(edit, shell("pytest -q")), say("I drafted free shipping from 50, and the test passes on it."))
    look = LOOK | {"buffer_font_size": 13, "status_bar": {"experimental.show": False}}
    await zed.open("cart.py", "--approval-mode", "draft", settings=look, size=(1280, 660))
    await zed.press("ctrl+Home", "Down", "Down", "Down", "Down", "Down", "End", "Return")
    await zed.type('EXPRESS = Decimal("9.90")  # not saved yet')
    await zed.new_thread()
    await zed.prompt("Make shipping free from 50, and run the tests")

    await zed.until_turn_ends()
    await zed.until_still()
    await zed.prompt("/diff cart.py")
    await until(lambda: len(zed.stop_reasons) == 2)
    await zed.until_still()
    await zed.screenshot(DRAFT_PICTURE)

    assert ("1 passed" in model.result, project.path("cart.py").read_text(), zed.dialogs) == (True, CART, [])
    assert DRAFT_PICTURE.stat().st_size < 300_000
