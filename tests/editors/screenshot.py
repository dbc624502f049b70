"""Takes the README's picture, with scripted replies: `uv run pytest -m editor tests/editors/screenshot.py`."""

import asyncio
from pathlib import Path

import pytest

from tests.support.gemini import read, replace, say, together

PICTURE = Path(__file__).parents[2] / "docs/images/zed.png"
LOOK = {
    "theme": "One Dark",
    "theme_overrides": {"One Dark": {"syntax": {"comment": {"color": "#a9afbc"}}}},
    "scrollbar": {"show": "never"},
    "buffer_font_size": 15,
    "agent": {"default_width": 640},
    "project_panel": {"starts_open": False},
    "title_bar": {"show_sign_in": False, "show_onboarding_banner": False},
}
CART = '''\
"""Prices for a shopping cart."""

from dataclasses import dataclass
from decimal import Decimal

SHIPPING = Decimal("4.90")


@dataclass(frozen=True)
class Item:
    name: str
    price: Decimal
    quantity: int = 1


def subtotal(items: list[Item]) -> Decimal:
    return sum(i.price * i.quantity for i in items)


def total(items: list[Item]) -> Decimal:
    amount = subtotal(items)
    return amount + SHIPPING
'''
WISH = "# TODO: free shipping from 50.00"


@pytest.mark.editor
async def test_take_the_picture(project, model, zed):
    project.root = project.root.rename(project.root.with_name("shop"))
    project.write("cart.py", CART)
    edit = replace("cart.py", f"    {WISH}\n", '    if amount >= Decimal("50.00"):\n        return amount\n')
    model.will(
        together(say("I'll look at the file as you have it now."), read("cart.py")),
        together(say("Your note in `total` asks for free shipping from 50.00. An early return does it:"), edit),
    )
    await zed.open("cart.py", settings=LOOK)
    await zed.press("ctrl+End", "Up", "Up", "End", "Return")
    await zed.type(WISH)
    await zed.new_thread()
    await zed.prompt("Do the TODO that I just typed in cart.py")

    await zed.until_dialog()
    await asyncio.sleep(3)  # a spinner keeps the window from ever being still
    await zed.screenshot(PICTURE)

    assert project.path("cart.py").read_text() == CART
    assert PICTURE.stat().st_size < 300_000
