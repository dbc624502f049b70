"""References, renames and moves with real language servers, through the real process."""

import json

import pytest

from tests.support.editor import ZED
from tests.support.gemini import call, read, replace, write
from tests.support.language_servers import provide

pytestmark = pytest.mark.slow

PRICES = "def total(items):\n    return sum(items)\n"
CHECKOUT = "from prices import total\n\nprint(total([1]))\n\n\nEND = 1\n"
AT_TOTAL = {"file_path": "prices.py", "line": 1, "symbol": "total"}
RENAME = call("rename_symbol", **AT_TOTAL, new_name="amount")
MOVE = call("move_file", source="src/prices.ts", destination="src/money/prices.ts")
TYPESCRIPT = {
    "tsconfig.json": "{}",
    "src/tax.ts": "export const TAX = 2;\n",
    "src/prices.ts": 'import { TAX } from "./tax";\n\nexport function total(a: number) {\n  return a * TAX;\n}\n',
    "src/checkout.ts": 'import { total } from "./prices";\n\ntotal(1);\n',
}


@pytest.fixture
def shop(project):
    provide(project.env, "ty")
    project.write("prices.py", PRICES)
    project.write("checkout.py", CHECKOUT)


@pytest.fixture
def web_shop(project):
    provide(project.env, "tsc")
    for name, text in TYPESCRIPT.items():
        project.write(name, text)


def deny(project, tool, pattern):
    rule = f'[[rule]]\ntoolName = "{tool}"\nargsPattern = "{pattern}"\ndecision = "deny"\npriority = 500\n'
    project.write("~/.gemini/policies/own.toml", rule)


def hook(project, matcher):
    """Gives the tools and files that a hook with this matcher has heard of."""
    heard = project.root.parent / "heard"
    entry = {"matcher": matcher, "hooks": [{"type": "command", "command": f"(cat; echo) >> {heard}.$$"}]}
    project.write("~/.gemini/settings.json", json.dumps({"hooks": {"BeforeTool": [entry]}}))
    inputs = lambda: (json.loads(file.read_text()) for file in heard.parent.glob("heard.*"))  # noqa: E731
    return lambda: sorted((each["tool_name"], each["tool_input"].get("file_path", "")) for each in inputs())


async def test_a_rename_is_one_dialog_keeps_typing_and_is_rewound(project, model, launch, shop):
    heard = hook(project, "replace")
    project.write("README.md", "Call `total`.\n")
    editor = await launch()
    editor.type("checkout.py", "# unsaved\n" + CHECKOUT + "total([2])\n")
    editor.on_dialog(lambda: editor.append("prices.py", "# typed\n"))
    model.will(RENAME)

    await editor.prompt("Rename it.")

    assert len(editor.dialogs) == 1
    assert editor.text("prices.py") == PRICES.replace("total", "amount") + "# typed\n"
    assert editor.text("checkout.py") == ("# unsaved\n" + CHECKOUT + "total([2])\n").replace("total", "amount")
    assert "Changed checkout.py:2, 4, 8." in model.result
    assert "README.md:1: Call `total`." in model.result
    assert heard() == [("replace", "checkout.py"), ("replace", "prices.py")]

    editor.on_dialog(None)
    await editor.prompt("/rewind 1")

    assert editor.text("prices.py") == PRICES + "# typed\n"
    assert editor.text("checkout.py") == "# unsaved\n" + CHECKOUT + "total([2])\n"


async def test_a_rename_in_a_draft_sees_the_draft_and_stays_there(project, model, launch, shop):
    editor = await launch(ZED, "--approval-mode", "draft")
    model.will(replace("checkout.py", "END = 1", "END = total([2])"), RENAME, read("checkout.py"))

    await editor.prompt("Rename it.")

    assert "END = amount([2])" in model.result
    assert (editor.text("prices.py"), editor.text("checkout.py")) == (PRICES, CHECKOUT)


async def test_typing_on_a_renamed_line_changes_no_file(model, launch, shop):
    editor = await launch()
    typed = PRICES.replace("total(items)", "total(items, tax)")
    editor.on_dialog(lambda: editor.type("prices.py", typed))
    model.will(RENAME)

    await editor.prompt("Rename it.")

    assert (editor.text("prices.py"), editor.text("checkout.py")) == (typed, CHECKOUT)
    assert "No other file was changed" in model.result


