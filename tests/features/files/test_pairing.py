"""What the model hears of the user's changes, in whole conversations."""

import json

import pytest

from acp_server.conversations.compaction import Summarised
from acp_server.conversations.entries import Rewound
from acp_server.features.files.pairing import ChangeNotices
from acp_server.policy.verdicts import Decision, Verdict
from tests.features.files.test_notebooks import CELLS, PLOT, changed, saved
from tests.support.gemini import read, replace, say, shell
from tests.support.inprocess import AskBeforeChanges, Chat
from tests.support.manners import ZED
from tests.support.waiting import until

APP = "import os\n\n\ndef main():\n    run(1)\n    stop()\n"


async def turn(editor, model, *calls):
    """What the first request had beside the prompt."""
    model.will(*calls, say("Done."))
    first = len(model.turns)
    await editor.prompt("Go on.")
    return "\n".join(part["text"] for part in model.turns[first].contents[-1]["parts"][1:])


async def test_typing_is_told_once_beside_the_prompt_and_a_load_neither_repeats_nor_loses_it(editor, model, launch):
    editor.open("a.py", APP)
    editor.open("b.py", APP)
    await turn(editor, model, read("a.py"), read("b.py"), replace("b.py", "stop()", "halt()"))
    editor.type("a.py", APP.replace("run(1)", "run(workers=8)"))

    notice = await turn(editor, model)
    assert notice.startswith("<notice>\n")
    assert "a.py: the user changed it:\n@@ line 5 @@\n \n def main():\n-    run(1)\n+    run(workers=8)\n" in notice

    await editor.kill()
    editor.type("b.py", APP)
    editor.save("b.py")
    editor = await editor.reloaded(launch)
    notice = await turn(editor, model)
    assert "a.py" not in notice
    assert "your change was rejected @@\n def main():\n     run(1)\n-    halt()\n+    stop()\n" in notice


async def test_a_notebook_is_told_by_cell_and_a_run_that_changes_nothing_is_no_news(model, tmp_path):
    path, chat = tmp_path / "a.ipynb", Chat(model, tmp_path, ChangeNotices())
    path.write_text(saved(CELLS))
    await turn(chat, model, read("a.ipynb"))
    path.write_text(saved(changed(1, execution_count=2)))
    assert not await turn(chat, model)

    path.write_text(saved(changed(2, source=['y = "two"'], outputs=[PLOT])))
    notice = await turn(chat, model, replace("a.ipynb", 'y = "two"', "y = 3"))

    assert ' --- cell 3 (code) ---\n-y = 2\n+y = "two"\n+--- output of cell 3 ---\n+<Figure>\n' in notice
    assert model.result == "Changed a.ipynb."


@pytest.mark.slow
async def test_a_fork_hears_of_a_change_to_what_was_read_with_line_numbers(project, editor, model, launch):
    table = "1\tone\n2\ttwo\n"
    project.write("a.tsv", table)
    await turn(editor, model, read("a.tsv"))
    await editor.kill()
    project.write("a.tsv", table + "3\tthree\n")
    editor = await editor.reloaded(launch)
    fork = await editor.request("session/fork", sessionId=editor.session_id, cwd=str(project.root), mcpServers=[])
    editor.session_id = fork["sessionId"]

    assert "@@ line 3 @@\n 1\tone\n 2\ttwo\n+3\tthree\n" in await turn(editor, model)


@pytest.mark.slow
async def test_a_background_job_is_not_the_user(project, model, launch):
    project.write("a.py", APP)
    editor = await launch(ZED, mode="yolo")
    job = shell("until [ -e go ]; do sleep 0.1; done; echo by_job >> a.py", is_background=True)
    await turn(editor, model, read("a.py"), job)
    project.write("go", "")
    await until(lambda: "by_job" in project.path("a.py").read_text())

    assert "a.py: changed, though by whom is not known:" in await turn(editor, model)


@pytest.mark.slow
async def test_a_hook_and_a_command_are_not_the_user(project, model, launch):
    hook = {"matcher": "replace", "hooks": [{"type": "command", "command": "echo by_hook >> a.py"}]}
    project.write(project.home / ".gemini/settings.json", json.dumps({"hooks": {"AfterTool": [hook]}}))
    project.write("a.py", APP)
    editor = await launch(ZED, mode="yolo")
    await turn(editor, model, read("a.py"), replace("a.py", "(1)", "(2)"), shell("echo by_command >> a.py"))
    await turn(editor, model)

    assert project.path("a.py").read_text().endswith("by_hook\nby_command\n")
    assert model.turns[-1].text.count("a.py: changed while your command or tool ran") == 2
    assert "the user changed" not in model.turns[-1].text


async def test_a_summary_repeats_nothing_and_a_rewind_takes_the_telling_back(model, tmp_path):
    path, chat = tmp_path / "a.py", Chat(model, tmp_path, ChangeNotices())
    path.write_text(APP)
    await turn(chat, model, read("a.py"))
    before = len(chat.agent.conversation.entries)
    path.write_text(APP + "first()\n")
    assert "+first()" in await turn(chat, model)

    chat.agent.conversation.append(Rewound(before))
    assert "+first()" in await turn(chat, model)

    chat.agent.conversation.append(Summarised(chat.agent.conversation.history.replies, "Looked."))
    path.write_text(APP + "first()\nsecond()\n")
    assert "\n first()\n+second()\n" in await turn(chat, model)


@pytest.mark.parametrize("reason", ["masked", "key", "ignored", "withheld"])
async def test_text_that_a_read_would_not_show_gets_into_no_diff(model, tmp_path, reason):
    class Policy(AskBeforeChanges):
        is_strict = False

        async def judge(self, action):
            return Verdict(Decision.DENY) if self.is_strict else await super().judge(action)

    path, policy = tmp_path / (".env" if reason == "masked" else "a.txt"), Policy()
    chat = Chat(model, tmp_path, ChangeNotices(), policy=policy)
    path.write_text("A=1\n")
    await turn(chat, model, read(path.name))
    path.write_text("A=1\n" + "-----BEGIN RSA PRIVATE KEY-----\n" * (reason == "key") + "B=otter\n")
    (tmp_path / ".geminiignore").write_text("a.txt\n" * (reason == "ignored"))
    policy.is_strict = reason == "withheld"

    assert f"{path.name}: the user changed it. Read" in await turn(chat, model)
    assert "otter" not in model.turns[-1].text
