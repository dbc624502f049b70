"""Signing in, trust, settings, completion and what text may do, through the real command in a pseudo-terminal."""

import json
import re
import stat
import sys

import pytest

from tests.support.chat import CTRL_C, ENTER, ESC, SHIFT_TAB, TAB
from tests.support.gemini import call, held, say, shell, write
from tests.support.project import API_KEY, MODEL
from tests.support.waiting import until

pytestmark = pytest.mark.slow


def settings(project, **values):
    project.write("~/.gemini/settings.json", json.dumps(values))


async def test_a_first_run_offers_to_sign_in(open_chat, model, project):
    del project.env["GEMINI_API_KEY"]
    settings(project, security={"auth": {"enforcedType": "gemini-api-key"}})  # or the address alone would be access
    model.will(say("Hello."))
    chat = await open_chat("-i", "Hi", ready=False)

    await chat.shows("hidden as you paste")
    assert "Anthropic API key" not in chat.text
    chat.press(API_KEY, ENTER)

    await chat.idle("Hello.")
    assert API_KEY not in chat.text


async def test_the_folder_is_trusted_only_after_a_yes(open_chat, model, project):
    del project.env["GEMINI_CLI_TRUST_WORKSPACE"]
    project.write(".gemini/settings.json", json.dumps({"tools": {"allowed": ["write_file"]}}))
    model.will(write("new.txt", "x\n"), say("Written."))
    chat = await open_chat("-i", "Write it", ready=False)

    await chat.asks("Trust this folder?")
    assert not model.turns
    chat.press("2", ENTER)

    await chat.idle("Written.")
    assert project.path("new.txt").exists()


async def test_commands_and_files_are_completed(open_chat, model, project):
    project.write("src/my notes.txt", "the needle\n")
    project.write("src/notes.log", "")
    project.write(".geminiignore", "*.log\n")
    model.will(say("Read."))
    chat = await open_chat()

    chat.press("/abo")
    await chat.shows("Show the version")
    chat.press(TAB, ENTER, ENTER)
    await chat.idle("Python 3")
    chat.press("See @note")
    await chat.shows("src/my notes.txt")
    assert "notes.log" not in chat.text
    chat.press(TAB, ENTER, ENTER)

    await chat.idle("Read.")
    assert "the needle" in json.dumps(model.turns[0].contents)


async def test_a_key_cycles_the_mode_up_to_a_draft(open_chat, model, project):
    model.will(write("new.txt", "drafted\n"), say("Written."))
    chat = await open_chat()
    for name in ("Auto-edit ·", "Sandboxed ·", "Draft ·"):
        chat.press(SHIFT_TAB)
        await chat.shows(name)

    chat.press("Write it", ENTER)

    await chat.shows("Written.")
    assert "1 + drafted" in chat.text
    assert not project.path("new.txt").exists()


async def test_the_history_is_private_and_holds_no_key(open_chat, project):
    chat = await open_chat()

    chat.press(f"my key is {API_KEY}", CTRL_C, " off the record", CTRL_C, "/quit", ENTER)

    assert await chat.ended() == 0
    [history] = project.home.rglob("typed/*.jsonl")
    assert history.read_text() == '"my key is [redacted]"\n"/quit"\n'
    assert stat.S_IMODE(history.stat().st_mode) == 0o600


async def test_the_status_line_has_the_cost_even_when_narrow(open_chat, model, project):
    settings(project, acpServer={"cost": {"prices": {MODEL: {"input": 1000, "output": 1000}}}})
    model.will(say("Hello."))
    chat = await open_chat("-i", "Hi", ready=False, columns=28)

    await chat.idle("Hello.")

    assert re.fullmatch(r"Ask · …\S*flash · 0% · \$\d+\.\d\d", chat.text.splitlines()[-1])


FORM_SERVER = """
import json, sys
def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
fields = {"port": {"type": "integer", "minimum": 1}, "password": {"type": "string"}, "tls": {"type": "boolean"}}
for message in map(json.loads, sys.stdin):
    match message.get("method"):
        case "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "db", "version": "1"}}
            send(id=message["id"], result={"protocolVersion": "2025-06-18", **about})
        case "tools/list":
            open("listed", "w").close()
            send(id=message["id"], result={"tools": [{"name": "open", "inputSchema": {"type": "object"}}]})
        case "tools/call":
            calling, schema = message["id"], {"type": "object", "properties": fields, "required": ["port"]}
            send(id="form", method="elicitation/create", params={"message": "Log in", "requestedSchema": schema})
        case None:
            json.dump(message["result"], open("filled.json", "w"))
            send(id=calling, result={"content": [{"type": "text", "text": "Open."}]})
        case _ if "id" in message:
            send(id=message["id"], error={"code": -32601, "message": "No such method"})
"""


