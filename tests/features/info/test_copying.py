"""`/copy`, with a stand-in for the system's clipboard program."""

import base64
import os
import sys

import pytest

from tests.support.connection import RpcError
from tests.support.gemini import say, think, together

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="it would use the real clipboard")]
ANSWER = "Voilà:\n\n```sh\nls\n```"


async def test_an_editor_gets_the_clipboard_or_else_a_block(launch, project, model, tmp_path):
    clipboard, xclip = tmp_path / "clipboard", tmp_path / "xclip"
    xclip.write_text(f'#!/bin/sh\ncase "$*" in *-o) cat {clipboard} ;; *) cat > {clipboard} ;; esac\n')
    xclip.chmod(0o755)
    project.env |= {"DISPLAY": ":none", "PATH": f"{tmp_path}{os.pathsep}{project.env['PATH']}"}
    editor = await launch()
    model.will(together(think("Hm."), say(ANSWER)))
    for prompt in "/copy", "Go.", "/about", "/copy":
        await editor.prompt(prompt)

    assert "no answer to copy yet" in editor.said
    assert editor.said.endswith("Copied the last answer.")
    assert clipboard.read_text(encoding="utf-8") == ANSWER

    xclip.write_text("#!/bin/sh\ncat > /dev/null; exit 1\n")
    await editor.prompt("/copy")
    assert editor.said.endswith(f"````markdown\n{ANSWER}\n````")


async def test_over_ssh_the_terminal_is_asked_to_copy(open_chat, project, model):
    project.env["SSH_CONNECTION"] = "127.0.0.1 1 127.0.0.1 22"
    model.will(say(ANSWER))
    chat = await open_chat("-i", "Go.", ready=False)
    await chat.idle("Voilà")

    chat.press("/copy\r")

    await chat.shows("OSC 52")
    assert b"\x1b]52;c;" + base64.b64encode(ANSWER.encode()) + b"\x07" in chat.raw


async def test_an_editor_that_fails_to_copy_gets_a_block(launch, model):
    def refuse():
        raise RpcError(-32603, "The window has no focus.")

    editor = await launch(capabilities={"_meta": {"acp-server/clipboard": True}})
    editor.before("_acp-server/clipboard/write", refuse)
    model.will(say(ANSWER))
    for prompt in "Go.", "/copy":
        await editor.prompt(prompt)

    [asked] = [frame["params"] for frame in editor.frames if frame.get("method") == "_acp-server/clipboard/write"]
    assert asked == {"sessionId": editor.session_id, "text": ANSWER}
    assert editor.said.endswith(f"````markdown\n{ANSWER}\n````")
