"""Files that a language server is shown but cannot find on disk: new ones, moved ones, and those of a draft."""

import re

import pytest

from tests.features.code.test_real_servers import CHECKOUT, PRICES, PROJECTS, last_dialog, warmed
from tests.support.gemini import call, replace, together, write
from tests.support.language_servers import provide

pytestmark = pytest.mark.slow

USES = "\n\nprint(total([1]))\n"
#: Steps that leave nothing broken.
SOUND = {
    "relative imports": [write("shop/cart.py", f"from . import prices\nfrom .prices import total{USES}prices.total\n")],
    "a new package": [
        together(
            write("shop/tax/__init__.py", "from .vat import RATE as RATE\n"),
            write("shop/tax/vat.py", f"from ..prices import total\nRATE = 2{USES}"),
            replace("shop/prices.py", "def ", "from .tax import RATE\n\n\ndef "),
        )
    ],
    "a star": [
        write("shop/rates.py", "VAT = 1\n"),
        replace("shop/prices.py", "def ", "from shop.rates import *\n\nprint(VAT)\n\n\ndef "),
    ],
    "a module that becomes a package": [
        together(
            call("delete_file", file_path="shop/prices.py"),
            write("shop/prices/__init__.py", PRICES),
        ),
        replace("checkout.py", "[1]", "[2]"),
    ],
    "a definition that moves out": [
        together(
            write("shop/sums.py", PRICES),
            replace("shop/prices.py", PRICES, "from shop.sums import *\n"),
        ),
    ],
    "a module of an earlier step": [
        write("shop/rates.py", "VAT = 1\n"),
        write("shop/a/b/fees.py", "FEE = 1\n"),
        replace("checkout.py", "print(", "from shop.rates import VAT\nfrom shop.a.b.fees import FEE\nprint(VAT, FEE, "),
    ],
    "a move": [call("move_file", source="shop/prices.py", destination="shop/costs.py")],
}


@pytest.fixture
def shop(project):
    provide(project.env, "ty")
    project.write("shop/__init__.py", "")
    project.write("shop/prices.py", PRICES)
    project.write("checkout.py", CHECKOUT.replace("prices", "shop.prices"))


@pytest.mark.parametrize("mode", ["default", "draft"])
@pytest.mark.parametrize("change", SOUND)
async def test_a_sound_change_is_not_flagged(model, launch, shop, change, mode):
    editor = await warmed(launch, model, "checkout.py")
    await editor.set_mode(mode)
    dialogs = len(editor.dialogs)
    model.will(*SOUND[change])

    await editor.prompt("Go.")

    assert not re.findall(r"- [\w/]+\.py:\d+: .*", model.turns[-1].text)
    assert "Breaks" not in str(editor.dialogs[dialogs:])


async def test_a_wrong_relative_import_in_a_new_file_is_found_once_it_is_written(model, launch, shop):
    editor = await warmed(launch, model, "checkout.py")
    model.will(write("shop/cart.py", "from .prices import totl\n"))

    await editor.prompt("Go.")

    assert "- shop/cart.py:1" in model.result
    assert "totl" in model.result


async def test_a_move_that_leaves_an_import_behind_says_so(model, launch, shop):
    editor = await warmed(launch, model, "checkout.py")
    model.will(call("move_file", source="shop/prices.py", destination="lib/prices.py"))

    await editor.prompt("Go.")

    assert "Breaks `checkout.py:1`" in last_dialog(editor)
    assert "- checkout.py:1" in model.result


@pytest.mark.parametrize("mode", ["default", "draft"])
async def test_new_typescript_files_import_each_other(project, model, launch, mode):
    provide(project.env, "tsc")
    for name, text in PROJECTS["tsc"][0].items():
        project.write(name, text)
    editor = await warmed(launch, model, "prices.ts")
    await editor.set_mode(mode)
    model.will(
        write("tax/rates.ts", 'import { total } from "../prices";\nexport const VAT = total(1);\n'),
        write("tax/index.ts", 'export * from "./rates";\n'),
        replace("checkout.ts", "total(1)", 'import { VAT } from "./tax";\ntotal(VAT);\ntotal()'),
    )

    await editor.prompt("Go.")

    assert set(re.findall(r"- ([\w/]+\.ts:\d+): ", model.turns[-1].text)) == {"checkout.ts:5"}
