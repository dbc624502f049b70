"""`/export-session`, and going on from what it wrote."""

import json
from pathlib import Path

import pytest

from acp_server.conversations.masking import masked
from tests.support.gemini import call, read, say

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
    await editor.prompt("/rewind 1")  # which leaves the user's own file

    text = (file := project.path("my session.json")).read_text()
    assert "`notes.txt` exists" in editor.said
    assert not [card for card in editor.cards if "my session" in card["title"]]
    assert [word for word in (TOKEN, "correct-horse", project.env["GEMINI_API_KEY"], "yolo") if word in text] == []
    model.will(say("Still here."))
    resumed = await run_cli("--session-file", str(file), "-p", "Go on.")
    assert resumed.stdout.strip() == "Still here."
    assert "Quinces." in model.turns[-1].text
    assert "Remember [redacted]" in (await run_cli("sessions", "import", str(file))).stdout

    file.write_text(json.dumps(json.loads(text) | {"version": 2}))
    assert "Upgrade" in (await run_cli("--session-file", str(file), "-p", "Go on.")).stderr


@pytest.mark.slow
async def test_a_secret_file_that_the_model_was_shown_is_not_shared(editor, project, model, run_cli):
    project.write(".env", "SALT=quinces\n")
    project.write("secrets.yaml", "pin: medlars\n")
    mentioned = project.write("prod.tfvars", 'vault = "sloes"\n')
    model.will(call("read_file", file_path=".env", show_secrets=True), read("secrets.yaml"), say("Noted."))
    await editor.prompt("Look at", {"type": "resource_link", "uri": mentioned.as_uri(), "name": mentioned.name})
    secrets = ["quinces", "medlars", "sloes"]
    assert all(word in model.turns[-1].text for word in secrets)

    await editor.prompt("/export-session export.json")
    await editor.prompt("/chat share chat.json")
    page = Path((await run_cli("sessions", "inspect", "latest")).stdout.strip())

    for text in (file.read_text() for file in (project.path("export.json"), project.path("chat.json"), page)):
        assert [word for word in secrets if word in text] == []
        assert text.count("was left out") == 3
