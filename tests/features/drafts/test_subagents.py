"""A subagent works in the conversation's draft, or in one of its own that then joins it."""

import pytest

from tests.support.gemini import held, read, replace, say, together, write
from tests.support.subagents import complete, define, invoke

APP = "a = 1\nb = 2\nc = 3\nd = 4\n"

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("quote", "expected"), [("d = 4", "a = 9\nb = 7\nc = 3\nd = 8\n"), ("a = 1", None)])
async def test_two_at_once_see_nothing_of_each_other_until_they_end(drafting, project, model, turn, quote, expected):
    project.write("app.py", APP)
    define(project, fields="own_draft: true")
    editor = await drafting()
    await turn(editor, replace("app.py", "b = 2", "b = 7"))
    first, second = held(then=complete("One.")), held(then=together(replace("app.py", quote, quote[:4] + "8")))
    model.will(together(invoke(), invoke()), second, replace("app.py", "a = 1", "a = 9"), first)
    running = editor.start_prompt("Share it out.")
    await editor.until(lambda: first.waiting and second.waiting)
    model.will(read("app.py"), complete("Two."), say("Done."))
    second.release()
    await editor.until(lambda: "Two." in str(editor.cards))
    seen = model.requests[-1].results[0]
    first.release()
    await running
    told = "\n".join(model.requests[-1].results)
    await editor.prompt("/apply")

    assert ("b = 7" in seen, "a = 9" in seen) == (True, False)
    assert editor.text("app.py") == (expected or "a = 8\nb = 7\nc = 3\nd = 4\n")
    assert ("+a = 9" in told, "are left out" in editor.said) == (not expected, not expected)


async def test_its_work_joins_the_draft_after_a_kill(drafting, launch, project, model):
    define(project, fields="own_draft: true")
    editor = await drafting()
    model.will(invoke(), write("new.py", "n\n"), thinking := held())
    editor.send_request("session/prompt", sessionId=editor.session_id, prompt=[{"type": "text", "text": "Go."}])
    await editor.until(lambda: thinking.waiting)
    await editor.kill()

    editor = await editor.reloaded(launch)
    await editor.prompt("/apply")

    assert editor.text("new.py") == "n\n"
