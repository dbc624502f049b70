"""A language server judges an edit on the draft's files."""

import pytest

from tests.features.code.test_real_servers import CHECKOUT, PRICES, WITH_TAX, warmed
from tests.support.gemini import call, replace, write
from tests.support.language_servers import provide


@pytest.mark.slow
async def test_a_drafted_caller_is_found_broken_and_a_drafted_module_is_not_missing(launch, project, model, turn):
    provide(project.env, "ty")
    project.write("prices.py", PRICES)
    project.write("checkout.py", "print(1)\n")
    editor = await warmed(launch, model)
    await editor.set_mode("draft")
    await turn(editor, replace("checkout.py", "print(1)\n", CHECKOUT), write("rates.py", "VAT = 2\n"))

    await turn(editor, replace("prices.py", "def total", "from rates import VAT\n\n\ndef total"))
    assert "- prices.py:" not in model.requests[-1].text

    model.will(WITH_TAX)
    await editor.prompt("Add tax.")
    assert "- checkout.py:3" in model.requests[-1].text


@pytest.mark.slow
async def test_a_rename_reaches_drafted_files_and_stays_in_the_draft(launch, project, model, turn):
    provide(project.env, "ty")
    project.write("prices.py", PRICES)
    editor = await warmed(launch, model)
    await editor.set_mode("draft")

    await turn(
        editor,
        write("checkout.py", CHECKOUT),
        call("rename_symbol", file_path="prices.py", line=1, symbol="total", new_name="amount"),
    )
    assert editor.text("prices.py") == PRICES
    await editor.prompt("/apply")

    assert [editor.text(name) for name in ("prices.py", "checkout.py")] == [
        text.replace("total", "amount") for text in (PRICES, CHECKOUT)
    ]
