"""Edits checked by real language servers, in their sandbox."""

import asyncio

import psutil
import pytest

from tests.support.gemini import call, read, replace, together, write
from tests.support.language_servers import configure, provide
from tests.support.waiting import until

pytestmark = pytest.mark.slow

PRICES = "def total(items):\n    return sum(items)\n"
CHECKOUT = "from prices import total\n\nprint(total([1]))\n"
WITH_TAX = replace("prices.py", "total(items)", "total(items, tax)")
#: A server's files, of which the second calls the first, and an edit of the first that breaks line 3 of the second.
PROJECTS = {
    "ty": ({"prices.py": PRICES, "checkout.py": CHECKOUT}, "total(items)", "total(items, tax)"),
    "tsc": (
        {
            "prices.ts": "export function total(a: number) {\n  return a;\n}\n",
            "checkout.ts": 'import { total } from "./prices";\n\ntotal(1);\n',
            "tsconfig.json": "{}",
        },
        "a: number",
        "a: number, tax: number",
    ),
}


@pytest.fixture
def shop(project):
    provide(project.env, "ty")
    project.write("prices.py", PRICES)
    project.write("checkout.py", CHECKOUT)


async def warmed(launch, model, name="prices.py"):
    """An editor whose server has answered once, so that what follows is not late."""
    editor = await launch()
    ending = name.rpartition(".")[2]
    model.will(read(name), write(f"warm.{ending}", "unknown_name\n"))
    await editor.prompt("Warm up.")
    async with asyncio.timeout(60):
        while f"- warm.{ending}:1" not in model.turns[-1].text:
            await editor.prompt("Wait.")
    model.requests.clear()
    await editor.new_session()
    return editor


def last_dialog(editor):
    return str([block for block in editor.dialogs[-1]["toolCall"]["content"] if block["type"] != "diff"])


@pytest.mark.parametrize("server", PROJECTS)
async def test_an_edit_that_breaks_a_caller_says_so_before_it_is_written(project, model, launch, server):
    provide(project.env, server)
    files, old, new = PROJECTS[server]
    for name, text in files.items():
        project.write(name, text)
    defining, calling = list(files)[:2]
    editor = await warmed(launch, model, defining)
    model.will(replace(defining, old, new))

    await editor.prompt("Add tax.")

    assert f"Breaks `{calling}:3`" in last_dialog(editor)
    assert f"- {calling}:3: " in model.result
    assert model.turns[-1].text.count("Your edits left these errors") == 1


async def test_a_caller_that_is_only_in_a_buffer_counts(project, model, launch, shop):
    project.write("checkout.py", "\n")
    editor = await warmed(launch, model)
    editor.type("checkout.py", CHECKOUT)
    model.will(read("checkout.py"), WITH_TAX)

    await editor.prompt("Add tax.")

    assert "Breaks `checkout.py:3`" in last_dialog(editor)


async def test_old_errors_and_the_users_typing_are_not_blamed(project, model, launch, shop):
    project.write("prices.py", PRICES + "\n\nold_fault\n")
    editor = await warmed(launch, model)
    editor.type("checkout.py", CHECKOUT + "total()\n")
    editor.on_dialog(lambda: editor.append("prices.py", "half_typed\n"))
    model.will(
        together(replace("prices.py", "def ", "# Sums.\ndef "), replace("prices.py", "(items):", "(items, b=0):"))
    )

    await editor.prompt("Tidy.")

    assert "half_typed" in editor.text("prices.py")
    assert "Breaks" not in str(editor.cards[-2:])
    assert "errors" not in str(model.turns[-1].contents)


async def test_a_step_that_mends_its_callers_breaks_nothing(model, launch, shop):
    editor = await warmed(launch, model)
    model.will(together(WITH_TAX, replace("checkout.py", "[1]", "[1], 2")))

    await editor.prompt("Add tax.")

    assert "Breaks" not in str(editor.dialogs[-2:])
    assert "errors" not in str(model.turns[-1].contents)


async def test_errors_that_a_later_step_mends_are_not_told_again(model, launch, shop):
    editor = await warmed(launch, model)
    model.will(WITH_TAX, replace("checkout.py", "[1]", "[1], 2"))

    await editor.prompt("Add tax.")

    assert "checkout.py:3" in model.turns[1].results[0]
    assert len(model.turns) == 3