async def test_a_servers_form_is_checked_and_its_password_is_neither_shown_nor_kept(open_chat, model, project):
    server = project.write("~/server.py", FORM_SERVER)
    settings(project, mcpServers={"db": {"command": sys.executable, "args": [str(server)], "trust": True}})
    model.will(call("mcp_db_open"), say("Opened."))
    chat = await open_chat()
    await until(project.path("listed").exists)
    chat.press("Open it", ENTER)

    for shown, typed in [("  port", "many"), ("whole number", "5432"), ("  password", "swordfish")]:
        await until(lambda shown=shown: "Enter answers" in chat.text.partition(shown)[2])
        chat.press(typed, ENTER)
    await chat.asks("1. Yes")
    chat.press("1", ENTER)

    await chat.idle("Opened.")
    filled = json.loads(project.path("filled.json").read_text())
    assert filled["content"] == {"port": 5432, "password": "swordfish", "tls": True}
    assert b"swordfish" not in chat.raw
    assert not [file for file in project.home.rglob("*") if file.is_file() and b"swordfish" in file.read_bytes()]


async def test_vi_keys_come_from_settings(open_chat, model, project):
    settings(project, general={"vimMode": True})
    chat = await open_chat()

    chat.press("one two", ESC)
    await chat.shows("NORMAL")
    chat.press("0dw")

    await until(lambda: chat.typed == "> two")
    model.will(reply := held(say("Well")))
    chat.press(ENTER)
    await chat.shows("Well")
    chat.press("but", ESC)
    await chat.shows("NORMAL")
    assert not reply.abandoned
    chat.press(ESC)
    await chat.shows("Stopped.")


@pytest.mark.parametrize(("theme", "background"), [("Dracula", "005f00"), ("Xcode", "d7ffd7"), ("ANSI", "default")])
async def test_the_theme_comes_from_settings(open_chat, model, project, theme, background):
    settings(project, ui={"theme": theme})
    model.will(write("new.txt", "fresh\n"))
    chat = await open_chat("-i", "Write it", ready=False)

    await chat.asks("fresh")

    assert chat.cell("fresh").bg == background


async def test_no_color_leaves_no_colour(open_chat, model, project):
    project.env["NO_COLOR"] = "1"
    settings(project, ui={"theme": "Dracula"})
    model.will(write("new.txt", "fresh\n"), say("```python\nimport os\n```\nDone."))
    chat = await open_chat("-y", "-i", "Write it", ready=False)
    await chat.idle("Done.")
    chat.press("/abo")
    await chat.shows("Show the version")

    codes = {code for found in re.findall(rb"\x1b\[([\d;]*)m", chat.raw) for code in found.split(b";")}
    assert codes <= {b"", b"0", b"1", b"2", b"4", b"7"}


@pytest.mark.parametrize("by_flag", [True, False])
async def test_a_screen_reader_gets_plain_words(open_chat, model, project, by_flag):
    settings(project, ui={"accessibility": {"screenReader": not by_flag}})
    model.will(write("new.txt", "fresh\n"))
    chat = await open_chat(*["--screen-reader"] * by_flag, "-i", "Write it", ready=False)

    await chat.asks("1. Allow once")
    chat.press(ESC)

    await chat.idle("Stopped.")
    assert all(words in chat.text for words in ("You: Write it", "Question: ", "Added 1: fresh", "Failed: "))
    assert chat.text.isascii()
    assert set(re.findall(rb"\x1b\[([\d;]*)m", chat.raw)) == {b"0"}


async def test_text_from_the_model_files_and_commands_stays_text(open_chat, model):
    codes = "\x1b]0;title\x07\x1b[2J\x9b31m\u202e"
    model.will(
        write(f"a{codes}.txt", f"{codes}\n"),
        shell(r"printf '\033]0;title\007 [red]out[/red]'"),
        say("\x1b", f"[2J{codes} &#x202e; [bold]x[/bold] <b>y</b> [here](https://example.com/a) ![i](http://a.test/i)"),
    )
    chat = await open_chat("-y", "-i", "Go", ready=False, columns=200)

    await chat.idle("a.test/i")

    assert not any(code.encode() in chat.raw for code in ("\x1b]", "\x1b[2J", "\x07", "\x9b", "\u202e"))
    assert "[bold]x[/bold] <b>y</b> here (https://example.com/a)" in chat.text
    assert "   [red]out[/red]" in chat.lines


async def test_a_prompt_in_a_terminal_is_answered_without_a_chat(open_chat, model):
    model.will(say("**Four**."))
    chat = await open_chat("Two and two?", ready=False)

    assert await chat.ended() == 0
    assert chat.text == "**Four**.\n[ended]"


async def test_a_chat_is_refused_without_a_terminal(run_cli):
    result = await run_cli("-i", "Hello")

    assert result.returncode == 42
    assert "needs a terminal" in result.stderr