async def test_the_model_edits_on_after_a_rename_and_hears_of_no_change(model, launch, shop):
    editor = await launch()
    rewritten = PRICES.replace("total", "amount") + "# more\n"
    model.will(
        read("prices.py"), RENAME, write("prices.py", rewritten), replace("checkout.py", "amount([1])", "amount([3])")
    )

    await editor.prompt("Rename it.")
    await editor.prompt("And now?")

    assert editor.text("prices.py") == rewritten
    assert "amount([3])" in editor.text("checkout.py")
    assert "have changed" not in model.turns[-1].text
    assert len({json.dumps(turn.body["tools"]) for turn in model.turns}) == 1
    assert "rename_symbol" in json.dumps(model.turns[0].body["tools"])


@pytest.mark.parametrize(
    ("server", "name", "text"),
    [
        ("ty", "wide.py", '\ufeffs = "😀é😀"; total = 1; t = "😀", total\r\n\x0c\r\nu = "\u2028😀", total\r\n'),
        ("tsc", "wide.ts", '\ufeffconst s = "😀é😀", total = 1, t = ["😀", total];\r\n/*\u2028😀*/ [total];\r\n'),
    ],
)
async def test_columns_are_right_in_a_file_as_people_save_it(project, model, launch, server, name, text):
    provide(project.env, server)
    (project.root / name).write_bytes(text.encode())
    editor = await launch()
    model.will(call("rename_symbol", file_path=name, line=1, symbol="total", new_name="sümme"))

    await editor.prompt("Rename it.")

    assert (project.root / name).read_bytes() == text.replace("total", "sümme").encode(), model.result


async def test_a_rule_against_one_file_stops_the_whole_rename(project, model, launch, shop):
    deny(project, "replace", "checkout")
    editor = await launch()
    model.will(RENAME)

    await editor.prompt("Rename it.")

    assert "Denied by policy" in model.result
    assert editor.text("prices.py") == PRICES


async def test_withheld_and_ignored_files_are_not_quoted_or_renamed(project, model, launch, shop):
    hidden = 'from prices import total\n\ntotal("hunter2")\n'
    project.write(".geminiignore", "keys.py\n")
    deny(project, "read_file", "private")
    for name in ("keys.py", "private.py"):
        project.write(name, hidden)
    editor = await launch()
    probing = call("find_references", file_path="keys.py", line=1, symbol="hunter3")
    model.will(call("find_references", **AT_TOTAL), probing, RENAME)

    await editor.prompt("Rename it.")

    found, probed, renamed = (turn.results[-1] for turn in model.turns[1:4])
    assert "total is on 3 lines in 2 files:\ncheckout.py:1: from prices import total\n" in found
    assert "2 files (withheld)" in found
    assert "is withheld" in probed
    assert "Left with the old name: 1 file (withheld)" in renamed
    assert not any(word in found + renamed for word in ("hunter2", "keys.py", "private.py"))
    assert editor.text("keys.py") == hidden


async def test_a_symbol_that_an_ignored_file_or_a_library_defines_is_not_renamed(project, model, launch, shop):
    project.write(".geminiignore", "prices.py\n")
    editor = await launch()
    model.will(
        *(call("rename_symbol", file_path="checkout.py", line=3, symbol=it, new_name="x") for it in ("total", "print"))
    )

    await editor.prompt("Rename them.")

    assert all("Nothing was changed" in turn.results[-1] for turn in model.turns[1:3]), model.turns[-1].text
    assert editor.text("checkout.py") == CHECKOUT


async def test_a_name_that_means_two_things_on_its_line_is_told_apart(project, model, launch, shop):
    cart = "class Cart:\n    def __init__(self, size):\n        self.size = size\n"
    project.write("cart.py", cart)
    editor = await launch()
    model.will(
        *(call("rename_symbol", file_path="cart.py", line=3, symbol=it, new_name="n") for it in ("size", ".size"))
    )

    await editor.prompt("Rename it.")

    assert "size is 2 times at cart.py:3" in model.turns[1].results[-1]
    assert editor.text("cart.py") == cart.replace(".size", ".n")


