"""Takes the manual's picture, with scripted replies: `uv run pytest -m editor tests/editors/screenshot_vscode.py`."""

import asyncio
import json
from pathlib import Path

import pytest

from tests.editors.screenshot import CART, WISH
from tests.support.gemini import read, replace, say, think, together
from tests.support.project import MODEL

PICTURE = Path(__file__).parents[2] / "docs/images/vscode.png"
ANSWER = f"Your note at cart.py:{len(CART.splitlines())} asks for free shipping from 50.00. An early return does it:"
LOOK = {
    "workbench.colorTheme": "Dark Modern",
    "breadcrumbs.enabled": False,
    "window.title": "shop",
    "editor.scrollBeyondLastLine": False,
}


@pytest.mark.editor
async def test_take_the_picture(project, model, vscode, tmp_path):
    project.root = project.root.rename(project.root.with_name("shop"))
    project.write("cart.py", CART)
    prices = {MODEL: {"input": 0.5, "output": 3}}  # a loopback server has no list price
    project.write("~/.gemini/settings.json", json.dumps({"acpServer": {"cost": {"prices": prices}}}))
    edit = replace("cart.py", f"    {WISH}\n", '    if amount >= Decimal("50.00"):\n        return amount\n')
    model.will(
        together(think("**Finding the note**"), say("I'll look at the file as you have it now."), read("cart.py")),
        together(say(ANSWER), edit),
    )
    await vscode.open("cart.py", settings=LOOK)
    await vscode.page.set_viewport_size({"width": 1680, "height": 760})
    await vscode.press("Control+End", "ArrowUp", "ArrowUp", "End", "Enter")
    await vscode.type(WISH)
    await vscode.open_chat()
    await vscode.widen_chat()
    await vscode.prompt("Do the TODO that I just typed in cart.py")

    await vscode.proposal.wait_for()
    await asyncio.sleep(3)  # nothing says when the colours are drawn
    await vscode.page.screenshot(path=PICTURE)
    vscode.configure({"workbench.colorTheme": "Light Modern"})
    await vscode.chat.locator("body.vscode-light").wait_for()
    await vscode.page.screenshot(path=tmp_path / "light.png")

    assert project.path("cart.py").read_text() == CART
    assert PICTURE.stat().st_size < 300_000
