import tomllib
from pathlib import Path

from acp_server.acp.render import commands_update
from acp_server.agent.plugin import Command, Toolbox
from acp_server.features.info.about import about_commands
from acp_server.features.info.other_commands import OtherCommands
from tests.support.inprocess import Chat

GEMINI_CLIS = """about agents auth bashes bug chat clear commands compress copy dir directory docs editor exit
extensions help ? hooks ide init mcp memory model permissions plan policies privacy quit restore resume rewind settings
setup-github shells skills stats terminal-setup theme tools upgrade vim background bg export-session tasks"""


async def echo(agent, rest):
    return f"Got {rest}."


async def answer(chat, prompt):
    chat.user.events.clear()
    await chat.prompt(prompt)
    return chat.user.said


async def test_a_command_for_a_terminal_gets_a_line_and_stays_out_of_the_menu(model, project):
    own = [Command(name, "Mine", echo, "[WORDS]") for name in ("directory", "stats", "vim")]
    chat = Chat(model, project.root, Toolbox(commands=[*about_commands(None), *own]), OtherCommands())

    assert "editor's theme" in await answer(chat, "/theme dark")
    assert "no calendar" in await answer(chat, "/stats Heatmap today")
    assert [await answer(chat, f"/{name} it") for name in ("dir", "stats", "vim")] == ["Got it."] * 3
    menu = commands_update(chat.agent.commands().values())["availableCommands"]
    assert [command["name"] for command in menu] == [
        "about",
        "compact",
        "directory",
        "help",
        "stats",
        "status",
        "tasks",
        "tools",
        "vim",
    ]

    assert "`/theme`" in await answer(chat, "/?")
    assert "editor's theme" in await answer(chat, "/help /theme")
    assert "`/stats [WORDS]`" in await answer(chat, "/help stats")
    assert "There is no command `/nope`" in await answer(chat, "/help nope")
    assert not model.requests


def test_the_manual_names_every_command():
    root = Path(__file__).parents[3]
    page = (root / "docs/slash-commands.md").read_text(encoding="utf-8")
    answers = tomllib.loads((root / "acp_server/features/info/other_commands.toml").read_text(encoding="utf-8"))[
        "answers"
    ]

    assert [name for name in (*GEMINI_CLIS.split(), *answers) if f"`/{name}`" not in page] == []


async def test_help_knows_every_command_of_gemini_cli(editor):
    await editor.prompt("/help")

    assert [name for name in GEMINI_CLIS.split() if f"`/{name}`" not in editor.said] == []