@pytest.mark.parametrize("server", ["ty", "tsc"])
async def test_a_rename_at_a_use_reaches_the_definition_but_one_of_an_alias_does_not(project, model, launch, server):
    provide(project.env, server)
    ending, defining, using = {
        "ty": ("py", "one = 1\ntwo = 2\n", "from a import one, two as second\n[one, second]\n"),
        "tsc": (
            "ts",
            "export const one = 1, two = 2;\n",
            'import { one, two as second } from "./a";\n[one, second];\n',
        ),
    }[server]
    project.write(f"a.{ending}", defining)
    project.write(f"b.{ending}", using)
    editor = await launch()
    names = {"one": "uno", "second": "dos"}
    model.will(*(call("rename_symbol", file_path=f"b.{ending}", line=2, symbol=it, new_name=names[it]) for it in names))

    await editor.prompt("Rename them.")

    assert editor.text(f"a.{ending}") == defining.replace("one", "uno"), model.turns[-1].text
    assert editor.text(f"b.{ending}") == using.replace("one", "uno").replace("second", "dos"), model.result


async def test_a_move_updates_imports_in_one_dialog_and_is_rewound(project, model, launch, web_shop):
    heard = hook(project, "move_file|replace")
    editor = await launch()
    unsaved = "// unsaved\n" + TYPESCRIPT["src/checkout.ts"]
    editor.type("src/checkout.ts", unsaved)
    model.will(MOVE)

    await editor.prompt("Move it.")

    assert len(editor.dialogs) == 1
    assert editor.text("src/checkout.ts") == unsaved.replace("./prices", "./money/prices"), model.result
    assert '"../tax"' in editor.text("src/money/prices.ts")
    assert "errors" not in model.turns[-1].text
    assert heard().count(("move_file", "")) == heard().count(("replace", "src/checkout.ts")) == 1

    await editor.prompt("/rewind 1")

    assert editor.text("src/checkout.ts") == unsaved
    assert editor.text("src/prices.ts") == TYPESCRIPT["src/prices.ts"]
    assert not (project.root / "src/money/prices.ts").exists()


async def test_a_folder_moves_with_the_imports_into_and_out_of_it(project, model, launch, web_shop):
    project.write(
        "src/parts/a.ts", 'import { TAX } from "../tax";\nimport { b } from "./b";\nexport const a = TAX + b;\n'
    )
    project.write("src/parts/b.ts", "export const b = 1;\n")
    project.write("src/main.ts", 'import { a } from "./parts/a";\na;\n')
    editor = await launch()
    model.will(read("src/parts/a.ts"), call("move_file", source="src/parts", destination="src/deep/bits"))

    await editor.prompt("Move it.")
    await editor.prompt("And now?")

    assert '"./deep/bits/a"' in editor.text("src/main.ts"), model.turns[2].results
    assert editor.text("src/deep/bits/a.ts").startswith('import { TAX } from "../../tax";\nimport { b } from "./b";')
    assert "have changed" not in model.turns[-1].text


async def test_a_rule_against_an_importer_stops_the_move(project, model, launch, web_shop):
    deny(project, "replace", "checkout")
    editor = await launch()
    model.will(MOVE)

    await editor.prompt("Move it.")

    assert "Denied by policy" in model.result
    assert (project.root / "src/prices.ts").exists()


async def test_a_python_modules_importers_are_mended_or_else_named(project, model, launch):
    provide(project.env, "ty")
    project.write("shop/__init__.py", "")
    project.write("shop/tax.py", "TAX = 2\n")
    project.write("shop/prices.py", "from .tax import TAX\n")
    project.write("till.py", 'from shop.prices import TAX\n\nNAME = "shop.prices"\n')
    editor = await launch()
    moves = [("shop/prices.py", "shop/costs.py"), ("shop/costs.py", "costs.py")]
    model.will(*(call("move_file", source=old, destination=new) for old, new in moves))

    await editor.prompt("Move it.")

    assert model.turns[1].results[0].endswith('old path:\ntill.py:3: NAME = "shop.prices"')
    assert "errors" not in model.turns[1].text
    assert "till.py:1: from shop.costs import TAX" in model.result
