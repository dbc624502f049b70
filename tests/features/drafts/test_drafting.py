"""In a draft, tools see disk, then unsaved text, then the draft, and nothing of the user's changes."""

from tests.support.editor import ZED
from tests.support.gemini import call, read, replace, say

APP = "a = 1\nb = 2\nc = 3\n"


async def test_edits_stay_in_the_draft_and_typing_shows_through(launch, project, model):
    project.write("app.py", APP)
    editor = await launch(ZED, "--approval-mode", "draft")
    editor.type("app.py", APP + "d = 4\n")
    model.will(
        replace("app.py", "a = 1", "a = 5"), call("write_file", file_path="new/b.py", content="e = 6\n"), say(".")
    )
    await editor.prompt("Change it.")

    editor.append("app.py", "later = 0\n")
    model.will(read("app.py"), call("grep_search", pattern="[ae] = "), say("."))
    await editor.prompt("Look.")

    read_back, found = (request.results[0] for request in model.requests[-2:])
    assert all(line in read_back for line in ("a = 5", "d = 4", "later = 0"))
    assert ("a = 5" in found, "e = 6" in found, "a = 1" in found) == (True, True, False)
    assert (editor.text("app.py"), project.path("app.py").read_text()) == (APP + "d = 4\nlater = 0\n", APP)
    assert not project.path("new").exists()
    assert not editor.dialogs
