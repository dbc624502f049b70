"""Pictures of each kind of card, to be looked at after a change to how something is shown.

`uv run pytest -m editor tests/editors/screenshot_tour.py --basetemp /tmp/tour` leaves them under that folder.
"""

import asyncio

import pytest

from tests.editors.screenshot import CART, LOOK
from tests.editors.test_zed_planning import CHOICES, STEPS
from tests.editors.test_zed_threads import MESSAGE_BOX
from tests.support.gemini import call, held, raw, read, replace, say, shell, together
from tests.support.subagents import complete, invoke
from tests.support.waiting import until

pytestmark = pytest.mark.editor

FOUND = "SQLite allows one writer at a time. In WAL mode, readers do not block it."
SOURCES = {"sqlite.org": "https://sqlite.org/whentouse.html", "Write-Ahead Logging": "https://sqlite.org/wal.html"}
BROKEN_SETTINGS = '{\n  "model": {"name": "pro"\n'
ZED_SEARCH_CARD = (1250, 415)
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


@pytest.fixture
def slow_answer(model, subagents_report):
    """Then an edit to allow, one to reject, one that fails, and an answer that goes on until it is cancelled."""
    answer = held(say("There are three ways to round. The first"))
    model.will(read("cart.py"), replace("cart.py", "4.90", "5.90"), replace("cart.py", "int = 1", "int = 0"))
    model.will(replace("cart.py", "nowhere", "x"), say("I left the quantity alone."), answer)
    return answer


async def test_zed(project, zed, subagents_report, slow_answer, tmp_path):
    async def picture(name):
        await asyncio.sleep(DRAWING_SECONDS)
        await zed.screenshot(tmp_path / f"{name}.png")
        zed.configure({"theme": "One Light"})
        await asyncio.sleep(DRAWING_SECONDS)
        await zed.screenshot(tmp_path / f"{name}-light.png")
        zed.configure({"theme": "One Dark"})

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
    await picture("command")
    await zed.allow()
    assert await zed.until_turn_ends() == "end_turn"
    await zed.until_still()
    await zed.hover(*ZED_SEARCH_CARD)  # which brings out the button that unfolds it
    await zed.click(*ZED_SEARCH_CARD)
    await picture("sources")

    await zed.click(*MESSAGE_BOX)
    await zed.prompt("Raise the shipping")
    await zed.until_dialog()
    await picture("edit")
    await zed.allow()
    await zed.reject()
    await picture("rejected")
    await zed.prompt("How should we round?")
    await until(lambda: slow_answer.waiting)
    await zed.press("Escape")
    await until(lambda: slow_answer.abandoned)
    await zed.prompt("/rewind 2")
    await zed.until_dialog()
    await picture("rewind")
    await zed.allow()
    project.write("~/.gemini/settings.json", BROKEN_SETTINGS)
    await picture("rewound")
    await zed.prompt("/rewind ")
    await picture("settings")
    await zed.prompt("/help ")
    await picture("help")


async def test_vscode(project, vscode, subagents_report, slow_answer, tmp_path):
    async def picture(name):
        for theme in ("Light", "Dark"):
            vscode.configure({"workbench.colorTheme": f"{theme} Modern"})
            await vscode.chat.locator(f"body.vscode-{theme.lower()}").wait_for()
            await asyncio.sleep(1)
            await vscode.page.screenshot(path=tmp_path / f"{name}-{theme.lower()}.png")

    await vscode.open("cart.py")
    await vscode.open_chat()
    await vscode.widen_chat()
    await vscode.prompt("Store orders in a database")
    await vscode.chat.get_by_role("radio").first.click()
    await picture("question")
    await vscode.answer(vscode.button("Submit"))
    await until(lambda: subagents_report.waiting)
    await picture("subagent")
    subagents_report.release()
    await vscode.chat.locator(".card.asking").wait_for()
    await picture("command")
    await vscode.answer()
    await vscode.until_said("will do")
    await vscode.chat.get_by_role("button", name="Search the web").click()
    await picture("sources")

    await vscode.prompt("Raise the shipping")
    await vscode.proposal.wait_for()
    await picture("edit")
    await vscode.answer()
    await vscode.answer(vscode.chat.locator(".asking", has_text="int = 0").get_by_role("button", name="Reject"))
    await picture("rejected")
    await vscode.prompt("How should we round?")
    await vscode.until_said("three ways")
    await vscode.prompt_box.press("Escape")
    await until(lambda: slow_answer.abandoned)
    await vscode.prompt("/rewind 2")
    await picture("rewind")
    await vscode.answer()
    project.write("~/.gemini/settings.json", BROKEN_SETTINGS)
    await picture("rewound")
    await vscode.prompt("/rewind ")
    await picture("settings")
    await vscode.prompt("/help ")
    await picture("help")
