"""Pictures of each kind of card, to be looked at after a change to how something is shown.

`uv run pytest -m editor tests/editors/screenshot_tour.py --basetemp /tmp/tour` leaves them under that folder.
"""

import asyncio

import pytest

from tests.editors.screenshot import CART, LOOK
from tests.editors.test_zed_planning import CHOICES, STEPS
from tests.support.gemini import call, held, raw, read, say, shell, together
from tests.support.subagents import complete, invoke
from tests.support.waiting import until

pytestmark = pytest.mark.editor

FOUND = "SQLite allows one writer at a time. In WAL mode, readers do not block it."
SOURCES = {"sqlite.org": "https://sqlite.org/whentouse.html", "Write-Ahead Logging": "https://sqlite.org/wal.html"}
DRAWING_SECONDS = 2  # a spinner keeps the window from ever being still


@pytest.fixture
def subagents_report(project, model):
    """Scripts a plan, a question, a subagent, a search and a command. The report is held until released."""
    project.write("cart.py", CART)
    options = [{"label": label, "description": about} for label, about in CHOICES.items()]
    report = held(then=complete("Only `total` in `cart.py` handles orders."))
    grounding = {
        "groundingChunks": [{"web": {"title": title, "uri": uri}} for title, uri in SOURCES.items()],
        "groundingSupports": [{"segment": {"endIndex": len(FOUND)}, "groundingChunkIndices": [0, 1]}],
    }
    model.aside(raw({"text": FOUND}, candidate={"groundingMetadata": grounding}))
    model.will(
        call("write_todos", todos=[{"description": text, "status": status} for text, status in STEPS.items()]),
        call("ask_user", questions=[{"header": "Database", "question": "Where should orders go?", "options": options}]),
        invoke("codebase_investigator", "Find each place that reads or writes orders."),
        together(call("grep_search", pattern="total"), read("cart.py")),
        report,
        call("google_web_search", query="SQLite concurrent writers"),
        together(say("One writer is enough here. I'll check the version."), shell("python3 -c 'import sqlite3'")),
        say("SQLite is there, and will do."),
    )
    return report


async def test_zed(zed, subagents_report, tmp_path):
    async def picture(name):
        await asyncio.sleep(DRAWING_SECONDS)
        await zed.screenshot(tmp_path / f"{name}.png")

    await zed.open("cart.py", settings=LOOK)
    await zed.new_thread()
    await zed.prompt("Store orders in a database")
    await zed.until_dialog()
    await picture("question")
    await zed.allow()
    await until(lambda: subagents_report.waiting)
    await picture("subagent")
    subagents_report.release()
    await zed.until_dialog()
    await picture("sources")
    await zed.allow()
    assert await zed.until_turn_ends() == "end_turn"
    await picture("end")


async def test_vscode(vscode, subagents_report, tmp_path):
    async def picture(name):
        await asyncio.sleep(DRAWING_SECONDS)
        await vscode.page.screenshot(path=tmp_path / f"{name}.png")

    await vscode.open("cart.py")
    await vscode.open_chat()
    await vscode.widen_chat()
    await vscode.prompt("Store orders in a database")
    await vscode.chat.get_by_role("radio").first.click()
    await picture("question")
    await vscode.button("Submit").click()
    await until(lambda: subagents_report.waiting)
    await picture("subagent")
    subagents_report.release()
    await vscode.chat.locator(".card.asking").wait_for()
    await picture("sources")
    await vscode.chat.locator(".asking .primary").click()
    await vscode.until_said("will do")
    await picture("end")
