"""Takes the manual's picture of a review: `uv run pytest -m editor tests/editors/screenshot_vscode_review.py`."""

import asyncio

import pytest
from playwright.async_api import expect

from tests.editors.screenshot import CART
from tests.editors.screenshot_vscode import LOOK, PICTURE
from tests.support.gemini import read, replace, say, together, write

REVIEW = PICTURE.with_name("vscode-review.png")
LIMIT = 'SHIPPING = Decimal("4.90")\n'
TEST = """\
from decimal import Decimal

from cart import Item, total


def test_shipping_is_free_from_fifty():
    assert total([Item("lamp", Decimal("50.00"))]) == Decimal("50.00")
"""


@pytest.mark.editor
async def test_take_the_picture(project, model, vscode, tmp_path):
    project.root = project.root.rename(project.root.with_name("shop"))
    project.write("cart.py", CART)
    project.write("README.md", "# Shop\n\nShipping costs 4.90.\n")
    model.will(
        together(read("cart.py"), read("README.md")),
        replace("cart.py", LIMIT, f'{LIMIT}FREE_FROM = Decimal("50.00")\n'),
        replace("cart.py", "return amount + SHIPPING", "return amount if amount >= FREE_FROM else amount + SHIPPING"),
        replace("README.md", "4.90.", "4.90, and is free from 50.00."),
        write("tests/test_cart.py", TEST),
        say("Shipping is now free from 50.00. I added a test, and the README says so."),
    )
    await vscode.open("cart.py", settings=LOOK | {"acpServer.arguments": ["--approval-mode", "auto_edit"]})
    await vscode.open_chat()
    await vscode.widen_chat()
    await vscode.prompt("Make shipping free from 50.00")
    await vscode.until_said("the README says so")
    await vscode.chat.get_by_role("button", name="3 files changed").click()
    await vscode.page.get_by_role("tab", name="cart.py (changes)").wait_for()
    lenses = vscode.page.locator(".codelens-decoration:visible a", has_text="Keep")
    await expect(vscode.page.locator(".monaco-diff-editor").locator(lenses)).to_have_count(2)
    await asyncio.sleep(3)  # nothing says when the colours are drawn
    await vscode.page.screenshot(path=tmp_path / "diff.png")

    await vscode.page.get_by_role("tab", name="cart.py (changes)").click(button="middle")
    await expect(lenses).to_have_count(2)
    await vscode.page.get_by_role("treeitem", name="cart.py").first.locator(".monaco-tl-twistie").click()
    await vscode.page.get_by_role("treeitem", name="FREE_FROM").first.wait_for()
    await vscode.page.mouse.move(900, 700)
    await asyncio.sleep(1)
    await vscode.page.screenshot(path=REVIEW)
    vscode.configure({"workbench.colorTheme": "Light Modern"})
    await vscode.chat.locator("body.vscode-light").wait_for()
    await vscode.page.screenshot(path=tmp_path / "light.png")

    assert REVIEW.stat().st_size < 300_000
