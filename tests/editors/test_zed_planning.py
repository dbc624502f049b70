import asyncio
import json

import pytest

from tests.support.gemini import call, say
from tests.support.planning import plans_folder
from tests.support.waiting import until

pytestmark = pytest.mark.editor

PLAN = """\
# Store orders

Keep orders in the database, in place of `orders.json`.

1. Add an `orders` table in `schema.sql`.
2. Move `load` and `save` in `shop.py` onto it.

```sh
pytest tests/test_orders.py
```
"""
STEPS = {"Read shop.py": "completed", "Choose a database": "in_progress", "Move the orders": "pending"}
CHOICES = {"PostgreSQL": "A server, for many writers", "SQLite": "One file, with nothing to run"}


async def test_a_question_and_a_plan_each_take_one_dialog(project, model, zed, tmp_path):
    project.write("shop.py", "orders = []\n")
    options = [{"label": label, "description": about} for label, about in CHOICES.items()]
    model.will(
        call("write_todos", todos=[{"description": text, "status": status} for text, status in STEPS.items()]),
        call("ask_user", questions=[{"header": "Database", "question": "Where should orders go?", "options": options}]),
        lambda request: call("write_file", file_path=f"{plans_folder(request)}/orders.md", content=PLAN),
        call("exit_plan_mode", plan_filename="orders.md"),
        say("Starting."),
    )
    await zed.open("shop.py", settings={"agent": {"default_width": 640}, "project_panel": {"starts_open": False}})
    await zed.new_thread()
    await zed.prompt("/plan store orders in a database")

    await zed.allow()
    await until(lambda: len(zed.dialogs) == 2)
    assert "Keep orders in the database" in json.dumps(await zed.until_dialog())
    await asyncio.sleep(3)  # a spinner keeps the window from ever being still
    await zed.screenshot(tmp_path / "plan.png")
    await zed.allow()

    assert await zed.until_turn_ends() == "end_turn"
    assert "PostgreSQL" in model.turns[2].results[0]
    assert "approved" in model.result
    assert len(zed.dialogs) == 2
    assert [update["currentModeId"] for update in zed.updates("current_mode_update")][-2:] == ["plan", "default"]
