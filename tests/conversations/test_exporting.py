"""`/export-session`, and going on from what it wrote."""

import json

import pytest

from acp_server.conversations.exporting import masked
from tests.support.gemini import read, say

TOKEN = "ghp_" + "a1B2" * 9


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"Use {TOKEN}.", "Use [redacted]."),
        ("postgres://me:hunter2@db/app", "postgres://me:[redacted]@db/app"),
        ("a\n-----BEGIN RSA PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY-----\nb", "a\n[redacted]\nb"),
        ("-----BEGIN PRIVATE KEY-----\nMIIE, cut short", "[redacted]"),
        ("http://localhost:8080/a@b", None),
        ("A" * 1000 + "/AIza" + "b" * 40, None),
    ],
    ids=["token", "address", "key", "cut key", "port", "image"],
)
def test_the_shapes_of_secrets_are_masked(text, expected):
    assert masked(text, str) == (expected or text)


@pytest.mark.slow
async def test_an_export_has_no_secrets_and_can_be_resumed(editor, project, model, run_cli):
    project.write(".env", "DB_PASSWORD=correct-horse-battery\n")
    project.write("notes.txt", "Quinces.\n")
    model.will(read("notes.txt"), say("Noted."))
    await editor.prompt(f"Remember {TOKEN}, correct-horse-battery and {project.env['GEMINI_API_KEY']}.")
    await editor.set_mode("yolo")

    await editor.prompt('/export-session "my session.json"')
    await editor.prompt("/export-session notes.txt")

    text = (file := project.path("my session.json")).read_text()
    assert "`notes.txt` exists" in editor.said
    assert [word for word in (TOKEN, "correct-horse", project.env["GEMINI_API_KEY"], "yolo") if word in text] == []
    model.will(say("Still here."))
    resumed = await run_cli("--session-file", str(file), "-p", "Go on.")
    assert resumed.stdout.strip() == "Still here."
    assert "Quinces." in model.turns[-1].text
    assert "Remember [redacted]" in (await run_cli("sessions", "import", str(file))).stdout

    file.write_text(json.dumps(json.loads(text) | {"version": 2}))
    assert "Upgrade" in (await run_cli("--session-file", str(file), "-p", "Go on.")).stderr