@pytest.mark.parametrize(
    ("old", "new"), [("self.tax = 0", "self.rate = 0"), ("        price,\n", "        price,\n        tax,\n")]
)
async def test_an_edit_within_a_class_reaches_its_users(project, model, launch, shop, old, new):
    project.write(
        "cart.py", "class Cart:\n    def __init__(\n        self,\n        price,\n    ):\n        self.tax = 0\n"
    )
    project.write("checkout.py", "from cart import Cart\n\nprint(Cart(1).tax)\n")
    editor = await warmed(launch, model)
    model.will(replace("cart.py", old, new))

    await editor.prompt("Change it.")

    assert "Breaks `checkout.py:3`" in last_dialog(editor)


@pytest.mark.parametrize(("import_of", "breaks"), [("prices", True), ("costs", False)])
async def test_a_patch_that_moves_a_file_is_judged_whole(project, model, launch, shop, import_of, breaks):
    project.write("prices.py", PRICES + "\n\nold_fault\n")
    editor = await warmed(launch, model)
    patch = [
        "*** Begin Patch\n*** Update File: prices.py\n*** Move to: costs.py\n*** Update File: checkout.py\n@@",
        f"-from prices import total\n+from {import_of} import total  # the sum\n*** End Patch",
    ]
    model.will(call("apply_patch", input="\n".join(patch)))

    await editor.prompt("Move it.")

    assert project.path("costs.py").exists()
    assert ("Breaks `checkout.py:1`" in last_dialog(editor)) == breaks
    assert ("errors" in model.result) == breaks
    assert "old_fault" not in model.result


async def test_deleting_a_module_breaks_its_importers(model, launch, shop):
    editor = await warmed(launch, model)
    model.will(call("delete_file", file_path="prices.py"))

    await editor.prompt("Delete it.")

    assert "Breaks `checkout.py:1`" in last_dialog(editor)
    assert "checkout.py:1" in model.turns[-1].text.partition("Your edits left")[2]


async def test_the_server_follows_the_disk_and_knows_a_steps_new_files(project, model, launch, shop):
    editor = await warmed(launch, model)
    project.write("rates.py", "VAT = 2\n")
    imports = "from rates import VAT\nfrom fees import FEE\nprint(VAT, FEE)\nprint("
    model.will(together(replace("checkout.py", "print(", imports), write("fees.py", "FEE = 1\n")))

    await editor.prompt("Use them.")

    assert "Breaks" not in str(editor.dialogs[-2:])
    assert "errors" not in str(model.turns[-1].contents)


@pytest.mark.parametrize(
    ("server", "ending", "line"), [("ty", "py", "import {}\n"), ("tsc", "ts", 'export * from "{}";\n')]
)
async def test_a_package_that_is_found_for_no_file_is_not_blamed(project, model, launch, server, ending, line):
    provide(project.env, server)
    project.write("tsconfig.json", "{}")
    project.write(f"client.{ending}", line.format("elsewhere"))
    editor = await warmed(launch, model, f"client.{ending}")
    model.will(write(f"new.{ending}", line.format("elsewhere") + line.format("misspelt")))

    await editor.prompt("Use it.")

    assert f"new.{ending}:2" in last_dialog(editor)
    assert f"new.{ending}:1" not in last_dialog(editor) + model.turns[-1].text


async def test_a_withheld_file_is_neither_named_nor_quoted(project, model, launch, shop):
    project.write(".geminiignore", "keys.py\n")
    project.write("keys.py", 'from prices import total\n\nKEY = "hunter2"\ntotal([])\n')
    editor = await warmed(launch, model)
    model.will(WITH_TAX, write("leak.py", "from keys import KEY\n\nnumber: int = KEY\n"))

    await editor.prompt("Go.")

    assert "leak.py:3" in model.result
    assert "hunter2" in last_dialog(editor)
    assert "hunter2" not in model.turns[-1].text
    assert "keys.py:" not in model.turns[-1].text


async def test_sessions_share_a_server_that_ends_with_the_agent(model, launch, shop):
    editor = await warmed(launch, model)
    model.will(read("prices.py"), WITH_TAX)
    await editor.prompt("Add tax.")

    (server,) = [it for it in psutil.Process(editor.process.pid).children(recursive=True) if it.name() == "ty"]
    await editor.close()

    await until(lambda: not server.is_running() or server.status() == psutil.STATUS_ZOMBIE)


async def test_a_server_can_be_turned_off(project, model, launch, shop):
    configure(project, ty={"enabled": False})
    editor = await launch()
    model.will(read("prices.py"), WITH_TAX)

    await editor.prompt("Add tax.")

    assert "errors" not in str(model.turns[-1].contents)
