import pytest

from tests.support.gemini import read, replace, say
from tests.support.language_servers import provide

pytestmark = pytest.mark.editor


async def test_the_card_of_an_edit_names_the_callers_that_it_breaks(project, model, zed, tmp_path):
    provide(project.env, "ty")
    prices = project.write("prices.py", "def total(items):\n    return sum(items)\n")
    project.write("checkout.py", "from prices import total\n\nprint(total([1]))\n")
    model.will(read("prices.py"), read("checkout.py"), say("Seen."))
    await zed.open("checkout.py")
    await zed.press("ctrl+End")
    await zed.type("print(total([2]))")
    await zed.new_thread()
    await zed.prompt("Look at the prices.")
    await zed.until_turn_ends()
    await zed.until_still()

    model.will(replace("prices.py", "total(items)", "total(items, tax)"))
    await zed.prompt("Add tax.")
    card = str((await zed.until_dialog())["toolCall"]["content"])
    await zed.until_still("640x800+0+0")
    await zed.screenshot(tmp_path / "card.png")

    assert "Breaks `checkout.py:3`, `checkout.py:4`: " in card, "the second is only in the buffer"
    assert "tax" not in prices.read_text()
