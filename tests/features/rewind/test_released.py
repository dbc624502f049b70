"""`released/` is what the first release stored for two prompts, less the project's path and the thought signatures.

The first prompt edited a.txt and created new.txt. The second ran `sed -i` on b.txt, `rm c.txt` and `touch made.txt`.
"""

import shutil
from pathlib import Path

from tests.support.gemini import say

RELEASED = Path(__file__).parent / "released"
SESSION = "0b946d6f-0642-4e74-bf30-9432773eddc0"


async def test_the_first_releases_edits_and_commands_go_back_and_typing_stays(launch, model, project):
    log = (RELEASED / "conversation.jsonl").read_text().replace("/PROJECT", project.root.as_posix())
    project.write(f"~/.local/share/acp-server/conversations/{SESSION}.jsonl", log)
    shutil.copytree(RELEASED / "kept", project.home / ".local/share/acp-server/checkpoints" / SESSION)
    for name, text in {"b.txt": "BEE\n", "new.txt": "new\n", "made.txt": ""}.items():
        project.write(name, text)
    editor = await launch(session=False)
    editor.session_id = SESSION
    editor.open("a.txt", "one\nTWO\nthree\n")
    editor.append("a.txt", "typed\n")
    await editor.initialize()
    await editor.request("session/load", sessionId=SESSION, cwd=str(project.root), mcpServers=[])
    model.will(say("Hello."))
    await editor.prompt("Where were we?")
    assert "Changed a.txt, from line 2." in model.turns[-1].text

    await editor.prompt("/rewind 1")

    assert editor.text("a.txt") == "one\ntwo\nthree\ntyped\n"
    others = {path.name: path.read_text() for path in project.root.glob("*.txt") if path.name != "a.txt"}
    assert others == {"b.txt": "bee\n", "c.txt": "sea\n"}
