"""What is sent differently because of how Zed behaves."""

import pytest

from tests.support.gemini import say, shell
from tests.support.manners import JETBRAINS, ZED

pytestmark = pytest.mark.slow


async def test_a_new_thread_is_sent_its_commands_again_once_it_is_ready(launch):
    editor = await launch(ZED)
    await editor.until(lambda: editor.updates("available_commands_update"))
    before = len(editor.updates("available_commands_update"))

    await editor.request("session/list")

    assert len(editor.updates("available_commands_update")) > before


@pytest.mark.parametrize(
    ("manner", "kind", "title"), [(ZED, "other", "`echo $((6*7))`"), (JETBRAINS, "execute", "echo $((6*7))")]
)
async def test_a_replayed_command_has_a_card_that_shows_its_output(launch, model, manner, kind, title):
    editor = await launch(manner, mode="yolo")
    model.will(shell("echo $((6*7))"), say("Done."))
    await editor.prompt("Multiply.")

    await editor.kill()
    [card] = (await editor.reloaded(launch)).cards

    assert (card["kind"], card["title"]) == (kind, title)
    assert "42" in str(card["content"])


@pytest.mark.parametrize(("manner", "kind"), [(ZED, "other"), (JETBRAINS, "execute")])
async def test_a_refused_command_has_a_card_that_shows_why(launch, model, project, manner, kind):
    rule = 'toolName = "run_shell_command"\ncommandPrefix = "git push"\ndecision = "deny"\ndenyMessage = "By hand."'
    project.write("~/.gemini/policies/git.toml", f"[[rule]]\n{rule}\n")
    editor = await launch(manner, mode="yolo")
    model.will(shell("git push"), shell("exit 3"), say("Done."))

    await editor.prompt("Push.")

    assert [card["kind"] for card in editor.cards] == [kind, "execute"]
    assert "By hand." in str(editor.cards[0]["content"])
